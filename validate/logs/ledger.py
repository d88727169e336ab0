"""Totals by label, added up over the pieces of a log."""

from typing import Any, NamedTuple

import numpy as np

from jockeyq.support.arrays import Flags, Floats, Ints, sums_by
from jockeyq.validate.logs.outcomes import Outcomes


class Evidence(NamedTuple):
    """What one piece of a log shows of each move."""

    moves: Outcomes
    counts: Floats  # [epoch, move]; an outcome's count stands at its first move
    expected: Floats  # [epoch, move]
    beyond: Floats  # [move]: expected in the time that may follow a run's last row
    sequence: Ints  # the piece's earliest outcomes, each as its first move


class Ledger:
    def __init__(self) -> None:
        self._totals: dict[Any, Floats] = {}

    def add(self, name: Any, where: Flags, labels: Ints | int, *columns: Floats) -> None:
        """Add the items `where` of each column to the totals of their labels."""
        chosen = np.flatnonzero(where)
        labels = np.full(len(chosen), labels) if isinstance(labels, int) else labels[chosen]
        earlier = self._totals.get(name, np.zeros((0, len(columns))))
        totals = np.stack([sums_by(labels, column[chosen], len(earlier)) for column in columns], axis=1)
        totals[: len(earlier)] += earlier
        self._totals[name] = totals

    def get(self, name: Any, labels: int = 1) -> Floats:
        """[label, column], with at least so many labels. Every name has three columns."""
        totals = self._totals.get(name, np.zeros((0, 3)))
        return np.concatenate([totals, np.zeros((max(0, labels - len(totals)), 3))])
