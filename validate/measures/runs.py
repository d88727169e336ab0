"""The measures of some runs, whichever kind of data they come from."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from jockeyq.model.measures import meaning
from jockeyq.support.arrays import Floats, Ints

LOG, TABLE, SIMULATION = "log", "table", "simulation"
HEADLINE = ("L", "W", "throughput")
COUNTS = ("offered", "admitted")
OF_A_DAY = ("served", "overtime")


@dataclass(frozen=True, eq=False)
class Runs:
    """`values` has one number for each run, which covers `begins` to `ends`; NaN where there is none.

    Without `starts`, each run was in the options' start at time 0, and all `begins` are equal. With them,
    row r is the state at `begins[r]`. `origin` says what `W` and `Wq` are: from a `LOG`, left out and taken
    as area per admission; from a `TABLE`, anyone's own ratios; from a `SIMULATION`, over followed customers.
    """

    values: Mapping[str, Floats]
    begins: Floats
    ends: Floats
    starts: Ints | None = None
    fixed_ends: bool = True  # not chosen by what happened, as the time of a last event is
    origin: str = LOG
    rounding: Mapping[str, float] = field(default_factory=dict)  # the step to which a column was rounded
    step: float = 0.0  # of the method `step`

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def lengths(self) -> Floats:
        return np.asarray(self.ends - self.begins, float)


def share_limit(name: str) -> float | None:
    """The wait in the name of a column such as `p_within_5`; None for other columns."""
    found = re.fullmatch(r"p_within[\W_]*?(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\W*", name.replace(",", "."))
    return float(found[1]) if found else None


def is_flow(name: str) -> bool:
    return name.startswith(("throughput", "jockey_flow"))


def described(name: str) -> str:
    """A column's name with its meaning, for a message."""
    if (limit := share_limit(name)) is not None:
        return f"{name} (share who wait at most {limit:g})"
    return f"{name} (customers {name} in a run)" if name in COUNTS else f"{name} ({meaning(name)})"


def rounding_steps(columns: Mapping[str, Floats], length: float) -> dict[str, float]:
    """The mean step to which each column may have been rounded, be it to decimals or to digits."""
    steps = {name: _rounding_step(values[np.isfinite(values)]) for name, values in columns.items()}
    # A column of zeros or ones shows no decimals, so it is taken to have as few as any other.
    usual = min(max((step for step in steps.values() if step < 1), default=1.0), 0.01)
    for name, values in columns.items():
        values = values[np.isfinite(values)]
        counts = values * length
        if name in (*COUNTS, "served"):
            steps[name] = 0.0
        elif np.isin(values, (0, 1)).all():
            steps[name] = usual
        elif is_flow(name) and steps[name] * length < 1.001 and np.abs(counts - counts.round()).max() < 1e-6:
            steps[name] = 0.0
    return steps


def _rounding_step(values: Floats) -> float:
    values = np.abs(values[values != 0][:5000])
    if not len(values):
        return 1.0
    exponents = np.floor(np.log10(values) + 1e-12)
    mantissas = values / 10.0 ** np.maximum(exponents, -300)
    digits = np.full(len(values), 13)
    for count in range(12, 0, -1):
        scaled = mantissas * 10.0 ** (count - 1)
        digits[np.abs(scaled - scaled.round()) < 2e-15 * scaled] = count
    if (values == values.astype(np.float32)).all():
        digits = np.minimum(digits, 7)
    by_decimals = min(float((10.0 ** (exponents - digits + 1)).min()), 1.0)
    return math.fsum(np.maximum(by_decimals, 10.0 ** (exponents - digits.max() + 1))) / len(values)
