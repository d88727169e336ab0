"""Targets for service, and whether a bank meets them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jockeyq.analytic.cohorts import Follower, intervals, summed
from jockeyq.analytic.course import Course
from jockeyq.analytic.day import until_empty
from jockeyq.analytic.solution import solve
from jockeyq.model.bank import Bank
from jockeyq.model.waits import share_name
from jockeyq.support import values
from jockeyq.support.errors import InputError

_TOLERANCE = 1e-8
_TIE = 1e-7  # a figure this near its target, relatively, meets it


@dataclass(frozen=True)
class Target:
    within: float | None
    share: float  # of admitted customers, whose service must start `within` that time
    mean_wait: float | None  # at most
    loss: float | None  # the share of arrivals, at most

    @classmethod
    def read(cls, within: object, share: object, mean_wait: object, loss: object) -> "Target":
        if within is None and (share is not None or (mean_wait is None and loss is None)):
            raise InputError(
                "Give a target: --within 5 with --share 80%, or --mean-wait, or --loss. In Python these are "
                "`within`, `share`, `mean_wait` and `loss`."
            )
        return cls(
            None if within is None else float(values.non_negative("within", within)),
            values.share("share", 0.8 if share is None else share),
            None if mean_wait is None else float(values.positive("mean_wait", mean_wait)),
            None if loss is None else values.share("loss", loss),
        )

    @property
    def _times(self) -> list[float]:
        return [] if self.within is None else [self.within]

    def __str__(self) -> str:
        parts = [] if self.within is None else [f"{100 * self.share:g}% served within {self.within:g}"]
        parts += [] if self.mean_wait is None else [f"a mean wait of at most {self.mean_wait:g}"]
        return " and ".join(parts + ([] if self.loss is None else [f"at most {100 * self.loss:g}% lost"]))

    def excesses(self, totals: Mapping[str, float], customers: float | None = None) -> list[float]:
        """Each figure over what it may be. `customers` replaces the numbers who came and were admitted."""
        admitted, offered = (customers or totals[name] or math.inf for name in ("admitted", "offered"))
        found = [] if self.loss is None else [totals["blocked"] / offered / self.loss]
        if self.within is not None:
            found.append((totals["admitted"] - totals[share_name(self.within)]) / admitted / (1 - self.share))
        if self.mean_wait is not None and "waited" in totals:
            found.append(totals["waited"] / admitted / self.mean_wait)
        return found

    def shortfall(self, totals: Mapping[str, float], customers: float | None = None) -> float:
        """0 if the target is met."""
        return max(max(self.excesses(totals, customers), default=0.0) - 1 - _TIE, 0.0)

    def steady_totals(self, bank: Bank, max_states: int | None) -> dict[str, float]:
        """For each customer who comes."""
        if self.within is None or not bank.arrival_rate:
            course, measures = None, solve(bank, max_states=max_states).measures
        else:
            course = Course(bank, "stationary", tolerance=_TOLERANCE / 100, max_states=max_states)
            assert course.solution
            measures = course.solution.measures
        lost, waited = (0.0 if math.isnan(measures[name]) else measures[name] for name in ("p_block", "Wq"))
        totals = {"offered": 1.0, "blocked": lost, "admitted": 1 - lost, "waited": waited * (1 - lost)}
        if self.within is not None:
            share = 1.0
            if course and course.solution:
                started = Follower(course).newcomers(0, np.zeros(1), course.opening, self.within).started
                share = min(float(started[0]) / course.solution.steady.totals["admitted"], 1.0)
            totals[share_name(self.within)] = share * (1 - lost)
        return totals

    def period_totals(
        self, bank: Bank, cuts: Sequence[float], max_states: int | None, open_ended: bool = False
    ) -> Iterator[dict[str, float]]:
        """If `open_ended`, they are no worse than with any tellers after the last of `cuts`."""
        course = Course(bank, tolerance=_TOLERANCE, max_states=max_states)
        known = cuts[-1] - (self.within or 0.0) if open_ended else math.inf
        for totals, _ in intervals(
            course, cuts, self._times, self.mean_wait is not None and not open_ended, known, hasty=True
        ):
            yield totals

    def day_shortfall(self, bank: Bank, cuts: Sequence[float], max_states: int | None) -> float:
        """For a bank whose tellers stay all day. Infinite if the day is lost before it ends."""
        sources = bank.population if bank.population < math.inf else 1
        most = sum(p.arrival_rate * sources * (p.end - p.start) for p in bank.periods if p.arrival_rate)
        course = Course(bank, tolerance=_TOLERANCE, max_states=max_states)
        parts = []
        for totals, leg in intervals(course, cuts, self._times, to_the_end=False, hasty=True):
            late = until_empty(course, leg)["Lq"] if leg.ends == cuts[-1] and self.mean_wait else 0.0
            parts.append(totals | {"waited": totals["Lq"] + late})
            if not bank.arrival_time and self.shortfall(summed(parts), float(most)):
                return math.inf
        return self.shortfall(summed(parts))
