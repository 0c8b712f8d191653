import numpy as np
import pytest
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.inputs.timeline import Clock
from skmanifold.manifolds import Circle, get_manifold
from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Autoregressive, Brownian, Empirical, Markov, Occupancy, Prior
from skmanifold.priors.motion import Motion


def motion(manifold, y, times=None):
    manifold = get_manifold(manifold)
    labels, steps = manifold.read(y), Clock(None).read(times, len(y))
    return Motion.summarise(Grid.cover(manifold, labels, 120), labels, steps, np.ones(len(y)), 3)


@pytest.mark.parametrize("manifold", ["circle", "sphere", "so3"])
def test_steps_and_momentum_are_recovered(manifold):
    y = make_population(manifold, 4000, 1, step=0.2, momentum=0.8, random_state=0)[1]
    walk = Autoregressive(2).walk(motion(manifold, y))
    assert_allclose(walk.step_variance, 0.04, rtol=0.15)
    assert_allclose(walk.coefficients[1].mean(axis=1), [0.8, 0], atol=0.04)
    assert_allclose(walk.innovations[0], 0.04 * 0.36, rtol=0.08)


def test_gaps_and_restarts_do_not_count_as_steps():
    y = make_population("circle", 4000, 1, random_state=0)[1]
    rows = np.flatnonzero(np.arange(4000) % 40 < 20)
    for times in (rows, rows % 40):
        assert_allclose(motion("circle", y[rows], times).step_variance, 0.15**2, rtol=0.1)


def test_occupancy_keeps_the_peaks_of_a_few_values():
    y = np.random.default_rng(0).choice([0.0, 45, 90, 135], 200)
    walk = Occupancy().walk(motion(Circle(180), y))
    assert walk.initial[np.isin(walk.grid.nodes[:, 0], y)].sum() > 0.98


def test_a_scale_that_was_set_is_kept(ring):
    decoder = ManifoldGPDecoder("circle", prior=Brownian(0.6)).fit(*ring[:2])
    assert decoder.prior_.scale == 0.6
    assert ManifoldGPDecoder("circle", prior="brownian").fit(
        *ring[:2]
    ).prior_.scale == pytest.approx(0.15, 0.05)


def test_the_empirical_prior_knows_which_way_a_track_is_run():
    rng = np.random.default_rng(0)
    y = np.cumsum(0.2 + 0.02 * rng.standard_normal(3000)) % (2 * np.pi)
    X = rng.poisson(0.02 + 0.3 * np.exp(3 * (np.cos(y[:, None] - np.arange(12) / 2) - 1)))
    scores = [
        ManifoldGPDecoder("circle", prior=prior).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
        for prior in ("brownian", Empirical())
    ]
    assert 1 - scores[1] < 0.5 * (1 - scores[0])


def test_a_prior_of_the_users_is_the_one_that_decodes(ring):
    class Stuck(Prior):
        def fit(self, trajectory):
            n = len(trajectory.grid.nodes)
            return Markov(trajectory.grid, np.full(n, 1 / n), np.eye(n), jump=1e-9)

    decoder = ManifoldGPDecoder("circle", prior=Stuck(), calibrate=False).fit(*ring[:2])
    assert isinstance(decoder.prior_, Stuck)
    assert np.ptp(decoder.predict(ring[2][:4])) < 1e-3
    with pytest.raises(TypeError, match="abstract"):
        type("Unfinished", (Prior,), {})()
