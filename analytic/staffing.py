"""The fewest tellers who meet a target."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from jockeyq.analytic.chain.blueprint import require_exact
from jockeyq.analytic.course import listed_tellers, with_tellers
from jockeyq.analytic.day import Day, closing_time, day
from jockeyq.analytic.rosters import RosterSearch, load_at, out_of_reach
from jockeyq.analytic.targets import Target
from jockeyq.model.bank import Bank, require_bank
from jockeyq.model.keys import MAX_TELLERS
from jockeyq.model.schedule import Schedule
from jockeyq.model.timetable import read_periods
from jockeyq.model.waits import share_name
from jockeyq.support import values
from jockeyq.support.display import Block, Table, number
from jockeyq.support.errors import InputError, LimitError, NoSteadyStateError
from jockeyq.support.progress import Progress
from jockeyq.support.results import FrozenMap, Result

if TYPE_CHECKING:
    import polars

MAX_ROSTER_PERIODS = 200


@dataclass(frozen=True, repr=False, eq=False)
class Staffing(Result):
    bank: Bank  # with these tellers
    target: Target
    per_period: bool
    tellers: int  # the most on duty at once
    roster: tuple[int, ...]  # on duty from each of `starts`
    starts: tuple[float, ...]
    teller_time: float | None  # from opening to closing
    proved: bool  # whether nothing smaller can meet the target
    least_time: float | None  # below which no roster can meet it
    measures: Mapping[str, float]  # p_within, Wq and p_block, over the day or in the steady state
    day: Day | None

    def to_frame(self) -> "polars.DataFrame":
        import polars

        return (
            self.day.to_frame()
            if self.day
            else polars.DataFrame([{"tellers": self.tellers, **self.measures}])
        )

    def blocks(self) -> list[Block]:
        if not self.per_period:
            span = "over the day" if self.day else "in the steady state"
            verdict = f"Tellers needed for {self.target} {span}: {self.tellers}. " + (
                "This is proved minimal: every smaller number fails."
                if self.proved
                else "This is not proved minimal: a smaller number may have a steady state."
            )
        else:
            verdict = (
                f"Tellers needed for {self.target} in every period: {', '.join(map(str, self.roster))}. "
                f"That is a teller time of {self.teller_time:g}. "
            ) + (
                "This is proved minimal: no roster with less teller time meets the target."
                if self.proved
                else f"This is not proved minimal. No one period can lose a teller, and no "
                f"roster can do with less than {self.least_time:g}."
            )
        figures = Table(["measure", "value"], [[name, number(x, 7)] for name, x in self.measures.items()])
        return [*self.bank.caveats, verdict, *([self.day.period_table()] if self.day else []), figures]


def staff(
    bank: Bank,
    *,
    within: float | None = None,
    share: float | str | None = None,
    mean_wait: float | None = None,
    loss: float | str | None = None,
    per_period: bool = False,
    every: float | None = None,
    periods: object = None,
    unit: str | None = None,
    max_tellers: int | None = None,
    max_states: int | None = None,
) -> Staffing:
    """The fewest tellers such that a `share` (default 80%) of admitted customers start service `within` a
    time, the `mean_wait` is at most so long, and the `loss` at most that share, as far as these are given.

    With `per_period`, the roster of a day that meets the target in every period with the least teller time.
    It may change wherever the bank's schedules do, and at each multiple of `every`. `periods` and `unit`
    are those of `day`. Where rates are listed teller by teller, the first so many are used.
    """
    require_bank(bank)
    require_exact(bank)
    if periods is not None:
        keys = read_periods(periods, unit)
        bank = bank.replace(**{key: keys[key] for key in keys if key != "on_duty"})
    target = Target.read(within, share, mean_wait, loss)
    if every is not None and not per_period:
        raise InputError("'every' is the length of a roster's periods. Add --per-period (per_period=True).")
    load = max(load_at(bank, period.arrival_rate) for period in bank.periods)
    most = (
        min(math.ceil(2 * load) + 20, MAX_TELLERS)
        if max_tellers is None
        else values.whole("max_tellers", max_tellers, most=MAX_TELLERS)
    )
    most = min(most, bank.tellers) if listed_tellers(bank) else most
    with Progress("Trying tellers") as bar:
        if per_period:
            return _by_period(bank, target, _bounds(bank, every), most, max_states, bar)
        if bank.closes is None and not isinstance(bank.arrival_rate, Schedule):
            return _in_steady_state(bank, target, most, max_states, bar)
        return _all_day(bank, target, most, max_states, bar)


def _in_steady_state(
    bank: Bank, target: Target, most: int, max_states: int | None, bar: Progress
) -> Staffing:
    """Every number is tried, since more tellers need not be better: a fuller bank turns more away."""
    proved = True
    for count in range(1, most + 1):
        bar.advance()
        staffed = with_tellers(bank, count)
        try:
            totals = target.steady_totals(staffed, max_states)
        except NoSteadyStateError:
            proved &= not (
                bank.routing == "random"
                and bank.jockey_from == "nearest"
                and listed_tellers(bank)
                and count > 2
            )
            continue
        if not target.shortfall(totals):
            measures = (
                {}
                if target.within is None
                else {"p_within": totals[share_name(target.within)] / totals["admitted"]}
            )
            measures |= {"Wq": totals["waited"] / totals["admitted"], "p_block": totals["blocked"]}
            return Staffing(
                staffed, target, False, count, (count,), (0.0,), None, proved, None, FrozenMap(measures), None
            )
    raise out_of_reach(target, most)


def _all_day(bank: Bank, target: Target, most: int, max_states: int | None, bar: Progress) -> Staffing:
    closes = closing_time(bank)
    # Short pieces show early that a day with too few tellers is lost.
    cuts = sorted({*(p.start for p in bank.periods if p.start < closes), *(closes * i / 8 for i in range(9))})
    for count in range(1, most + 1):
        bar.advance()
        if not target.day_shortfall(staffed := with_tellers(bank, count), cuts, max_states):
            found, time = day(staffed, within=target.within, max_states=max_states), count * closes
            return Staffing(
                staffed, target, False, count, (count,), (0.0,), time, True, time, _figures(found), found
            )
    raise out_of_reach(target, most)


def _by_period(
    bank: Bank, target: Target, bounds: list[Fraction], most: int, max_states: int | None, bar: Progress
) -> Staffing:
    search = RosterSearch(bank, target, bounds, most, max_states, bar)
    roster, floors, proved = search.run()
    found = day(search.staffed(roster), within=target.within, max_states=max_states)
    return Staffing(
        bank=found.bank,
        target=target,
        per_period=True,
        tellers=max(roster),
        roster=tuple(roster),
        starts=tuple(map(float, bounds[:-1])),
        teller_time=float(search.cost(roster)),
        proved=proved,
        least_time=float(search.cost(roster if proved else floors)),
        measures=_figures(found),
        day=found,
    )


def _bounds(bank: Bank, every: object) -> list[Fraction]:
    closing_time(bank)
    closes = bank.closes
    assert closes
    length = closes if every is None else values.positive("every", every)
    schedules = [x for x in (bank.arrival_rate, bank.on_duty) if isinstance(x, Schedule)]
    starts = {start for schedule in schedules for start in schedule.starts if start < closes}
    starts.update(length * i for i in range(min(math.ceil(closes / length), MAX_ROSTER_PERIODS + 1)))
    if len(starts) > MAX_ROSTER_PERIODS:
        raise LimitError(f"A roster may have at most {MAX_ROSTER_PERIODS} periods. Make them longer.")
    return [*sorted(starts), closes]


def _figures(found: Day) -> Mapping[str, float]:
    return FrozenMap(
        {name: found.measures[name] for name in ("p_within", "Wq", "p_block") if name in found.measures}
    )
