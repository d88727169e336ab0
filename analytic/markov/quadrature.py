"""Integrals of smooth functions that are cheaper to evaluate at many points at once."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from jockeyq.support.arrays import Floats
from jockeyq.support.errors import AccuracyError

_MOST_PANELS = 2000
_NOISE = 1e-11  # relative, in the function's values


@cache
def _rule(count: int) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes from 0 to 1, and the matrix from values there to Legendre coefficients."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    basis = np.polynomial.legendre.legvander(nodes, count - 1) * (np.arange(count) + 0.5)
    return (nodes + 1) / 2, (basis * weights[:, None]).T


def integrate(
    function: Callable[[Floats], Floats], cuts: Sequence[float], tolerance: float | Floats, count: int = 12
) -> tuple[Floats, Floats]:
    """The integral over `cuts` of each column of `function(rising points)`, and its estimated error.

    A panel is halved until its error is within `tolerance`. A rule of `count` points is exact to twice the
    degree that it can see, so the error is judged from how fast those coefficients fall.
    """
    nodes, analysis = _rule(count)
    lows, widths = np.array(cuts[:-1], float), np.diff(cuts)
    totals, errors, panels = [], [], 0
    while len(lows):
        if (panels := panels + len(lows)) > _MOST_PANELS:
            raise AccuracyError("An integral over time does not settle. Bring the rates closer together.")
        found = function((lows[:, None] + widths[:, None] * nodes).ravel())
        coefficients = analysis @ found.reshape(len(lows), count, -1) * widths[:, None, None]
        last, earlier = (np.abs(coefficients[:, at : at + 2]).sum(axis=1) for at in (count - 2, count - 4))
        error = last * (last / np.maximum(np.maximum(earlier, last), 1e-300)) ** (count / 3)
        good = (error <= tolerance + _NOISE * np.abs(coefficients[:, 0])).all(axis=1)
        totals.append(coefficients[good, 0])
        errors.append(error[good])
        widths = np.repeat(widths[~good] / 2, 2)
        lows = np.repeat(lows[~good], 2) + widths * (np.arange(len(widths)) % 2)
    return np.concatenate(totals).sum(axis=0), np.concatenate(errors).sum(axis=0)
