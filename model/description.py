"""A bank in words: every rule that its results rest on, whether the model gave it or it was assumed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from jockeyq.model.bank import Bank
from jockeyq.model.distribution_tables import as_written, distribution_table
from jockeyq.model.distributions import Distribution, Exponential
from jockeyq.model.schedule import Schedule
from jockeyq.support.display import Table, in_words

Item = TypeVar("Item")

_MOST_LISTED = 12
_ROUTING = {
    "idle-first": "an idle teller if there is one, and otherwise joins the queue with the fewest customers",
    "shortest": "the queue with the fewest customers, whether its teller is idle or resting",
    "fewest-waiting": "the queue with the fewest customers waiting, not counting the one in service",
    "random": "any teller, each with the same chance",
}
_TIES = {
    "random": "Ties between tellers are broken at random, with equal chances.",
    "first": "Ties go to the lowest-numbered teller.",
}
_ORDER = {"fifo": "first come, first served", "lifo": "last come, first served", "random": "in random order"}
_REST_WHEN = {
    "always": "after every service, even if customers are waiting",
    "empty": "once after a service that leaves nobody waiting for that teller (single vacation)",
    "empty-repeat": "after a service that leaves nobody waiting for that teller, and again for as long as "
    "nobody is there when a rest ends (multiple vacations)",
}


@dataclass(frozen=True)
class Rule:
    topic: str
    text: str
    assumed: tuple[str, ...]  # the keys behind it that the model leaves at their defaults


def describe(bank: Bank) -> list[Rule]:
    given = bank.to_dict()
    return [
        Rule(topic, text, tuple(key for key in keys.split() if key not in given))
        for part in (_door, _counter, _jockeying, _day)
        for topic, keys, text in part(bank)
    ]


def rule_table(bank: Bank) -> Table:
    rows = [[rule.topic, rule.text, ", ".join(rule.assumed)] for rule in describe(bank)]
    return Table(["topic", "rule", "left at default"], rows, "The rules of the model")


def summary(bank: Bank) -> str:
    """One sentence, with the Kendall notation."""
    features = {
        "jockeying": bank.jockeys,
        "teller rest": bank.rest,
        "setup times": bank.setup,
        "impatient customers": bank.patience_rate,
        "a working day": bank.changes_with_time,
    }
    present = [name for name, there in features.items() if there]
    queues = "one shared line" if bank.shared else "a queue each"
    tellers = "one teller" if bank.tellers == 1 else f"{bank.tellers:,} tellers and {queues}"
    extras = f", with {in_words(present)}" if present else ""
    return f"A bank with {tellers}: {bank.kendall} in extended Kendall notation{extras}."


_Rules = Iterator[tuple[str, str, str]]  # topic, keys, text


def _door(bank: Bank) -> _Rules:
    if bank.tellers == 1:
        yield "Tellers", "", "There is one teller, with one queue."
    else:
        queues = "who share one line" if bank.shared else "each with a queue of their own"
        yield "Tellers", "tellers queues", f"There are {bank.tellers:,} tellers, {queues}."
    yield "Arrivals", "population", _arrivals(bank)
    if bank.capacity == math.inf:
        yield "Capacity", "", "There is no limit on the number in the bank, so nobody is turned away."
    else:
        limit = f"The number in the bank, those in service included, is at most {bank.capacity:,}."
        yield "Capacity", "", f"{limit} An arrival who finds the bank full is lost."
    if bank.tellers > 1 and bank.shared:
        text = "An arrival takes an idle teller or joins the line, from which a teller who is ready takes"
        yield "Routing", "ties", f"{text} the next customer. {_TIES[bank.ties]}"
    elif bank.tellers > 1:
        yield "Routing", "routing ties", f"An arrival takes {_ROUTING[bank.routing]}. {_TIES[bank.ties]}"


def _arrivals(bank: Bank) -> str:
    if bank.arrival_time:
        return f"Customers arrive singly, from an endless source. The gaps are {_time(bank.arrival_time)}."
    rate = _by_period(bank.arrival_rate) if isinstance(bank.arrival_rate, Schedule) else bank.arrival_rate
    if bank.population < math.inf:
        return (
            f"Of a population of {bank.population:,}, each who is outside the bank arrives after an "
            f"exponential time, at rate {as_written(rate)}."
        )
    return f"Customers arrive from an endless source as a Poisson process with rate {as_written(rate)}."


def _counter(bank: Bank) -> _Rules:
    yield "Service", "", f"Service times are {_times(bank.service)}."
    order = _ORDER[bank.discipline]
    yield "Order", "discipline", f"Those in a queue are served {order}. No service is interrupted."
    if bank.rest:
        chance = as_written(bank.rest_probability)
        taken = "" if chance == 1 else f" A rest that is due is taken with probability {chance}."
        text = f"A teller rests {_REST_WHEN[bank.rest_when]}.{taken} Rest times are {_times(bank.rest)}."
        yield "Rest", "rest_when rest_probability", f"{text} Nobody is served by a resting teller."
    else:
        yield "Rest", "rest_rate", "Tellers do not rest."
    if bank.setup:
        text = "It counts as waiting, and that customer neither jockeys nor abandons."
        yield "Setup", "", f"A setup comes before every service. {text} Setup times are {_times(bank.setup)}."
    else:
        yield "Setup", "setup_rate", "A service starts with no setup time."
    if bank.patience_rate:
        text = f"Each customer waiting in a queue abandons at rate {as_written(bank.patience_rate)}."
        yield "Patience", "", text + " That causes no jockeying." * bank.jockeys
    else:
        yield "Patience", "patience_rate", "Every admitted customer stays until served."


def _jockeying(bank: Bank) -> _Rules:
    if not bank.jockeys:
        if bank.tellers > 1 and not bank.shared:
            yield "Jockeying", "jockey", "Nobody changes queue."
        return
    source = (
        "a longest queue"
        if bank.jockey_from == "longest"
        else "the nearest queue that is longer by 2 or more (the lower-numbered of two)"
    )
    last = len(bank.jockey) + 1
    chances = _listed(
        list(enumerate(bank.jockey, 2)),
        lambda entry: f"{as_written(entry[1])} at a gap of {entry[0]}" + " or more" * (entry[0] == last),
    )
    text = (
        f"When a service ends and that customer has left, the last customer of {source} may move to the tail "
        f"of that teller's queue. The probability depends on the gap between the two lengths: {chances}. "
        "At most one customer moves, at no other moment, and keeps their arrival time."
    )
    yield "Jockeying", "jockey_from", text + " One who joins a resting teller waits." * bool(bank.rest)
    if bank.walk_rate:
        text = (
            f"The move takes an exponential time with rate {as_written(bank.walk_rate)}. A walker counts as "
            "waiting in the bank but is in no queue, does not abandon, and keeps no teller from resting."
        )
        yield "Walking", "", text
    else:
        yield "Walking", "walk_rate", "The move takes no time."


def _day(bank: Bank) -> _Rules:
    if bank.on_duty:
        text = (
            f"The number on duty is {_by_period(bank.on_duty)}; they are the lowest-numbered. One who goes "
            "off takes nobody new, and first serves their own queue."
        )
        yield "Duty", "", text
    elif bank.tellers > 1:
        yield "Duty", "on_duty", "Every teller is on duty all the time."
    if bank.closes:
        yield (
            "Closing",
            "",
            f"Arrivals stop at time {as_written(bank.closes)}. Those inside are still served.",
        )
    else:
        yield "Closing", "closes", "The bank never closes."
    text = "Unless a result names another start, the bank opens empty, with all tellers idle."
    yield "Opening", "", f"{text} All random times and choices are independent."


def _by_period(schedule: Schedule[Fraction] | Schedule[int]) -> str:
    entries = list(zip(schedule.values, schedule.starts, strict=True))
    return _listed(entries, lambda entry: f"{as_written(entry[0])} from time {as_written(entry[1])}")


def _times(times: Sequence[Distribution]) -> str:
    if len(set(times)) == 1:
        return _time(times[0])
    tellers = list(enumerate(times, 1))
    if all(isinstance(time, Exponential) for time in times):
        rates = _listed(tellers, lambda entry: f"{as_written(1 / entry[1].expected)} at teller {entry[0]}")
        return f"exponential with rate {rates}"
    return _listed(tellers, lambda entry: f"{_time(entry[1])} at teller {entry[0]}")


def _time(time: Distribution) -> str:
    if isinstance(time, Exponential):
        return f"exponential with rate {as_written(1 / time.mean)}"
    table = distribution_table(time)
    name = table.pop("distribution").replace("erlang", "Erlang")
    if name in ("phase-type", "empirical"):
        size = f"{len(table['values']):,} values" if "values" in table else f"{len(table['initial'])} phases"
        return f"{name} ({size}, mean {float(time.expected):.6g})"
    settings = "; ".join(
        f"{key} {_listed(value, str) if isinstance(value, list) else value}" for key, value in table.items()
    )
    return f"{name} ({settings}{'; then cut at 0' * (name == 'normal')})"


def _listed(items: Sequence[Item], word: Callable[[Item], str]) -> str:
    more = [f"{len(items) - _MOST_LISTED:,} more as in the model file"] * (len(items) > _MOST_LISTED)
    return in_words([*map(word, items[:_MOST_LISTED]), *more])
