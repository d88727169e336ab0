"""Users' chains for tests, and a plain simulator of them."""

import random
from typing import NamedTuple

from jockeyq import Chain


class Tandem(NamedTuple):
    first: int
    phase: int
    second: int


def tandem_moves(c, arrivals=None, last_rate=4):
    """The tandem network of the Quantitative Verification Benchmark Set."""

    def moves(state):
        first, phase, second = state
        if first < c:
            yield "arrive", state._replace(first=first + 1), arrivals or 4 * c
        if first and phase == 1:
            yield "second phase", state._replace(phase=2), 0.2
        if first and second < c:
            yield "route", Tandem(first - 1, 1, second + 1), 1.8 if phase == 1 else 2
        if second:
            yield "leave", state._replace(second=second - 1), last_rate

    return moves


def tandem(c, **options):
    customers = {"customers": lambda state: state.first + state.second}
    return Chain(Tandem(0, 1, 0), tandem_moves(c, **options), measures=customers)


def walk(start, moves, events, seed, holding=None):
    """A state log as a dict of columns. `holding(generator, rate)` draws the time in a state."""
    generator, known, time, state = random.Random(seed), {}, 0.0, start
    rows = [(time, *state)]
    for _ in range(events):
        if state not in known:
            known[state] = list(zip(*moves(state), strict=True))
        _, targets, rates = known[state]
        time += holding(generator, sum(rates)) if holding else generator.expovariate(sum(rates))
        state = generator.choices(targets, rates)[0]
        rows.append((time, *state))
    return dict(zip(("time", *start._fields), map(list, zip(*rows, strict=True)), strict=True))
