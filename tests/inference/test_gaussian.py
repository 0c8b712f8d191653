"""With a quadratic likelihood in flat space, the smoother and the filter must be exact."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from skmanifold.inference.gaussian.kalman import Filter, Rows
from skmanifold.inference.gaussian.path import PathSolver
from skmanifold.inference.gaussian.refine import Refinement, refine
from skmanifold.manifolds import Euclidean
from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Walk

STEPS = np.array([np.inf, 1, 1, 1, 1, 3, 1, 1, 1, np.inf, 1, 1, 1])
SENSORS = np.array([[3.0, 1.0], [-1.0, 2.0], [0.5, 0.5]])
OBSERVED = np.random.default_rng(0).standard_normal((len(STEPS), 3))
MOMENTUM = (np.array([[0.7, 0.5]]), np.array([[0.9, 0.4], [-0.3, 0.2]]))
NOISE = (np.array([0.05, 0.1]), np.array([0.03, 0.08]))


def make_walk(order):
    grid = Grid.cover(Euclidean(), np.array([[-9.0, -9.0], [9.0, 9.0]]), 100)
    return Walk(grid, np.full(100, 0.01), np.array([0.1, 0.2]), MOMENTUM[:order], NOISE[:order])


def read(rows, points):
    means = points @ SENSORS.T
    slopes = means[:, 1:3] - means[:, 3:]
    return -((means - OBSERVED[rows, None]) ** 2).sum(axis=2) / 2, slopes @ slopes.mT


def dense(order, n):
    """The joint Gaussian of the first n rows, written out term by term."""
    precision, depth = np.kron(np.eye(n), SENSORS.T @ SENSORS), 0
    for t in range(n):
        used = min(depth, order) if STEPS[t] == 1 else 0
        for axis in range(2):
            unit = np.eye(2 * n)[axis::2]
            row, variance = unit[t], (1.08 * 18) ** 2 / 12
            if np.isfinite(STEPS[t]):
                row, variance = unit[t] - unit[t - 1], STEPS[t] * [0.1, 0.2][axis]
            for j in range(used):
                row = row - MOMENTUM[used - 1][j, axis] * (unit[t - j - 1] - unit[t - j - 2])
                variance = NOISE[used - 1][axis]
            precision += np.outer(row, row) / variance
        depth = depth + 1 if STEPS[t] == 1 else 0
    covariance = linalg.inv(precision)
    return (covariance @ (OBSERVED[:n] @ SENSORS).ravel()).reshape(n, 2), covariance


@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_smoother_and_its_draws_equal_the_dense_gaussian(order):
    solver, n = PathSolver(make_walk(order), STEPS), len(STEPS)
    mean, blocks, _ = refine(
        Refinement(), solver.start, read, solver, np.zeros((n, 2)), np.ones((n, 2)), True
    )
    expected, covariance = dense(order, n)
    assert_allclose(mean, expected, atol=1e-9)
    assert_allclose(blocks, np.einsum("tatb->tab", covariance.reshape(n, 2, n, 2)), atol=1e-9)
    draws = solver.draw(mean, 40_000, np.random.default_rng(0)).reshape(40_000, -1)
    assert_allclose(np.cov(draws.T), covariance, atol=0.004)


@pytest.mark.parametrize("lag", [0, 1, 3])
@pytest.mark.parametrize("order", [0, 1, 2])
def test_the_filter_equals_the_dense_gaussian_of_the_rows_up_to_the_lag(order, lag):
    n, kalman = len(STEPS), Filter(make_walk(order), Refinement(), lag)
    filtered = kalman(kalman.empty, Rows(STEPS, read, np.zeros((n, 2)), np.ones((n, 2))))[1]
    for t, (mean, covariance) in enumerate(zip(*filtered.lagged(STEPS), strict=True)):
        expected, joint = dense(order, min(n, t + lag + 1))
        assert_allclose(mean, expected[t], atol=1e-9)
        assert_allclose(covariance, joint[2 * t : 2 * t + 2, 2 * t : 2 * t + 2], atol=1e-9)


@pytest.mark.parametrize(("order", "lag"), [(0, 0), (2, 0), (1, 4)])
def test_filtering_in_chunks_equals_filtering_a_row_at_a_time(order, lag):
    steps, rows = np.r_[np.inf, np.ones(300), 4, np.ones(197)], np.arange(499) % len(STEPS)
    guess, variance = np.zeros((499, 2)), np.ones((499, 2))
    kalman = Filter(make_walk(order), Refinement(), lag)
    state = kalman.empty
    together = kalman(state, Rows(steps, lambda r, at: read(rows[r], at), guess, variance))[1]
    for t in range(499):
        row = Rows(steps[[t]], lambda _, at, t=t: read(rows[[t]], at), guess[:1], variance[:1])
        state, alone = kalman(state, row)
        for whole, part in zip(together, alone, strict=True):
            assert_allclose(whole[t], part[0], atol=1e-6)
