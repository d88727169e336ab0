"""The steady state with SciPy at its best: one state pinned, and sparse LU without pivoting."""

import numpy as np
import scipy.sparse as sp
from peers.model import explore, params
from scipy.sparse.linalg import splu


def _transposed_generator(parameters):
    level, rows, cols, rates = explore(parameters)
    moves = sp.csc_array((rates, (cols, rows)), shape=(len(level),) * 2)
    return np.asarray(level), (moves - sp.diags_array(moves.sum(axis=0))).tocsc()


def _measures(level, reduced, first_column):
    lu = splu(reduced, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    pi = np.concatenate([[1], lu.solve(-first_column)])
    pi /= pi.sum()
    return pi @ level, pi[level == level.max()].sum()


def _pinned(matrix):
    return matrix[1:, 1:], matrix[1:, [0]].toarray().ravel()


def solve(workload):
    """L and p_block."""
    level, matrix = _transposed_generator(params(workload))
    return _measures(level, *_pinned(matrix))


def sweep(workload, arrival_rates):
    """The generator is linear in the arrival rate, so two sets of entries serve every point."""
    level, at_one = _transposed_generator({**params(workload), "lam": 1.0})
    _, at_two = _transposed_generator({**params(workload), "lam": 2.0})
    (reduced, column), (reduced_two, column_two) = _pinned(at_one), _pinned(at_two)
    entries, results = reduced.data.copy(), []
    for rate in arrival_rates:
        reduced.data = entries + (rate - 1) * (reduced_two.data - entries)
        results.append(_measures(level, reduced, column + (rate - 1) * (column_two - column)))
    return results
