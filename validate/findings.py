"""What examining data turns up, before it is weighed into a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Check:
    """One test. `p_value` is valid by itself, and 0 for what the model makes impossible."""

    name: str  # such as "L" or "jockey at a gap of 2"
    key: str  # the model key whose rule it tests, or "measure", "estimator", "seeds" or "log"
    p_value: float
    message: str  # one plain sentence: what the data shows, and what the model says
    observed: float = math.nan
    low: float = math.nan  # a 95% interval around `observed`
    high: float = math.nan
    expected: float = math.nan
    standard_error: float = math.nan  # of `observed`, if the model is right
    rows: tuple[int, ...] = ()  # of the file, where it cites some
    weight: float = 1.0  # its share of the false-alarm rate, relative to others; 0 if it cannot raise one
    pins: bool = False  # one of the rules that, if all are known to within the tolerance, let a log pass
    slack: float = 0.0  # the error allowed for, such as rounding, that more data would not shrink
    # A false-alarm level → the least deviation from `expected` that it rejects, where not a normal curve's.
    reach: Callable[[float], float] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Suspect:
    key: str
    message: str


@dataclass
class Findings:
    checks: list[Check] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)  # likeliest first; shown only on a fail
    unchecked: list[str] = field(default_factory=list)  # what this data cannot show, and why
    notes: list[str] = field(default_factory=list)  # how the data was understood
    doubts: list[str] = field(default_factory=list)  # each is a reason why the data cannot pass

    def extend(self, other: "Findings") -> None:
        self.checks += other.checks
        self.suspects += other.suspects
        self.unchecked += other.unchecked
        self.notes += other.notes
        self.doubts += other.doubts


def levels(checks: list[Check], alpha: float) -> list[float]:
    """Weighted Bonferroni: correct data has any rejection with a chance of at most `alpha`."""
    total = sum(check.weight for check in checks) or 1.0
    return [alpha * check.weight / total for check in checks]


def rejections(checks: list[Check], alpha: float) -> list[bool]:
    return [check.p_value <= level for check, level in zip(checks, levels(checks, alpha), strict=True)]
