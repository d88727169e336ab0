"""The steady state by elimination that never subtracts, so that every probability has full accuracy.

This is the algorithm of Grassmann, Taksar and Heyman, carried out front by front in a sparse order.
"""

import numpy as np

from jockeyq.analytic.markov.dissection import BORDER, OLDEST, START, Plan, plan_elimination
from jockeyq.analytic.markov.process import Process
from jockeyq.support.arrays import Floats, Ints
from jockeyq.support.errors import AccuracyError
from jockeyq.support.kernels import interruptibly, lean_kernel, subroutine

_BLOCK = 32  # pivot rows that stay in cache together
_TINY_PIVOT, _HUGE_WEIGHT = 1e-220, 1e60
_QUICK_WORK, _QUICK_SIZE = 5e8, 50_000
_ATTEMPTS = 40


class Elimination:
    """Solves an irreducible chain for any rates.

    Weights are relative to the state that is eliminated last. If another proves so much likelier that
    floats would not hold the ratio, the elimination starts again with that one last.
    """

    def __init__(self, process: Process, likely_state: int = 0) -> None:
        self._process = process
        self._plan_for(likely_state)

    def _plan_for(self, last: int) -> None:
        if self._process.size < _QUICK_SIZE:
            self.plan = plan_elimination(self._process, last)
        else:
            self.plan = interruptibly(plan_elimination, self._process, last)

    @property
    def memory(self) -> int:
        """Bytes."""
        return 8 * (self.plan.widest**2 + self.plan.stack_size + self.plan.factor_size)

    def solve(self, rates: Floats) -> Floats:
        size = self._process.size
        probabilities = np.empty(size)
        for _ in range(_ATTEMPTS):
            plan = self.plan
            arguments = (
                plan,
                rates,
                np.empty(self.memory // 8 + size),
                np.empty((3, size), np.int32),
                probabilities,
            )
            likelier = (
                _eliminate(*arguments) if plan.work < _QUICK_WORK else interruptibly(_eliminate, *arguments)
            )
            if likelier < 0:
                return probabilities
            self._plan_for(likelier)
        raise AccuracyError(
            "The chain has groups of states so far apart that floats cannot hold the rates between them. "
            "Bring the rates closer together, or solve it in fractions."
        )


@lean_kernel
def _eliminate(plan: Plan, rates: Floats, space: Floats, indexes: Ints, probabilities: Floats) -> int:
    """Fill in `probabilities` and return -1, or return a state that is far likelier than the last one."""
    size, fronts, borders = len(plan.order), plan.fronts, plan.borders
    local, waiting, columns = indexes[0], indexes[1], indexes[2]
    weights, factor = space[:size], space[size : size + plan.factor_size]
    stack, matrix = space[size + plan.factor_size :], space[size + plan.factor_size + plan.stack_size :]
    fastest = 0.0
    for rate in rates:
        fastest = max(fastest, rate)
    depth = stacked = stored = 0
    for front in range(len(fronts) - 1):
        start, end = fronts[front, START], fronts[front + 1, START]
        low, high = fronts[front, BORDER], fronts[front + 1, BORDER]
        pivots = end - start
        width = pivots + high - low
        for at in range(width):
            local[start + at if at < pivots else borders[low + at - pivots]] = at
        for at in range(width * width):
            matrix[np.uint64(at)] = 0.0
        for move in range(np.uint64(plan.first[start]), np.uint64(plan.first[end])):
            source, target = local[np.uint32(plan.moves[move, 0])], local[np.uint32(plan.moves[move, 1])]
            matrix[np.uint64(source * width + target)] += rates[np.uint32(plan.moves[move, 2])] / fastest
        while depth and fronts[waiting[depth - 1], START] >= fronts[front, OLDEST]:
            depth -= 1
            child_low = fronts[waiting[depth], BORDER]
            count = fronts[waiting[depth] + 1, BORDER] - child_low
            stacked -= count * count
            for at in range(count):
                columns[at] = local[borders[child_low + at]]
            for i in range(count):
                row, saved = columns[i] * width, stacked + i * count
                for j in range(count):
                    matrix[np.uint64(row + columns[j])] += stack[np.uint64(saved + j)]
        stuck = _eliminate_front(matrix, width, pivots - (end == size))
        if stuck >= 0:
            return int(plan.order[start + stuck])
        for k in range(pivots):
            for i in range(k + 1, width):
                factor[np.uint64(stored)] = matrix[np.uint64(i * width + k)]
                stored += 1
        for i in range(pivots, width):
            for j in range(width - pivots):
                stack[np.uint64(stacked + j)] = matrix[np.uint64(i * width + pivots + j)]
            stacked += width - pivots
        waiting[depth] = front
        depth += 1
    return _substitute(plan, factor, weights, probabilities)


@subroutine
def _eliminate_front(matrix: Floats, width: int, pivots: int) -> int:
    """Censor the first `pivots` states; return one with no way out, or -1.

    A pivot's diagonal comes to hold its mean holding time, and its column the rates into it times that.
    """
    for block in range(0, pivots, _BLOCK):
        block_end = min(block + _BLOCK, pivots)
        for i in range(block, width):
            row, k, stop = i * width, block, min(i, block_end)
            while k + 4 <= stop:
                _add_four(matrix, width, row, k)
                k += 4
            while k < stop:
                _add_one(matrix, width, row, k)
                k += 1
            if i < block_end:
                leaving = 0.0
                for j in range(i + 1, width):
                    leaving += matrix[np.uint64(row + j)]
                if not leaving > _TINY_PIVOT:
                    return i
                matrix[row + i] = 1 / leaving
    return -1


@subroutine
def _add_one(matrix: Floats, width: int, row: int, k: int) -> None:
    own, pivot = matrix[row + k : row + width], matrix[k * width + k :]
    share = own[0] * pivot[0]
    if share:
        own[0] = share
        for j in range(len(own) - 1):
            own[j + 1] += share * pivot[j + 1]


@subroutine
def _add_four(matrix: Floats, width: int, row: int, k: int) -> None:
    """Four of `_add_one` in one pass over the row."""
    own, corner = matrix[row + k : row + width], k * width + k
    a, b, c, d = (
        matrix[corner:],
        matrix[corner + width :],
        matrix[corner + 2 * width :],
        matrix[corner + 3 * width :],
    )
    of_a = own[0] * a[0]
    of_b = (own[1] + of_a * a[1]) * b[1]
    of_c = (own[2] + of_a * a[2] + of_b * b[2]) * c[2]
    of_d = (own[3] + of_a * a[3] + of_b * b[3] + of_c * c[3]) * d[3]
    if of_a + of_b + of_c + of_d:
        own[0], own[1], own[2], own[3] = of_a, of_b, of_c, of_d
        for j in range(len(own) - 4):
            own[j + 4] += (of_a * a[j + 4] + of_b * b[j + 4]) + (of_c * c[j + 4] + of_d * d[j + 4])


@subroutine
def _substitute(plan: Plan, factor: Floats, weights: Floats, probabilities: Floats) -> int:
    size, fronts, stored = len(weights), plan.fronts, plan.factor_size
    weights[size - 1] = total = 1.0
    for front in range(len(fronts) - 2, -1, -1):
        start, end = fronts[front, START], fronts[front + 1, START]
        low, high = fronts[front, BORDER], fronts[front + 1, BORDER]
        for k in range(min(end, size - 1) - 1, start - 1, -1):
            stored -= end - k - 1 + high - low
            weight = 0.0
            for i in range(end - k - 1):
                weight += weights[np.uint64(k + 1 + i)] * factor[np.uint64(stored + i)]
            for i in range(high - low):
                weight += (
                    weights[np.uint32(plan.borders[np.uint64(low + i)])]
                    * factor[np.uint64(stored + end - k - 1 + i)]
                )
            if not weight < _HUGE_WEIGHT:
                return int(plan.order[k])
            weights[k] = weight
            total += weight
    for at in range(size):
        probabilities[plan.order[at]] = weights[at] / total
    return -1
