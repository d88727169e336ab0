"""The steady state of a bank with no limit, from larger and larger finite ones.

With a bound on how far apart two queues may be, and nobody abandoning, the levels far from empty repeat
one shape and shrink by one ratio. The endless tail is then summed as a geometric series from the middle
of a short chain, so that a load near 1 needs no more states than a light one.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from jockeyq.analytic.chain.bank_chain import BankChain
from jockeyq.analytic.chain.blueprint import Blueprint
from jockeyq.analytic.chain.size import Cutoff, SizeLimit
from jockeyq.analytic.markov.stationary import SMALLEST
from jockeyq.analytic.stability import top_speeds
from jockeyq.analytic.steady import Steady, largest_difference, settle
from jockeyq.model.bank import Bank
from jockeyq.support.arrays import Floats, Ints
from jockeyq.support.errors import AccuracyError, LimitError

MAX_LOAD = Fraction(99_999, 100_000)
_TARGET = 4e-10  # for the change between the last two chains, whose own error is far smaller
_EDGE_TARGET = 2e-11
_NEGLIGIBLE_TAIL = 1e-13
_SETTLED_SPREAD = 100
_ROOM_PER_SPREAD = 2  # with less in each queue, the capacity would hide how far apart they drift


@dataclass(frozen=True)
class Truncation:
    """What stood in for no limit."""

    error: float  # estimated: the largest relative error that it causes in any measure
    capacity: int  # of the largest chain that was solved
    spread: int  # the most that two queues could differ in it; 0 for no bound
    walkers: int  # the most on their way to one teller; 0 for no bound

    @property
    def cutoff(self) -> Cutoff:
        return Cutoff(self.spread, self.walkers)


class Unlimited(NamedTuple):
    steady: Steady  # of the last finite chain
    totals: dict[str, float]
    number_in_bank: Floats  # as far as matters
    truncation: Truncation


class _Extended(NamedTuple):
    weights: Floats  # of the chain's states, each standing also for its copies in the tail
    totals: dict[str, float]
    levels: Floats  # the probabilities below the tail, and of its first block
    block: int
    ratio: float  # of each block to the one before; 0 without a tail


def solve_unlimited(bank: Bank, lump: bool, max_states: int | None) -> Unlimited:
    """For a bank that is known to be stable."""
    assert isinstance(bank.arrival_rate, Fraction)
    load = bank.arrival_rate / sum(top_speeds(bank))
    if load > MAX_LOAD and not bank.patience_rate:
        raise AccuracyError(
            f"The load is 1 - {float(1 - load):.2g}; with capacity = inf, floats give 9 digits up to "
            f"{float(MAX_LOAD)}. Lower the load, or give a finite 'capacity'."
        )
    separate = bank.tellers > 1 and not bank.shared
    cutoff = Cutoff((len(bank.jockey) + 6) * separate, 4 * bool(bank.walk_rate and bank.jockeys))
    capacity = 2 * bank.tellers * (len(bank.jockey) + 4 if separate else 1) + 16
    previous = None
    while True:
        blueprint = Blueprint(bank, capacity=capacity, lump=lump)
        with _explained(blueprint):
            steady = settle(BankChain(blueprint, cutoff=cutoff, max_states=max_states))
        extended = _extend(steady, capacity)
        wider, edge_error = _widened(cutoff, steady.chain, extended, max_states)
        if wider != cutoff:
            cutoff = wider
        elif previous is not None:
            error = max(
                largest_difference(extended.totals, previous) + edge_error, _lost_share(steady, extended)
            )
            if error <= _TARGET:
                return Unlimited(
                    steady, extended.totals, _number_in_bank(extended), Truncation(error, capacity, *cutoff)
                )
        previous = extended.totals
        capacity = max(capacity + capacity // 2, _ROOM_PER_SPREAD * bank.tellers * cutoff.spread)


@contextmanager
def _explained(blueprint: Blueprint) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        raise LimitError(
            f"With capacity = inf, 9 digits need room for {blueprint.capacity:,} customers or more. {error}"
        ) from None


def _extend(steady: Steady, capacity: int) -> _Extended:
    chain, levels = steady.chain, steady.level_probabilities()
    bank = chain.blueprint.bank
    block = 1 if bank.shared else bank.tellers
    # The shape settles more slowly on the way up from empty than on the way down from full.
    begins = max(2 * capacity // 3 - block, bank.tellers)
    mass, following = (float(levels[low : low + block].sum()) for low in (begins, begins + block))
    if bank.patience_rate or not SMALLEST < following < mass:
        return _Extended(steady.probabilities, {**steady.totals, "blocked": 0.0}, levels, block, 0.0)
    ratio = following / mass
    scale = np.zeros(len(levels))
    scale[:begins], scale[begins : begins + block] = 1, 1 / (1 - ratio)
    total = float(levels @ scale)
    weights = steady.probabilities * (scale / total)[chain.levels]
    totals = chain.totals(weights)
    further = mass / total * ratio / (1 - ratio) ** 2  # the mean number of blocks beyond the first
    totals["L"] += further * block
    totals["Lq"] += further * block
    for group in () if bank.shared else chain.blueprint.groups:
        totals[f"L_{group[0] + 1}"] += further * len(group)
    return _Extended(weights, totals, levels[: begins + block] / total, block, ratio)


def _lost_share(steady: Steady, extended: _Extended) -> float:
    lost = steady.totals["blocked"]
    return lost / steady.totals["offered"] if lost and not extended.ratio else 0.0


def _widened(
    cutoff: Cutoff, chain: BankChain, extended: _Extended, max_states: int | None
) -> tuple[Cutoff, float]:
    """Bounds that are met rarely enough, and the error that the present ones cause."""
    if cutoff == Cutoff():
        return cutoff, 0.0
    tellers, states = chain.blueprint.bank.tellers, chain.states()
    # A move left out slows the bank a little, which matters the more the longer its queues are or may be.
    weights = extended.weights * (1 + extended.totals["L"] + cutoff.spread)
    spread, spread_error = _widen(cutoff.spread, np.ptp(states[:, :tellers], axis=1), weights)
    walkers, walker_error = _widen(
        cutoff.walkers, states[:, 2 * tellers : 3 * tellers].max(axis=1, initial=0), weights
    )
    if cutoff.spread >= _SETTLED_SPREAD and spread < math.inf:
        # The decay is known well enough by now to refuse a hopeless job before working up to it.
        final = Blueprint(
            chain.blueprint.bank,
            capacity=min(_ROOM_PER_SPREAD * tellers * int(spread), 10**9),
            lump=chain.blueprint.lumped,
        )
        with _explained(final):
            SizeLimit(final, max_states, Cutoff(int(spread), cutoff.walkers)).check_estimate()
    wider = Cutoff(math.ceil(min(spread, 2 * cutoff.spread)), math.ceil(min(walkers, 2 * cutoff.walkers)))
    return wider, spread_error + walker_error


def _widen(bound: int, sizes: Ints, weights: Floats) -> tuple[float, float]:
    if not bound:
        return 0, 0.0
    inner, _, edge = np.bincount(sizes, weights, bound + 1)[bound - 2 : bound + 1].tolist()
    if edge <= _EDGE_TARGET:
        return bound, edge
    needed = 2 * math.log(edge / _EDGE_TARGET) / math.log(inner / edge) if edge < inner else math.inf
    return bound + needed + 1, edge


def _number_in_bank(extended: _Extended) -> Floats:
    levels, ratio = extended.levels, extended.ratio
    if not ratio:
        return levels
    last = levels[-extended.block :]
    blocks = max(0, math.ceil(math.log(_NEGLIGIBLE_TAIL * (1 - ratio) / last.sum()) / math.log(ratio)))
    return np.concatenate([levels, np.outer(ratio ** np.arange(1, blocks + 1), last).ravel()])
