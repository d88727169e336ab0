"""The steady state with Storm at its best on these banks: BiCGSTAB, and one stationary vector."""

from functools import cache

import numpy as np
import stormpy
from peers.model import params
from peers.prism_model import prism
from peers.storm_util import environment, parse


@cache
def _environment():
    chosen = environment("bicg")
    algorithm = stormpy.environments.SteadyStateDistributionAlgorithm.EQUATION_SYSTEM
    chosen.modelchecker().steady_state_distribution_algorithm = algorithm
    return chosen


def solve(workload):
    """L and p_block."""
    chosen = _environment()
    model = stormpy.build_model(parse(prism(**params(workload, str))))
    result = stormpy.analysis.compute_steady_state_distribution(model, environment=chosen)
    pi, level = np.array(result.get_finite_value_vector()), np.array(model.reward_models["L"].state_rewards)
    return pi @ level, pi[level == level.max()].sum()
