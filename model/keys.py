"""Every key of a model: how its value is read, and which keys cannot go together."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jockeyq.model.distribution_tables import read_distribution
from jockeyq.model.schedule import Schedule, read_schedule
from jockeyq.support import values
from jockeyq.support.errors import InputError, quote, suggest

MAX_TELLERS = 10_000
ACTIVITIES = ("arrival", "service", "rest", "setup")

# The first word of each is the default.
CHOICES = {
    "routing": ("idle-first", "shortest", "fewest-waiting", "random"),
    "ties": ("random", "first"),
    "queues": ("separate", "shared"),
    "jockey_from": ("longest", "nearest"),
    "rest_when": ("always", "empty", "empty-repeat"),
    "discipline": ("fifo", "lifo", "random"),
}

_Reader = Callable[[str, object], Any]
_tellers = partial(values.whole, most=MAX_TELLERS)


def _count_or_infinity(name: str, value: object) -> int | float:
    if isinstance(value, float | str) and str(value).strip().lower() in ("inf", "infinity", "infinite", "∞"):
        return math.inf
    try:
        return values.whole(name, value)
    except InputError as error:
        raise InputError(f"{error} For no limit, give inf.") from None


def _arrival_rate(name: str, value: object) -> object:
    if isinstance(value, Mapping):
        return read_schedule(name, value, "rate", values.non_negative)
    return values.non_negative(name, value)


def _time_key(name: str, value: object) -> str:
    return values.choice(name, value, [f"{activity}-time" for activity in ACTIVITIES]).replace("-", "_")


def _one_or_list(read: _Reader) -> _Reader:
    return lambda name, value: (
        values.listed(name, value, read) if values.is_list(value) else read(name, value)
    )


READERS: dict[str, _Reader] = {
    "tellers": _tellers,
    "capacity": _count_or_infinity,
    "arrival_rate": _arrival_rate,
    "arrival_time": read_distribution,
    **{f"{activity}_rate": _one_or_list(values.positive) for activity in ACTIVITIES[1:]},
    **{f"{activity}_time": _one_or_list(read_distribution) for activity in ACTIVITIES[1:]},
    "jockey": _one_or_list(values.probability),
    **{key: partial(values.choice, valid=words) for key, words in CHOICES.items()},
    "rest_probability": values.probability,
    "walk_rate": values.positive,
    "population": _count_or_infinity,
    "patience_rate": values.positive,
    "closes": values.positive,
    "on_duty": partial(read_schedule, column="tellers", read=_tellers),
    "approximates": lambda name, value: values.listed(name, value, _time_key),
}

# Textbook words, which no likeness of spelling would lead to the right key.
_OTHER_WORDS = {
    **dict.fromkeys(("c", "servers"), "tellers"),
    **dict.fromkeys(("n", "k"), "capacity"),
    **dict.fromkeys(("lambda", "lam"), "arrival_rate"),
    "mu": "service_rate",
    "q": "jockey",
}


def read_key(key: str, value: object) -> Any:
    """The checked value of one key; None stands for a key that is left out."""
    if key not in READERS:
        raise InputError(f"unknown key {quote(key)}. {suggest(_OTHER_WORDS.get(key.lower(), key), READERS)}")
    if isinstance(value, Schedule):
        value = value.to_dict()
    return None if value is None else READERS[key](key, value)


def teller_count(given: Mapping[str, Any]) -> int:
    return int(given.get("tellers") or max([2, *(given["on_duty"].values if "on_duty" in given else ())]))


def check_together(given: Mapping[str, Any]) -> None:
    """Refuse checked keys that leave out something needed, or contradict each other."""
    if "capacity" not in given:
        raise InputError("'capacity' is missing. Give the most customers the bank holds, or inf.")
    for activity in ACTIVITIES:
        rate, time = f"{activity}_rate", f"{activity}_time"
        if rate in given and time in given:
            raise InputError(f"'{rate}' and '{time}' both give the {activity} time. Remove one.")
        if activity in ("arrival", "service") and rate not in given and time not in given:
            raise InputError(f"'{rate}' is missing. Give it, as in {rate} = 1.5, or give '{time}'.")
    if "rest_rate" not in given and "rest_time" not in given:
        _refuse_any(given, ("rest_when", "rest_probability"), "without rest. Remove it, or give 'rest_rate'")
    if given.get("queues") == "shared":
        chances = given.get("jockey", ())
        jockeys = ("jockey",) if (any(chances) if isinstance(chances, tuple) else chances) else ()
        reason = 'with queues = "shared", as one line has no queues to choose among. Remove it'
        _refuse_any(given, (*jockeys, "jockey_from", "walk_rate", "routing"), reason)
    if "arrival_time" in given and given.get("population", math.inf) < math.inf:
        _refuse_any(
            given, ("population",), "with 'arrival_time'. Give 'arrival_rate' for each customer instead"
        )
    _check_teller_count(given)


def _refuse_any(given: Mapping[str, Any], keys: tuple[str, ...], reason: str) -> None:
    if found := [f"'{key}'" for key in keys if key in given]:
        raise InputError(f"{' and '.join(found)} cannot be used {reason}.")


def _check_teller_count(given: Mapping[str, Any]) -> None:
    tellers = teller_count(given)
    for key, value in given.items():
        if key not in ("jockey", "approximates") and isinstance(value, tuple) and len(value) != tellers:
            raise InputError(
                f"'{key}' is a list of {len(value)}, but tellers = {tellers}. "
                f"Give one for each teller, or one value without brackets, or set tellers = {len(value)}."
            )
    if "on_duty" in given and (most := max(given["on_duty"].values)) > tellers:
        raise InputError(
            f"'on_duty' calls for {most} tellers, but tellers = {tellers}. Set tellers = {most}."
        )
