"""Other banks that a faulty simulator may be running."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from jockeyq.model.bank import Bank
from jockeyq.model.distribution_tables import as_toml
from jockeyq.model.keys import ACTIVITIES, CHOICES
from jockeyq.support.errors import InputError
from jockeyq.support.values import exact

_Change = tuple[str, str, dict[str, Any]]
_MOST_TELLERS_FITTED = 4
_RULES = {
    ("routing", "idle-first"): "arrivals prefer an idle teller",
    ("routing", "shortest"): "arrivals join a resting teller while another is idle",
    ("routing", "fewest-waiting"): "'shortest' ignores the customer in service",
    ("routing", "random"): "arrivals pick any teller at random",
    ("ties", "first"): "ties always go to the lowest-numbered teller",
    ("ties", "random"): "ties are broken at random",
    ("jockey_from", "longest"): "jockeys come from the longest queue",
    ("jockey_from", "nearest"): "jockeys come from the nearest queue",
    ("rest_when", "always"): "tellers rest after every service",
    ("rest_when", "empty"): "tellers rest only when their queue is empty",
    ("rest_when", "empty-repeat"): "tellers rest for as long as their queue is empty",
}
_NO_REST = {"rest_rate": None, "rest_time": None, "rest_when": None, "rest_probability": None}


class Rival(NamedTuple):
    key: str
    description: str
    bank: Bank


class Family(NamedTuple):
    """Banks that differ from the model in one number. `value` is the model's own."""

    key: str
    name: str
    value: float
    most: float
    bank: Callable[[float], Bank]


def rivals(bank: Bank) -> list[Rival]:
    """The usual misreadings of a model."""
    found, seen = [], {bank}
    for key, description, changes in (*_other_rules(bank), *_other_jockeying(bank), *_other_times(bank)):
        with suppress(InputError):
            rival = bank.replace(**changes)
            if rival not in seen:
                seen.add(rival)
                shown = [
                    f"{name} = {as_toml(x)}" for name, x in changes.items() if name == key and x is not None
                ]
                found.append(Rival(key, description + "".join(f" ({text})" for text in shown), rival))
    return found


def _other_rules(bank: Bank) -> Iterator[_Change]:
    if bank.capacity < math.inf:
        yield "capacity", "the bank holds one customer too many", {"capacity": bank.capacity + 1}
        yield "capacity", "the bank holds one customer too few", {"capacity": bank.capacity - 1}
        yield (
            "capacity",
            "the capacity does not count those in service",
            {"capacity": bank.capacity + bank.tellers},
        )
        yield "capacity", "the capacity is applied to each queue", {"capacity": bank.capacity * bank.tellers}
        yield "capacity", "the capacity is not applied", {"capacity": math.inf}
    for key in ("routing", "ties", "jockey_from", "rest_when"):
        for word in CHOICES[key] if key == "rest_when" or bank.tellers > 1 else ():
            if key != "jockey_from" or (bank.jockeys and bank.tellers > 2):
                yield key, _RULES[key, word], {key: word}
    if bank.shared:
        yield "queues", "each teller has a queue", {"queues": "separate"}
    elif bank.tellers > 1:
        removed = dict.fromkeys(("jockey", "jockey_from", "walk_rate", "routing"))
        yield "queues", "there is one line for all tellers", {"queues": "shared", **removed}
    yield "tellers", "there is one teller too many", {"tellers": bank.tellers + 1}
    yield "tellers", "there is one teller too few", {"tellers": bank.tellers - 1}
    yield bank.key_of("rest"), "tellers never rest", _NO_REST
    yield "rest_probability", "every rest that is due is taken", {"rest_probability": None}
    yield (
        "rest_probability",
        "the chance of a rest is reversed",
        {"rest_probability": float(1 - bank.rest_probability) or None},
    )
    yield bank.key_of("setup"), "there is no setup", {"setup_rate": None, "setup_time": None}
    yield "walk_rate", "jockeys change queues in no time", {"walk_rate": None}
    yield "patience_rate", "nobody abandons", {"patience_rate": None}
    for shift in (-1, 1) if bank.population < math.inf else ():
        yield "population", "the population is off by one", {"population": bank.population + shift}
    yield "on_duty", "all tellers are always on duty", {"on_duty": None, "tellers": bank.tellers}


def _other_jockeying(bank: Bank) -> Iterator[_Change]:
    chances = [float(chance) for chance in bank.jockey]
    if bank.tellers > 1:
        yield "jockey", "nobody jockeys", {"jockey": 0}
        yield "jockey", "customers jockey whenever the gap is 2 or more", {"jockey": 1}
    if bank.jockeys:
        yield "jockey", "the gap is taken before the departure", {"jockey": [0, *chances]}
        yield "jockey", "each gap gets the chance of the next", {"jockey": chances[1:] or chances}
        yield "jockey", "every gap gets the chance of a gap of 2", {"jockey": chances[0]}
        yield (
            "jockey",
            "the chances of moving and staying are swapped",
            {"jockey": [float(1 - q) for q in bank.jockey]},
        )


