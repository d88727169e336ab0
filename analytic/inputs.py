"""A bank's rates and probabilities by name, as symbols of a formula or as what to differentiate by.

A key such as `service_rate` stands for all its entries, `service_rate_1` for teller 1's and `jockey_2`
for q_2. The rate of a time with phases is one over its mean, with its shape held fixed.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from jockeyq.analytic.chain.blueprint import Blueprint, Parameter
from jockeyq.model.bank import Bank
from jockeyq.support import values
from jockeyq.support.errors import InputError, quote, suggest

CHANCES = ("jockey", "rest_probability")
PER_TELLER = ("service_rate", "rest_rate", "setup_rate")
_KEYS = ("arrival_rate", *PER_TELLER, "jockey", "rest_probability", "walk_rate", "patience_rate")
_LARGEST_GAP = 1000
_HALF = Fraction(1, 2)


class Input(NamedTuple):
    name: str
    key: str
    place: int | None  # a teller from 0, or an entry of `jockey`; None for the whole key

    def covers(self, place: int) -> bool:
        return self.place in (None, place)


def entries(bank: Bank, key: str) -> tuple[Fraction, ...]:
    """The values of a key, of which there are none if the bank lacks it."""
    if (key == "jockey" and bank.shared) or (key == "rest_probability" and not bank.rest):
        return ()
    value = getattr(bank, key)
    return value if isinstance(value, tuple) else () if value is None else (value,)


def given_names(bank: Bank) -> list[str]:
    """Each rate and probability that the model gives: a key, or its entries if they may differ."""
    names, given = [], bank.to_dict()
    for key in _KEYS:
        found = entries(bank, key)
        if key == "jockey" and len(found) > 1:
            names += [f"jockey_{place + 2}" for place in range(len(found))]
        elif len(set(found)) > 1:
            names += [f"{key}_{place + 1}" for place in range(len(found))]
        elif found and (key not in CHANCES or key in given):
            names.append(key)
    return names


def read_names(option: str, given: object) -> list[str]:
    """Names from a list, or from text with commas between them."""
    texts = values.listed(option, given, lambda _, item: str(item))
    names = [name for text in texts for name in re.split(r"[,;\s]+", text) if name]
    if not names:
        raise values.refuse(option, given, "give at least one name.")
    return list(dict.fromkeys(names))


def read_inputs(bank: Bank, option: str, given: object) -> tuple[Bank, list[Input]]:
    """The named inputs, and the same bank with a `jockey` list long enough to hold them."""
    names = given_names(bank) if given is None else read_names(option, given)
    inputs = list(dict.fromkeys(_read_input(bank, option, name) for name in names))
    last = max((x.place for x in inputs if x.key == "jockey" and x.place is not None), default=-1)
    listed = len(bank.jockey)
    if last >= listed or (last == 0 and listed == 1):
        bank = bank.replace(jockey=bank.jockey + bank.jockey[-1:] * (last + 2 - listed))
    return bank, inputs


def _read_input(bank: Bank, option: str, name: str) -> Input:
    spelt = re.sub(r"^q_?(?=\d)", "jockey_", name.lower().replace("-", "_"))
    match = re.fullmatch(r"([a-z_]*[a-z])(?:_?(\d{1,9}))?", spelt)
    key, index = match.groups() if match else (name, None)
    if key not in _KEYS or (index and key not in (*PER_TELLER, "jockey")):
        valid = dict.fromkeys([*(key for key in _KEYS if entries(bank, key)), *given_names(bank)])
        raise InputError(f"{option}: {quote(name)} is not a rate or probability. {suggest(name, valid)}")
    if not entries(bank, key):
        needs = {"jockey": 'queues = "separate"', "rest_probability": "'rest_rate'"}.get(key, f"'{key}'")
        raise InputError(f"{option}: this bank has no {key}. Give the model {needs} first.")
    if index is None:
        return Input(key, key, None)
    least, most = (2, _LARGEST_GAP) if key == "jockey" else (1, bank.tellers)
    if not least <= int(index) <= most:
        numbered = "gap" if key == "jockey" else "teller"
        raise InputError(
            f"{option}: {quote(name)} names {numbered} {index}. Give one from {least} to {most}."
        )
    return Input(f"{key}_{int(index)}", key, int(index) - least)


def describe(bank: Bank, one: Input) -> str:
    """Which entries an input stands for, in words."""
    if one.key == "jockey":
        onward = " or more" if one.place == len(bank.jockey) - 1 else ""
        return "the chance of jockeying at " + (
            "every gap" if one.place is None else f"a gap of {one.place + 2}{onward}"
        )
    words = one.key.replace("_", " ")
    if one.key in PER_TELLER and bank.tellers > 1:
        return f"the {words} of " + ("every teller" if one.place is None else f"teller {one.place + 1}")
    return f"the {words}"


class Opened:
    """A blueprint that keeps every branch which the inputs could open, and lumps no teller they set apart."""

    def __init__(self, bank: Bank, inputs: Sequence[Input], capacity: int | None = None, lump: bool = True):
        self._bank, self._inputs = bank, inputs
        changes: dict[str, object] = {}
        for key in {x.key for x in inputs} & {"arrival_rate", *CHANCES}:
            found = entries(bank, key)
            edges = (0,) if key == "arrival_rate" else (0, 1)
            inner = [_HALF if x in edges and self._at(key, place) else x for place, x in enumerate(found)]
            if tuple(inner) != found:
                changes[key] = inner if key == "jockey" else inner[0]
        apart = {x.place for x in inputs if x.key in PER_TELLER}
        traits = [i if i in apart else -1 for i in range(bank.tellers)]
        self.at_edge = bool(changes)
        self.blueprint = Blueprint(bank.replace(**changes), capacity=capacity, lump=lump, traits=traits)

    def _at(self, key: str, place: int) -> list[int]:
        return [number for number, x in enumerate(self._inputs) if x.key == key and x.covers(place)]

    def slopes(self, parameter: Parameter) -> dict[int, Fraction]:
        """The parameter's derivative by each input that it depends on, which goes by its number."""
        key = parameter.key.replace("_time", "_rate")
        if parameter.role == "rate":
            slope = parameter.value / entries(self.blueprint.bank, key)[max(parameter.place, 0)]
        elif key in CHANCES:
            slope = Fraction(1 if parameter.role == "chance" else -1)
        else:
            return {}
        return dict.fromkeys(self._at(key, parameter.place), slope)

    def value(self, parameter: Parameter) -> Fraction:
        """The parameter in the bank itself, where it may be 0."""
        if parameter.key not in ("arrival_rate", *CHANCES):
            return parameter.value
        value = entries(self._bank, parameter.key)[max(parameter.place, 0)]
        return 1 - value if parameter.role == "complement" else value
