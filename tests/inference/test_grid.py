from itertools import product

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse

from skmanifold.inference.grid import smoother
from skmanifold.inference.grid.lag import lagged_marginals
from skmanifold.inference.grid.paths import sample_paths
from skmanifold.inference.grid.smoother import LogLikelihood, marginals
from skmanifold.inference.grid.transition import Moves
from skmanifold.priors import Markov

JUMP = 1e-3


def problem(steps, n_nodes, strength, dtype=torch.float64, stickiness=0.0):
    """A random chain, its dense transitions and likelihood, and the smoother's inputs."""
    rng = np.random.default_rng(0)
    matrix = rng.dirichlet(np.full(n_nodes, 0.3), n_nodes) * (1 - stickiness) + stickiness * np.eye(
        n_nodes
    )
    initial = rng.dirichlet(np.full(n_nodes, 5))
    transitions = [
        np.tile(initial, (n_nodes, 1))
        if np.isinf(step)
        else (1 - JUMP) * np.linalg.matrix_power(matrix, int(step)) + JUMP * initial
        for step in steps
    ]
    log = torch.tensor(strength * rng.standard_normal((len(steps), n_nodes)), dtype=dtype)
    evidence = LogLikelihood(torch.eye(n_nodes, dtype=dtype), log.__getitem__)
    moves = Moves(Markov(None, initial, sparse.csr_array(matrix), jump=JUMP), log)
    return transitions, 2 ** log.double().numpy(), (evidence, np.array(steps), moves)


def run(inputs, given):
    segments = list(marginals(*inputs, given))
    return torch.cat([s.posterior for s in segments], 1).T, sum(s.log_evidence for s in segments)


def enumerate_paths(transitions, likelihood):
    paths = np.array(list(product(range(likelihood.shape[1]), repeat=len(likelihood))))
    weights = np.ones(len(paths))
    for t, transition in enumerate(transitions):
        weights *= transition[paths[:, t - 1], paths[:, t]] * likelihood[t, paths[:, t]]
    return paths, weights


def test_marginals_and_evidence_equal_the_sum_over_all_paths():
    transitions, likelihood, inputs = problem([np.inf, 1, 1, 3, 1, np.inf, 1, 2, 1], 3, 2.0)
    paths, weights = enumerate_paths(transitions, likelihood)
    posterior, log_evidence = run(inputs, "all")
    assert_allclose(posterior, [np.bincount(row, weights) / weights.sum() for row in paths.T])
    assert_allclose(log_evidence, np.log(weights.sum()))


def test_sampled_paths_have_their_exact_probabilities():
    transitions, likelihood, inputs = problem([np.inf, 1, 2, 1], 3, 1.0)
    weights = enumerate_paths(transitions, likelihood)[1]
    drawn = sample_paths(*inputs, 40_000, np.random.default_rng(0))
    frequencies = np.bincount(np.ravel_multi_index(drawn, [3] * 4), minlength=81) / 40_000
    assert_allclose(frequencies, weights / weights.sum(), atol=0.006)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-7), (torch.float32, 3e-4)])
@pytest.mark.parametrize("stickiness", [0, 0.98])
@pytest.mark.parametrize("cells", [10**6, 9000])
def test_chunks_and_segments_equal_one_sequential_pass(
    monkeypatch, dtype, tolerance, stickiness, cells
):
    monkeypatch.setitem(smoother.SEGMENT_CELLS, "cpu", cells)
    steps = np.random.default_rng(1).choice([1, 2, np.inf], 2501, p=[0.97, 0.025, 0.005])
    steps[0] = np.inf
    transitions, likelihood, inputs = problem(steps, 6, 0.4, dtype, stickiness)
    forward, backward = np.empty_like(likelihood), np.ones_like(likelihood)
    for t in range(len(steps)):
        joint = (forward[t - 1] if t else np.eye(6)[0]) @ transitions[t] * likelihood[t]
        forward[t] = joint / joint.sum()
    for t in reversed(range(1, len(steps))):
        message = transitions[t] @ (likelihood[t] * backward[t])
        backward[t - 1] = message / message.sum()
    smoothed = forward * backward / (forward * backward).sum(axis=1, keepdims=True)
    assert_allclose(run(inputs, "past")[0], forward, atol=tolerance)
    assert_allclose(run(inputs, "all")[0], smoothed, atol=tolerance)


@pytest.mark.parametrize("lag", [0, 1, 3])
@pytest.mark.parametrize("cells", [10**6, 12])
def test_a_lag_equals_the_sum_over_all_paths_of_the_rows_within_it(monkeypatch, lag, cells):
    monkeypatch.setitem(smoother.SEGMENT_CELLS, "cpu", cells)
    transitions, likelihood, inputs = problem([np.inf, 1, 1, 3, 1, np.inf, 1, 2, 1], 3, 2.0)
    found = torch.cat([s.posterior for s in lagged_marginals(*inputs, lag)], 1).T
    for t, row in enumerate(found):
        paths, weights = enumerate_paths(transitions[: t + lag + 1], likelihood[: t + lag + 1])
        assert_allclose(row, np.bincount(paths[:, t], weights) / weights.sum())
