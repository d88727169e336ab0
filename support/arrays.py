"""Short names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, for results."""
    view = array.view()
    view.flags.writeable = False
    return view


def sums_by(groups: Ints, weights: Floats, count: int = 0) -> Floats:
    """The total weight in each of at least `count` groups."""
    return np.asarray(np.bincount(groups, weights, count), float)
