"""All that a report says, as results: enough to write it again in any format with no recomputing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from jockeyq.analytic.day import Day
from jockeyq.analytic.solution import Solution
from jockeyq.model.bank import Bank
from jockeyq.model.waits import share_name
from jockeyq.report.sweep import Sweep
from jockeyq.sim.estimates import Estimate
from jockeyq.sim.simulation import Simulation
from jockeyq.support.display import Block
from jockeyq.support.results import Result, plain
from jockeyq.validate.verdict import Validation

if TYPE_CHECKING:
    import polars

Kind = TypeVar("Kind")


def model_file(place: int, count: int) -> str:
    """What a report calls the file of one of its models."""
    return f"model-{place + 1}.toml" if count > 1 else "model.toml"


class Measured(NamedTuple):
    """NaN for what is not known."""

    exact: float
    simulated: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Subject:
    """One model, and what is known about it."""

    name: str
    bank: Bank | None  # None for a chain of the user's own
    results: tuple[object, ...]
    omitted: Mapping[str, str]  # the reason for each part that could not be computed

    def every(self, kind: type[Kind]) -> list[Kind]:
        return [result for result in self.results if isinstance(result, kind)]

    def first(self, kind: type[Kind]) -> Kind | None:
        return next(iter(self.every(kind)), None)

    @property
    def seeds(self) -> list[int]:
        seeds = [getattr(result, "seed", None) for result in self.results]
        seeds += [sweep.settings.get("seed") for sweep in self.every(Sweep)]
        return sorted({seed for seed in seeds if seed is not None})

    @property
    def solved(self) -> Solution | Day | None:
        return self.first(Solution) or self.first(Day)

    @property
    def runs(self) -> Simulation | None:
        """The simulation that goes beside the exact measures. Beside a day's, it must cover just that day."""
        day = self.first(Day)
        found = (x for x in self.every(Simulation) if not day or (x.day and x.horizon == day.periods[-1].end))
        return next(found, None)

    @property
    def measures(self) -> dict[str, Measured]:
        solved, runs = self.solved, self.runs
        estimates = {**runs.measures, **runs.day, **runs.shares} if runs else {}
        exact = dict(solved.measures) if solved else {}
        if isinstance(solved, Day) and solved.within is not None and "p_within" in exact:
            exact = {
                share_name(solved.within) if name == "p_within" else name: x for name, x in exact.items()
            }
        unknown = Estimate(math.nan, math.nan, math.nan)
        return {
            name: Measured(exact.get(name, math.nan), found.mean, found.low, found.high)
            for name in {**exact, **estimates}
            for found in [estimates.get(name, unknown)]
        }


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """The results behind a report, which `write_report` and `save` both take."""

    title: str
    subjects: tuple[Subject, ...]
    command: str  # that computes it again; empty if it was made from results
    versions: Mapping[str, str]  # of the software that computed it

    def label(self, subject: Subject, text: str) -> str:
        """`text`, saying which model it is about if there are several."""
        return f"{subject.name}: {text}" if len(self.subjects) > 1 else text

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.title]
        for subject in self.subjects:
            lines = [validation.summary for validation in subject.every(Validation)]
            lines += [f"Left out: {part}. {reason}" for part, reason in subject.omitted.items()]
            blocks += [self.label(subject, line) for line in lines]
        return blocks

    def to_dict(self) -> dict[str, Any]:
        models = [
            {
                "name": subject.name,
                "bank": subject.bank,
                "measures": {name: found._asdict() for name, found in subject.measures.items()},
                "verdict": next((validation.verdict for validation in subject.every(Validation)), None),
                "seeds": subject.seeds,
                "omitted": subject.omitted,
            }
            for subject in self.subjects
        ]
        return {
            "title": self.title,
            "command": self.command,
            "versions": dict(self.versions),
            "models": plain(models),
        }

    def to_frame(self) -> "polars.DataFrame":
        """A row for each model and measure: the exact value, and the simulated one with its interval."""
        import polars

        numbers = dict.fromkeys(Measured._fields, polars.Float64)
        rows = [
            (subject.name, name, *found)
            for subject in self.subjects
            for name, found in subject.measures.items()
        ]
        schema = {"model": polars.String, "measure": polars.String, **numbers}
        return polars.DataFrame(rows, schema, orient="row").fill_nan(None)
