"""The course of a small chain by repeated squaring, whose cost grows only with the logarithm of time."""

import math

import numpy as np

from jockeyq.analytic.markov.space import Space
from jockeyq.analytic.markov.uniformisation import chances_beyond, poisson_weights, steps_for
from jockeyq.support.arrays import Floats
from jockeyq.support.kernels import interruptibly

MAX_SIZE = 2500
_RADIX_BITS = 4  # only every fourth square is kept
_RADIX, _TERMS = 1 << _RADIX_BITS, steps_for(1.0)
_PRODUCTS_PER_MOVE = 12  # that a matrix product does in the time that a step spends on one move


def squaring_work(size: int, steps: float, vectors: int) -> float:
    """In the units of `Stepper.work`."""
    squares = math.log2(steps + 2)
    return 1e6 + size**2 * squares * (size / _PRODUCTS_PER_MOVE + 2 * vectors) + vectors * squares * 2e4


class Squaring:
    """The states known so far, of which those on the edge keep what reaches them.

    Nothing is subtracted after the first matrix, so rare moves keep their digits.
    """

    def __init__(self, space: Space) -> None:
        from scipy.sparse import coo_array, diags_array

        self.size, self.move_count, self._pace = space.size, space.move_count, space.fastest() or 1.0
        sources, targets, rates = space.triples()
        moving = coo_array((rates / self._pace, (sources, targets)), shape=(self.size,) * 2).tocsr()
        self._step = (moving + diags_array(np.maximum(1 - moving.sum(axis=1), 0))).tocsr()
        self._powers = [_stochastic(self._briefly(np.eye(self.size), np.ones(self.size))[0])]

    def advance(self, rows: Floats, durations: Floats) -> tuple[Floats, Floats]:
        """Each row after its own duration, and its integral until then."""
        steps = durations * self._pace
        wholes = [int(count) for count in steps.tolist()]
        # `unit` is the integral over one digit's worth of steps.
        unit = self._briefly(rows, np.ones(len(rows)))[1]
        rows, integral = self._briefly(rows, steps % 1)
        for place in range(-(-max(wholes).bit_length() // _RADIX_BITS)):
            power = self._power(place)
            digits = np.array([whole >> _RADIX_BITS * place & _RADIX - 1 for whole in wholes])
            first = unit
            for turn in range(_RADIX - 1):
                due = digits > turn
                rows[due], integral[due] = rows[due] @ power, first[due] + integral[due] @ power
                unit = first + unit @ power
        return rows, integral / self._pace

    def _briefly(self, rows: Floats, steps: Floats) -> tuple[Floats, Floats]:
        weights = poisson_weights(steps, _TERMS)
        after, integral = np.zeros((2, *rows.shape))
        for weight, time in zip(weights.T, chances_beyond(weights).T, strict=True):
            after += weight[:, None] * rows
            integral += time[:, None] * rows
            rows = rows @ self._step
        return after, integral

    def _power(self, place: int) -> Floats:
        powers = self._powers
        while len(powers) <= place:
            power = powers[-1]
            # Entry by entry: one that stands for a rare move is still doubling, however small it is.
            if len(powers) < 2 or not np.allclose(power, powers[-2], rtol=1e-14, atol=0):
                for _ in range(_RADIX_BITS):
                    big = self.size > MAX_SIZE // 2
                    power = _stochastic(interruptibly(np.matmul, power, power) if big else power @ power)
            powers.append(power)
        return powers[place]


def _stochastic(matrix: Floats) -> Floats:
    matrix[matrix < 1e-150] = 0  # whose squares would be slow subnormal numbers
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True))