def _rates(bank: Bank) -> Iterator[tuple[str, list[float], bool]]:
    """Each key that gives rates as plain numbers, those numbers, and whether they are a list."""
    for key, value in bank.to_dict().items():
        if key.endswith("_rate") and not isinstance(value, dict):
            rates = getattr(bank, key)
            listed = isinstance(value, list | tuple)
            yield (
                key,
                [float(x) for x in (rates if isinstance(rates, tuple) else [rates])][: None if listed else 1],
                listed,
            )


def _other_times(bank: Bank) -> Iterator[_Change]:
    for key, rates, listed in _rates(bank):
        if not all(rates):
            continue
        for description, values in (
            (f"{key} is used as a mean", [1 / x for x in rates]),
            (f"{key} is used as a shift", [1 / (1 + x) for x in rates]),
            (f"{key} is in units 60 times too long", [x / 60 for x in rates]),
            (f"{key} is in units 60 times too short", [x * 60 for x in rates]),
            ("the tellers' rates are in reverse order", rates[::-1]),
            ("every teller has the rate of the first", rates[:1] * len(rates)),
        ):
            values = [float(f"{x:.6g}") for x in values]
            if values != [float(f"{x:.6g}") for x in rates]:
                yield key, description, {key: values if listed else values[0]}
        if key[:-5] in ACTIVITIES:
            for description, shape in (
                ("vary too little, as uniform ones do", _steadier),
                ("vary too much", _wilder),
            ):
                times = [shape(1 / x) for x in rates]
                changes: dict[str, Any] = {key: None, f"{key[:-5]}_time": times if listed else times[0]}
                yield key, f"the {key[:-5]} times have the right mean but {description}", changes
    for activity in ACTIVITIES:
        key, own = bank.key_of(activity), [float(1 / time.expected) for time in bank.times(activity)]
        if key.endswith("_time"):
            changes = {key: None, f"{activity}_rate": own[0] if len(set(own)) == 1 else own}
            yield key, f"the {activity} times have the right mean but are exponential", changes


def _steadier(mean: float) -> dict[str, Any]:
    return {"distribution": "erlang", "phases": 3, "mean": mean}


def _wilder(mean: float) -> dict[str, Any]:
    return {
        "distribution": "hyperexponential",
        "probabilities": [0.75, 0.25],
        "means": [mean / 2, 2.5 * mean],
    }


def _stretched(bank: Bank, key: str, table: object, factor: float) -> Bank:
    """With the times of a phase-type distribution, or the rates of a schedule, multiplied by `factor`."""
    factors = {"mean": factor, "means": factor, "rate": factor, "generator": 1 / factor}

    def scaled(value: Any, by: float | None) -> Any:
        if isinstance(value, dict):
            return {name: scaled(item, factors.get(name)) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [scaled(item, by) for item in value]
        return value if by is None else exact(key, value) * exact(key, by)

    return bank.replace(**{key: scaled(table, None)})


def families(bank: Bank) -> Iterator[Family]:
    def one_of(key: str, values: list[float], place: int) -> Callable[[float], Bank]:
        return lambda x: bank.replace(**{key: [*values[:place], x, *values[place + 1 :]]})

    def all_of(key: str, values: list[float], most: float = math.inf) -> Callable[[float], Bank]:
        return lambda factor: bank.replace(**{key: [min(factor * x, most) for x in values]})

    def only(key: str) -> Callable[[float], Bank]:
        return lambda x: bank.replace(**{key: x})

    for key, rates, listed in _rates(bank):
        if listed:
            yield Family(key, f"the factor on every {key}", 1.0, math.inf, all_of(key, rates))
        elif rates[0]:
            yield Family(key, key, rates[0], math.inf, only(key))
        for place, rate in enumerate(rates if listed and 1 < len(rates) <= _MOST_TELLERS_FITTED else ()):
            yield Family(key, f"{key} of teller {place + 1}", rate, math.inf, one_of(key, rates, place))
    for key, value in bank.to_dict().items():
        if key.endswith("_time") or (key == "arrival_rate" and isinstance(value, dict)):
            name = f"the factor on every {key.replace('_', ' ')}"
            yield Family(key, name, 1.0, math.inf, partial(_stretched, bank, key, value))
    if bank.jockeys:
        chances = [float(chance) for chance in bank.jockey]
        for place, chance in enumerate(chances[:3]):
            if chance:
                yield Family("jockey", f"q_{place + 2}", chance, 1.0, one_of("jockey", chances, place))
        if len(chances) > 1:
            yield Family("jockey", "the factor on every q_m", 1.0, 100.0, all_of("jockey", chances, 1.0))
    if bank.rest and bank.rest_probability:
        yield Family(
            "rest_probability",
            "rest_probability",
            float(bank.rest_probability),
            1.0,
            only("rest_probability"),
        )
