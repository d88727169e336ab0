"""Expected values as functions of time, which can be read at any time that an evolution has passed."""

from collections.abc import Callable

import numpy as np

from jockeyq.analytic.markov.space import padded
from jockeyq.analytic.markov.squaring import Squaring
from jockeyq.analytic.markov.uniformisation import poisson_weights
from jockeyq.support.arrays import Floats

Rewards = Callable[[int], Floats]  # [state, column] for the known states from this one on
_TIMES_AT_ONCE = 512


class Curve:
    def __init__(self, rewards: Rewards) -> None:
        self._begins: list[float] = []
        self._pieces: list[Callable[[Floats], Floats]] = []
        self.origin = 0.0
        self.watch(rewards)

    def watch(self, rewards: Rewards, origin: float = 0.0) -> None:
        """Go on with another evolution, whose time 0 is at `origin`."""
        self._rewards, self._table, self.origin = rewards, rewards(0), origin
        self._known = len(self._table)

    def watched(self, low: int, rows: Floats) -> Floats:
        """The expected rewards of rows that begin with the state `low`."""
        high = low + rows.shape[1]
        return rows @ self._rewards_below(high)[low:]

    def _rewards_below(self, high: int) -> Floats:
        if high > self._known:
            more = self._rewards(self._known)
            known = self._known + len(more)
            if known > len(self._table):
                self._table = padded(self._table, 2 * known)
            self._table[self._known : known], self._known = more, known
        return self._table[:high]

    def add_series(self, begin: float, pace: float, series: Floats) -> None:
        self._add(begin, lambda times: poisson_weights(pace * times, len(series)) @ series)

    def add_squaring(self, begin: float, squaring: Squaring, row: Floats) -> None:
        table = self._rewards_below(squaring.size)
        self._add(begin, lambda times: squaring.after(row.repeat(len(times), axis=0), times) @ table)

    def add_constant(self, begin: float, probabilities: Floats) -> None:
        expected = self.watched(0, probabilities[None])
        self._add(begin, lambda times: expected.repeat(len(times), axis=0))

    def _add(self, begin: float, piece: Callable[[Floats], Floats]) -> None:
        self._begins.append(self.origin + begin)
        self._pieces.append(piece)

    @property
    def begins(self) -> Floats:
        """The times at which its pieces begin."""
        return np.array(self._begins)

    def __call__(self, times: Floats) -> Floats:
        """[time, column]."""
        found = np.empty((len(times), self._table.shape[1]))
        places = np.searchsorted(self._begins, times, "right") - 1
        for place in np.unique(places).tolist():
            own = (places == place).nonzero()[0]
            for part in np.array_split(own, 1 + len(own) // _TIMES_AT_ONCE):
                found[part] = self._pieces[place](times[part] - self._begins[place])
        return found


def crossings(above: Callable[[Floats], Floats], levels: Floats, low: float, high: float) -> Floats:
    """For each level, the last time from `low` to `high` at which a function is `above` it, or `low`."""
    lows, highs = np.full(len(levels), low), np.full(len(levels), high)
    grid, rows = np.linspace(0, 1, 9), np.arange(len(levels))
    for _ in range(100):
        times = lows[:, None] + (highs - lows)[:, None] * grid
        over = above(times[:, 1:-1].ravel()).reshape(len(levels), -1) > levels[:, None]
        last = (over * np.arange(1, len(grid) - 1)).max(axis=1)
        lows, highs = times[rows, last], times[rows, last + 1]
        if (highs - lows <= 1e-11 * highs).all():
            break
    return np.asarray(lows)
