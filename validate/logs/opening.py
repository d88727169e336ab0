"""Who was in the bank when an event log began."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jockeyq.model.states import IDLE
from jockeyq.support.arrays import Flags, Ints
from jockeyq.validate.logs.path import Path, Sight, ranges
from jockeyq.validate.logs.replay import SERVED, WAITING, Replay
from jockeyq.validate.logs.states import sound
from jockeyq.validate.logs.survey import read_pieces
from jockeyq.validate.statistics import resolution_of

_FIRST_ROWS = 30
_TRIAL_ROWS = 4000  # of each run, on which other openings are tried
_MOST_TRIALS = 150
_MOST_TRIAL_CELLS = 30_000_000
_LATE = 8  # so many arrivals were due before the first row, so it may not be the first
_OFTEN = 15  # a queue that falls to the same least length so many times is empty then
_NONE = np.iinfo(np.int64).max


def first_guess(replay: Replay) -> Ints:
    return _with_extra(replay, replay.least_opening(), 0)


def better_opening(replay: Replay, opening: Ints, path: Path, impossible: Ints) -> Ints | None:
    """Another opening for the runs that have `impossible` rows, if there is one that fits them better.

    A run may hold customers who never show. Or a missing row may have made up one who was not there.
    """
    events, best = replay.events, opening.copy()
    reach = _reach(path, impossible)
    if (reach == _NONE).all():
        return None
    early = _with_extra(replay, replay.least_opening(_FIRST_ROWS), 0)
    if (early != opening).any():
        further = _trial(replay, early) >= reach
        best[further] = early[further]
    runs = np.flatnonzero((reach < _NONE) & _in_mid_run(replay, early))
    budget = _MOST_TRIAL_CELLS
    for extra in itertools.islice(_extras(replay), _MOST_TRIALS):
        if not len(runs) or budget < 0:
            break
        firsts = events.bounds[runs]
        rows = ranges(firsts, np.minimum(events.bounds[runs + 1], firsts + _TRIAL_ROWS))[0]
        part = replay.of(events.where(rows))
        tried = _with_extra(part, opening[runs], extra)
        fits = _trial(part, tried) == _NONE
        fits &= reach[runs] < events.origin[np.minimum(firsts + _TRIAL_ROWS, len(events.time) - 1)] + 1
        best[runs[fits]], runs, budget = tried[fits], runs[~fits], budget - len(rows) * replay.bank.tellers
    return best if (best != opening).any() else None


def path_from(replay: Replay, opening: Ints) -> Path:
    """The path, marked as floating if a fair part of it may hide customers who were there all along."""
    path, tellers = replay.path(opening), replay.bank.tellers
    unsure, firsts = _in_mid_run(replay, opening), path.bounds[:-1]
    if unsure.mean() > 0.5:
        unsure[:] = True
    if not unsure.any():
        return path
    lasting = np.append(path.time[1:] > path.time[:-1], False)
    anchored, levels = [], path.levels()
    for i in range(tellers):
        empty = (levels if path.rules.shared else path.parts[i]) == 0
        empties = np.add.reduceat(empty & lasting & ~np.roll(empty & lasting, 1), firsts, dtype=int) >= _OFTEN
        idles = np.logical_or.reduceat(lasting & (path.parts[tellers + i] == IDLE), firsts)
        anchored.append(empties | idles & (replay.starts and path.sight == Sight.ALL))
    unsure &= ~(np.any if path.rules.shared else np.all)(anchored, axis=0)
    unsure &= np.maximum.reduceat(levels, firsts) < path.bank.most_inside
    return replace(path, floating=bool(np.diff(path.bounds) @ unsure > 0.02 * len(path.time)))


def _in_mid_run(replay: Replay, opening: Ints) -> Flags:
    bank, began = replay.bank, replay.events.time[replay.events.bounds[:-1]]
    due = sum(float(p.arrival_rate) * (began.clip(p.start, p.end) - p.start) for p in bank.periods)
    sources = bank.population if bank.population < np.inf else 1
    return np.asarray(opening.any(axis=(1, 2)) | (due * sources > _LATE))


def _extras(replay: Replay) -> Iterator[Ints]:
    """Further customers at each teller and in the line, fewest first."""
    tellers, most = replay.bank.tellers, int(min(replay.bank.most_inside, _MOST_TRIALS))
    if replay.rules.shared:
        yield from (
            np.append(np.full(tellers, replay.starts), line) for line in range(not replay.starts, most)
        )
        return
    for total in range(1, most + 1):
        if tellers > 2 and total == 2:
            yield from (
                np.append(np.full(tellers, each), 0) for each in range(1, min(most // tellers, 20) + 1)
            )
        for places in itertools.combinations_with_replacement(range(tellers), total):
            yield np.bincount(places, minlength=tellers + 1)


def _with_extra(replay: Replay, opening: Ints, extra: Ints | int) -> Ints:
    """With more customers, of whom a teller who never shows what they do is taken to serve one."""
    opening, silent = opening.copy(), replay.silent()
    opening[:, WAITING] += extra
    if replay.starts:
        busy: Flags = silent & (opening[:, WAITING, :-1] > 0) & (opening[:, SERVED, :-1] == 0)
        opening[:, WAITING, :-1] -= busy
        opening[:, SERVED, :-1] += busy
        if replay.rules.shared:
            opening[:, WAITING, :-1] = 0
    return opening


def _trial(replay: Replay, opening: Ints) -> Ints:
    path = replay.path(opening)
    pieces = read_pieces(path, resolution_of(path.time))
    return _reach(path, np.concatenate([reading.impossible for reading in pieces]))


def _reach(path: Path, impossible: Ints) -> Ints:
    """For each run, the index in the data of its first impossible row."""
    assert path.origin is not None
    rows = path.openings
    rows = np.append(rows[~sound(path.rules, path.states(rows), path.periods(rows))], impossible[:, 1])
    reach = np.full(len(path.bounds) - 1, _NONE)
    np.minimum.at(reach, path.run_of(rows), path.origin[rows])
    return reach
