"""Customer by customer, with no calendar: where nobody jockeys, those who came earlier fix each one's fate.

Each teller has a diary, in a slot after the usual ones. Its `status` is the teller's last known activity
and `since` when that ends (or when idleness began); its queue holds, for each customer still there, the
moments of reaching the counter and of leaving. The teller's own slot shows only what a newcomer sees.
"""

import numpy as np

from jockeyq.sim.bookkeeping import (
    LOST,
    SERVED,
    dequeue,
    duration,
    enqueue,
    log_customer,
    peek,
    record_visit,
    start_clock,
    stretch_at,
)
from jockeyq.sim.rankings import rerank
from jockeyq.sim.reactions import route, takes_rest
from jockeyq.sim.stretches import STRETCH_OVER, prepare
from jockeyq.sim.world import (
    ALWAYS,
    BLOCKED,
    DOOR,
    EMPTY,
    EVENTS,
    EXTRA_SLOTS,
    FINISHED,
    GAPS,
    IDLE,
    OFFERED,
    QUEUED,
    RESTING,
    SERVING,
    SETUP,
    WHILE_EMPTY,
    Records,
    Rules,
    Script,
    World,
)
from jockeyq.support.kernels import lean_kernel, subroutine


@lean_kernel
def by_recursion(rules: Rules, script: Script, world: World) -> None:
    run, door = world.run[0], rules.tellers + DOOR
    while prepare(rules, script, world):
        while run.events < run.pause_at and run.stage != STRETCH_OVER:
            now = min(world.due[door], run.until)
            inside = _look_in(rules, world, now)
            if world.due[door] > run.until:
                _end_stretch(rules, world, now)
            else:
                _follow(rules, world, now, inside)
                run.events += 1


@subroutine
def _diary(rules: Rules, world: World, i: int) -> Records:
    return world.slots[np.uint64(rules.tellers + EXTRA_SLOTS + i)]


@subroutine
def _look_in(rules: Rules, world: World, now: float) -> int:
    """Set the tellers' own slots to how things stand at `now`, and return the number in the bank."""
    run, inside = world.run[0], 0
    _add_time(world, rules.tellers + DOOR, EMPTY, run.clear, now)
    run.clear = max(run.clear, now)
    for i in range(rules.tellers):
        teller, diary, page = world.slots[i], _diary(rules, world, i), rules.tellers + EXTRA_SLOTS + i
        while diary.waiting and peek(world, page, 1) <= now:
            dequeue(world, page, 0)
            dequeue(world, page, 0)
        # Nobody was waiting when these activities ended, or the diary would go on.
        while diary.status != IDLE and diary.since <= now:
            if diary.status == SERVING:
                rests = rules.rest_when != ALWAYS and takes_rest(rules, world, i, False)
            else:
                rests = rules.rest_when == WHILE_EMPTY
            diary.status = IDLE
            if rests:
                _plan(rules, world, i, RESTING)
        teller.status, teller.present = diary.status, diary.waiting // 2
        teller.waiting = teller.present - (teller.present > 0 and peek(world, page, 0) <= now)
        inside += teller.present
        rerank(rules, world, i)
    return inside


@subroutine
def _follow(rules: Rules, world: World, arrival: float, inside: int) -> None:
    run, door = world.run[0], rules.tellers + DOOR
    start_clock(rules, world, door, GAPS, arrival)
    world.tallies[door, OFFERED] += 1
    if inside >= rules.capacity:
        world.tallies[door, BLOCKED] += 1
        log_customer(rules, world, arrival, arrival, arrival, door, LOST)
        return
    i = queue = route(rules, world)
    if queue == door:
        i = 0
        for other in range(1, rules.tellers):
            i = other if _diary(rules, world, other).since < _diary(rules, world, i).since else i
    diary = _diary(rules, world, i)
    run.delayed += rules.has_setup | (diary.status != IDLE)
    if diary.status == IDLE:
        _idle_until(rules, world, i, arrival)
    _add_time(world, queue, QUEUED, arrival, diary.since)
    enqueue(world, rules.tellers + EXTRA_SLOTS + i, diary.since)
    if rules.has_setup:
        _plan(rules, world, i, SETUP)
    start = diary.since
    _plan(rules, world, i, SERVING)
    end = diary.since
    enqueue(world, rules.tellers + EXTRA_SLOTS + i, end)
    _add_count(world, i, FINISHED, end)
    record_visit(rules, world, arrival, start, end, i, SERVED)
    run.clear, run.last_exit = max(run.clear, end), max(run.last_exit, end)
    if rules.rest_when == ALWAYS and takes_rest(rules, world, i, False):
        _plan(rules, world, i, RESTING)


@subroutine
def _plan(rules: Rules, world: World, i: int, status: int) -> None:
    diary = _diary(rules, world, i)
    end = diary.since + duration(rules, world, i, status)
    _add_time(world, i, status, diary.since, end)
    _add_count(world, rules.tellers + DOOR + 1, EVENTS, end)
    diary.status, diary.since = status, end


@subroutine
def _idle_until(rules: Rules, world: World, i: int, time: float) -> None:
    diary = _diary(rules, world, i)
    _add_time(world, i, IDLE, diary.since, time)
    diary.since = time


@subroutine
def _end_stretch(rules: Rules, world: World, now: float) -> None:
    """Everything is tallied as soon as it is known, so leave nothing under way for `prepare` to add."""
    for i in range(rules.tellers):
        if _diary(rules, world, i).status == IDLE:
            _idle_until(rules, world, i, now)
        world.slots[i].since, world.slots[i].waiting = now, 0
    world.run[0].emptied, world.run[0].stage = now, STRETCH_OVER


@subroutine
def _add_time(world: World, slot: int, tally: int, begins: float, ends: float) -> None:
    run = world.run[0]
    if run.stretch_start <= begins and ends <= run.until:
        world.tallies[np.uint64(slot), np.uint64(tally)] += max(ends - begins, 0.0)
        return
    stretch = stretch_at(world, begins)
    while begins < ends and stretch < world.results.shape[1]:
        cut = min(ends, world.ends[stretch])
        world.results[run.run, stretch, slot, tally] += cut - begins
        begins, stretch = cut, stretch + 1


@subroutine
def _add_count(world: World, slot: int, tally: int, time: float) -> None:
    run = world.run[0]
    if run.stretch_start < time <= run.until:
        world.tallies[np.uint64(slot), tally] += 1
    elif time <= world.ends[world.results.shape[1] - 1]:
        world.results[run.run, stretch_at(world, time), slot, tally] += 1
