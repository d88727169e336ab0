import numpy as np
import pytest
from banks import REFERENCE, banks
from hypothesis import assume, given, settings

from jockeyq import Bank, JockeyqError, solve
from jockeyq.report.views import FAINTEST, queue_pairs, state_graph


@settings(max_examples=40)
@given(banks(tellers=(2, 4), capacity=(1, 4), phases=False))
def test_pairs_from_a_lumped_chain_equal_those_of_the_labelled_states(bank):
    assume(not bank.shared)
    solution = solve(bank)
    expected = np.zeros((5, 5))
    np.add.at(expected, tuple(solution.state_table[:, :2].T), solution.vector)
    pairs = queue_pairs(solution)
    window = slice(pairs.corner, pairs.corner + len(pairs.chances))
    assert pairs.chances == pytest.approx(expected[window, window], abs=1e-10)
    expected[window, window] = 0
    assert expected.max() < FAINTEST


def test_random_routing_has_product_form():
    bank = Bank(capacity="inf", arrival_rate=0.8, service_rate=[1, 2], routing="random")
    chances = queue_pairs(solve(bank)).chances
    lengths = np.arange(len(chances))
    assert chances == pytest.approx(np.outer(0.6 * 0.4**lengths, 0.8 * 0.2**lengths), abs=1e-9)


def test_a_long_distribution_is_binned_without_losing_probability():
    pairs = queue_pairs(solve(Bank(capacity=1000, arrival_rate=2, service_rate=1, jockey=1)))
    assert (pairs.cell, pairs.chances.shape) == (3, (167, 167))
    assert pairs.chances.sum() == pytest.approx(1)


def test_the_graph_of_one_teller_is_a_birth_and_death_chain():
    graph = state_graph(solve(Bank(tellers=1, capacity=2, arrival_rate=1, service_rate=2)))
    assert graph.states.tolist() == [[0, 0], [1, 1], [2, 1]]
    assert graph.rates.tolist() == [[0, 1, 0], [2, 0, 1], [0, 2, 0]]


def test_a_graph_too_large_to_read_is_refused():
    with pytest.raises(JockeyqError, match="can show 30 states"):
        state_graph(solve(REFERENCE))
