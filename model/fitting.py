"""Phase-type stand-ins that match a distribution's first two moments."""

import math
from fractions import Fraction

from jockeyq.model.distributions import Distribution, Erlang, Hyperexponential, PhaseType

MAX_FITTED_PHASES = 20


def fit_phases(distribution: Distribution) -> Distribution:
    """A balanced hyperexponential above the exponential's variance, a mix of two Erlangs below it.

    No phase-type time with k phases has a squared coefficient of variation below 1/k, so a steadier
    time gets the Erlang with `MAX_FITTED_PHASES` phases, which matches only its mean.
    """
    mean, variance = distribution.moments()
    variation = variance / mean**2
    if variation > 1:
        # (1 - sqrt(r)) / 2 with r = (v - 1) / (v + 1), written so that a large v cancels nothing.
        rare = _short(1 / ((variation + 1) * (1 + math.sqrt((variation - 1) / (variation + 1)))))
        return Hyperexponential((1 - rare, rare), (_short(mean / (2 - 2 * rare)), _short(mean / (2 * rare))))
    phases = math.ceil(1 / max(variation, Fraction(1, MAX_FITTED_PHASES)))
    if phases * variation <= 1:
        return Erlang(phases, _short(mean))
    root = math.sqrt(phases * (1 + variation) - phases**2 * variation)
    skip = _short(float(phases * variation - root) / float(1 + variation))
    rate = _short((phases - skip) / mean)
    generator = Erlang(phases, phases / rate).as_phases().generator
    return PhaseType((1 - skip, skip) + (Fraction(0),) * (phases - 2), generator)


def _short(value: float | Fraction) -> Fraction:
    return Fraction(f"{float(value):.12g}")
