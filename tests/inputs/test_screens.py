"""A row is set aside only when the rest of it says so, and never for being rare."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from skmanifold import ManifoldGPDecoder, NEFRegressor
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.inputs.labels import read_labels
from skmanifold.manifolds import Euclidean
from skmanifold.metrics import geodesic_r2_score, mean_geodesic_error
from skmanifold.model_selection import compare_decoders
from skmanifold.preprocessing import bin_recording

RECORDINGS = ["hd_mouse12", "ca1_wmaze", "ca1_bond", "s1_reach", "ca1_miniscope", "fly_ring"]


def doses(rng):
    """Five usual doses and a rare one far above them, each with a pattern of its own."""
    dose = rng.choice(6, 2000, p=[0.195] * 5 + [0.025])
    return rng.poisson(rng.gamma(2, 1, (6, 30))[dose]), np.array([1.0, 2, 3, 4, 5, 60])[dose]


@pytest.mark.parametrize("estimator", [ManifoldGPDecoder(), ManifoldTargetRegressor(Ridge())])
def test_a_rare_condition_stays_and_a_glitch_beyond_it_goes(estimator):
    X, y = doses(np.random.default_rng(0))
    glitched = np.where(np.arange(2000) % 400 == 7, 9999, y)
    with pytest.warns(UserWarning, match="Set aside 4 label") as caught:
        estimator.fit(X[:1500], glitched[:1500])
    assert len(caught) == 1
    assert estimator.predict(X[1500:])[y[1500:] == 60].mean() > 20


def test_binning_keeps_a_rare_condition():
    X, y = doses(np.random.default_rng(1))
    spikes = [np.repeat(np.arange(2000) + 0.5, unit) for unit in X.T]
    binned = bin_recording(spikes, np.arange(20_001) / 10, np.r_[y.repeat(10), 1], 1.0)[1]
    assert_allclose(binned, y)


@pytest.mark.parametrize("name", ["ca1_wmaze", "ca1_openfield_r2192", "s1_reach"])
def test_glitches_in_a_real_recording_are_caught_singly_and_in_stretches(recording, name):
    data = recording(name)
    for rows in ([77], np.r_[500:4000:173], np.r_[1000:1040], np.r_[2000:2150]):
        y = data["y"].copy()
        y[rows] = 9999
        assert read_labels(Euclidean(), y, data["X"]).set_aside["glitched_labels"] == len(rows)


@pytest.mark.parametrize("name", RECORDINGS)
def test_nothing_is_set_aside_of_a_real_recording(recording, name):
    data = recording(name)
    X, y, cut = data["X"], data["y"], len(data["X"]) // 2
    decoder = ManifoldGPDecoder(str(data["manifold"]), prior="occupancy", calibrate=False)
    with warnings.catch_warnings(action="error"):
        decoder.fit(X, y, times=data["times"]).predict(X[cut:], data["times"][cut:])
    assert not decoder._norms.screen.rescales
    assert not decoder._clock.longest_pause


def test_scores_count_every_finite_label():
    y = np.r_[np.linspace(0, 1, 99), 500]
    assert geodesic_r2_score(y, y.clip(0, 1)) == pytest.approx(r2_score(y, y.clip(0, 1)))
    assert mean_geodesic_error(y, y.clip(0, 1)) == pytest.approx(4.99)
    result = compare_decoders({"ridge": Ridge()}, y.clip(0, 1)[:, None], y)
    assert result["error"][0] > 4.9


def test_a_population_keeps_the_top_of_a_spike():
    x = np.linspace(-1, 1, 600)[:, None]
    y = 50 * (x[:, 0] > 0.94) + 0.001 * x[:, 0]
    assert NEFRegressor(random_state=0).fit(x, y).predict([[0.99]])[0] > 35


@pytest.mark.parametrize("episode", [1, 20])
def test_the_response_to_a_rare_stimulus_stays_and_an_artefact_goes(episode):
    rng = np.random.default_rng(0)
    y = (np.arange(6000) % (100 * episode) < episode) * 1.0
    X = rng.poisson(0.1 + y[:, None] * rng.uniform(8, 20, 30))
    X[[450, 1450, 4450]] = 200
    with pytest.warns(UserWarning, match="Set aside 2 bin"):
        decoder = ManifoldGPDecoder().fit(X[:4000], y[:4000])
    with pytest.warns(UserWarning, match="Set aside 1 bin"):
        assert decoder.score(X[4000:], y[4000:]) > 0.95


def test_a_burst_is_no_artefact():
    X, y, rates = make_population(
        "circle", 3000, baseline=0.5, peaks=(2, 5), return_rates=True, random_state=0
    )
    X[50::100] = np.random.default_rng(0).poisson(100 * rates[50::100])
    with warnings.catch_warnings(action="error"):
        decoder = ManifoldGPDecoder("circle", prior="uniform").fit(X[:2000], y[:2000])
        bursts = decoder.predict_posterior(X[2000:])[50::100]
    assert decoder._norms.screen.extreme(X[50::100].astype(float)).all()
    assert mean_geodesic_error(y[2050::100], bursts.mean, "circle") < 0.1
