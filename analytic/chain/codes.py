"""How states, moves and a bank without its numbers are written for compiled code.

A working state is one code for each teller and a last one for the door. From its low bits up, a
teller's code holds the status, the phase, the walkers on their way and the queue's length; the door's
holds the arrival phase and the shared line. A move changes at most two tellers and the door. Its rate
is a product of up to four parameters, times a whole multiplier, over a whole divisor.
"""

from typing import NamedTuple

from jockeyq.support.arrays import Ints
from jockeyq.support.kernels import subroutine

IDLE, SERVING, SETUP, RESTING = 0, 1, 2, 3
STATUS_BITS, STATUS_MASK = 2, 3

# In the order of model.keys.CHOICES.
IDLE_FIRST, SHORTEST, FEWEST_WAITING, ANY_TELLER = 0, 1, 2, 3
ALWAYS, WHEN_EMPTY, WHILE_EMPTY = 0, 1, 2

# Events. An arrival is served at once, made to wait, or lost. A completion at which somebody moves is
# JOCKEY, any other DEPART. PHASE is progress that nobody sees.
ARRIVE_SERVED, ARRIVE_WAITING, BLOCK, DEPART, JOCKEY, REST_END, SETUP_END, WALK_END, ABANDON, PHASE = range(
    10
)

# Columns of a move. TELLER is where it happens and SOURCE whose queue a jockey leaves, or -1.
EVENT, TELLER, CODE, SOURCE, SOURCE_CODE, DOOR, FACTORS, TIMES, OVER = range(9)
MOVE_COLUMNS = 9
FACTOR_BITS = 15

# Parameter numbers with a meaning of their own.
CERTAIN, NEVER = 0, -1
FINISH = -1  # in place of the next phase: the whole time is over


class Rules(NamedTuple):
    """A bank with its numbers left out. Fields that name a parameter hold its number, or NEVER."""

    tellers: int
    on_duty: int
    capacity: int
    population: int  # 0 for an infinite source
    shared: bool
    routing: int
    ties_first: bool
    from_nearest: bool
    rest_when: int
    rest_taken: int
    rest_skipped: int
    has_setup: bool
    walking: int
    patience: int
    phase_mask: int
    walker_shift: int
    walker_mask: int
    queue_shift: int
    queue_mask: int
    line_shift: int
    line_mask: int
    jockey: Ints  # [gap - 2] → the parameters for moving and for staying
    twins: Ints  # [teller] → the first, previous and next teller that it is lumped with, or -1
    clocks: Ints  # [teller, status] → a row of `rows`; the door's is [tellers, 0]
    rows: Ints  # a clock's row lists its first phases, and the rows after it each phase's ways out
    steps: Ints  # what the rows list: a phase or FINISH, and a parameter


@subroutine
def queue_of(rules: Rules, code: int) -> int:
    return (code >> rules.queue_shift) & rules.queue_mask


@subroutine
def line_of(rules: Rules, door: int) -> int:
    return (door >> rules.line_shift) & rules.line_mask


@subroutine
def walkers_of(rules: Rules, code: int) -> int:
    return (code >> rules.walker_shift) & rules.walker_mask


@subroutine
def phase_of(rules: Rules, code: int) -> int:
    return (code >> STATUS_BITS) & rules.phase_mask


@subroutine
def behind_counter(rules: Rules, code: int) -> int:
    status = code & STATUS_MASK
    return queue_of(rules, code) - ((status == SERVING) | (status == SETUP))


@subroutine
def customers_inside(rules: Rules, state: Ints) -> int:
    total: int = line_of(rules, state[rules.tellers])
    for i in range(rules.tellers):
        total += queue_of(rules, state[i]) + walkers_of(rules, state[i])
    return total
