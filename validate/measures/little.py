"""Little's law within each run, which shows a slip in timing customers far sooner than their mean does."""

from collections.abc import Iterator, Mapping

import numpy as np

from jockeyq.support.arrays import Floats
from jockeyq.support.display import number
from jockeyq.validate.findings import Check
from jockeyq.validate.measures.ratios import sampled_law
from jockeyq.validate.measures.reference import Reference
from jockeyq.validate.measures.runs import Runs

_LEAST_CUSTOMERS = 100  # in a run; with fewer, its two ends blur the law
_SMALL_LIBERTIES = 0.003  # such as averaging up to the last event, not the horizon


def little_checks(runs: Runs, reference: Reference) -> Iterator[Check]:
    """The flow times the mean time, less the mean number, against the same in the reference runs."""
    if reference.columns["admitted"].mean() < _LEAST_CUSTOMERS:
        return
    rate = float(reference.columns["admitted"].mean()) / reference.length
    source = next((name for name in ("admitted", "throughput") if name in runs.values), None)

    def flows(columns: Mapping[str, Floats], length: float) -> Floats | float:
        return columns[source] / (length if source == "admitted" else 1) if source else rate

    for time, count in (("W", "L"), ("Wq", "Lq")):
        if time not in runs.values or count not in runs.values:
            continue
        implied = runs.values[time] * flows(runs.values, float(runs.lengths[0]))
        present = np.isfinite(implied + runs.values[count])
        size = float(runs.values[count][present].mean()) if present.any() else 0.0
        if size <= 0:
            continue
        gaps = (implied - runs.values[count])[present]
        samples = [
            np.nan_to_num(values * flows(reference.columns, reference.length) - reference.columns[count])
            for values in reference.ways(time).values()
        ]
        laws = [sampled_law(gaps, sample, reference.shortening) for sample in samples]
        steps, mean_time = runs.rounding, float(runs.values[time][present].mean())
        rounding = steps[count] + steps[time] * rate + mean_time * steps.get(source or "", 0.0)
        slack = max(abs(law.mean) for law in laws) + rounding + _SMALL_LIBERTIES * size
        observed = float(gaps.mean())
        p_value = max(law.allowing(slack).p_value(observed) for law in laws)
        flow = source or "the model's rate of admissions"
        message = (
            f"{time} times {flow}{' per unit time' * (source == 'admitted')} is "
            f"{number(size + observed, 4)}, and {count} is {number(size, 4)}; by Little's law they agree, "
            "but for the ends of a run."
        )
        yield Check(f"Little's law for {time}", "estimator", p_value, message)
