"""Units of measure, and which neuron is which."""

import warnings

import numpy as np
import pandas as pd
import pynapple as nap
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler

from skmanifold import ManifoldGPDecoder, NEFEncoder, NEFRegressor, NeuronCountEstimator
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.manifolds import SO3
from skmanifold.metrics import mean_geodesic_error
from skmanifold.preprocessing import LagFeatures


@pytest.fixture(scope="module")
def timed(ring):
    return ManifoldGPDecoder("circle", prior="brownian").fit(*ring[:2], 0.1 * np.arange(2000))


@pytest.mark.parametrize("prior", ["auto", "uniform"])
def test_a_position_beside_a_direction(prior):
    rng = np.random.default_rng(0)
    phase = np.cumsum(rng.uniform(0, 0.15, 2500))
    y = np.c_[100 - 100 * np.cos(phase), np.sin(phase) > 0]
    fields = np.exp(-((y[:, :1] - rng.uniform(0, 200, 60)) ** 2) / 500)
    X = rng.poisson(0.05 + 3 * fields * (y[:, 1:] == np.arange(60) % 2))
    decoded = ManifoldGPDecoder(prior=prior).fit(X[:2000], y[:2000]).predict(X[2000:])
    assert r2_score(y[2000:], decoded, multioutput="raw_values").min() > 0.85


def test_many_columns_of_different_size():
    X, y = make_population("euclidean", 1300, dimension=5, step=0.6, random_state=0)
    decoder, units = ManifoldGPDecoder(prior="brownian", n_inducing=150), 10.0 ** np.arange(-2, 3)
    plain, scaled = (decoder.fit(X[:1000], y[:1000] * u).predict(X[1000:]) / u for u in (1, units))
    assert r2_score(y[1000:], scaled) > r2_score(y[1000:], plain) - 0.02


def test_the_width_of_a_track_stays_in_the_unit_of_its_length():
    X, y = make_population("euclidean", 2000, dimension=1, random_state=0)
    y = np.c_[y, np.random.default_rng(0).normal(0, 0.03, 2000)]
    assert len(np.unique(ManifoldGPDecoder(prior="uniform").fit(X, y).nodes_[:, 0])) > 100


@pytest.mark.parametrize("unit", [1e-40, 1e40])
@pytest.mark.parametrize(
    "settings",
    [
        {"prior": "brownian"},
        {"prior": "autoregressive"},
        {"prior": "empirical", "conditional_steps": 2},
    ],
    ids=str,
)
def test_labels_of_any_magnitude(unit, settings):
    X, y = make_population("euclidean", 600, random_state=0)
    decoder = ManifoldGPDecoder(n_nodes=200, **settings)
    expected, found = (decoder.fit(X, y * u).predict(X, return_std=True) for u in (1, unit))
    assert np.abs(found[0] / unit - expected[0]).mean() < 0.03
    assert found[1].mean() / unit == pytest.approx(expected[1].mean(), rel=0.1)


@pytest.mark.parametrize(
    "names", [100 + np.arange(40), [1, *"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLM"]]
)
@pytest.mark.parametrize(
    "estimator",
    [
        ManifoldGPDecoder(prior="uniform"),
        NEFEncoder(20),
        NEFRegressor(20),
        NeuronCountEstimator(10.0),
        LagFeatures(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_names_of_any_type_are_checked(ring, estimator, names):
    frame = pd.DataFrame(ring[0][:100], columns=names)
    answer = getattr(estimator.fit(frame, ring[1][:100]), "predict", None) or estimator.transform
    assert len(answer(frame)) == 100
    with pytest.raises(ValueError, match="order"):
        answer(frame.iloc[:, ::-1])


def test_names_are_checked_in_the_baseline_in_trials_in_pynapple_and_in_a_stream(ring):
    X, y, names = ring[0][:200], ring[1][:200], 100 + np.arange(40)
    frame = pd.DataFrame(X, columns=names)
    decoder = ManifoldGPDecoder("circle", prior="uniform").fit(frame, y)
    for call in (
        lambda: ManifoldTargetRegressor(Ridge()).fit(frame, y).predict(frame.iloc[:, ::-1]),
        lambda: decoder.predict([frame, frame.iloc[:, ::-1]]),
        lambda: decoder.predict(nap.TsdFrame(np.arange(200.0), X, columns=names[::-1])),
        lambda: decoder.stream().step(frame.iloc[0, ::-1]),
    ):
        with pytest.raises(ValueError, match="order"):
            call()


def test_masked_values_are_missing(ring, timed):
    X, y, hidden = ring[0], ring[1], np.arange(2000) % 9 == 0
    masked_X = np.ma.masked_array(X + 50 * hidden[:, None], np.tile(hidden, (40, 1)).T)
    assert_allclose(timed.predict(masked_X), timed.predict(np.where(hidden[:, None], np.nan, X)))
    masked_y = np.ma.masked_array(np.where(hidden, -1, y), hidden)
    assert (
        ManifoldGPDecoder("circle", prior="uniform").fit(X, masked_y).set_aside_["missing_labels"]
        == 223
    )
    assert mean_geodesic_error(masked_y, y, "circle") == 0


@pytest.mark.parametrize(
    "convert", [lambda X: 20 * X, lambda X: X / 0.03, StandardScaler().fit_transform]
)
def test_rates_and_scaled_counts_decode_as_the_counts_do(ring, timed, convert):
    X, test = np.split(convert(np.vstack([ring[0], ring[2]])), [2000])
    decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X, ring[1])
    assert decoder.likelihood_ == "poisson"
    assert_allclose(decoder.predict(test), timed.predict(ring[2]), atol=1e-4)
    assert_allclose(
        decoder.tuning_curves(ring[1]).mean(axis=0), X.mean(axis=0), atol=0.03 * X.std()
    )


@pytest.mark.parametrize("factor", [2, 10, 0.1])
def test_activity_in_another_unit_is_named(ring, timed, factor):
    with pytest.warns(UserWarning) as caught:
        timed.predict(factor * ring[2])
        step = timed.stream().step
        [step(x) for x in factor * ring[2][:60]]
    assert sum("same unit" in str(warning.message) for warning in caught) == 2


@pytest.mark.parametrize("factor", [1 / 60, 60, 1000])
def test_times_in_another_unit_are_named(ring, timed, factor):
    times, step = factor * 0.1 * np.arange(1000), timed.stream().step
    for call in (
        lambda: timed.predict(ring[2], times),
        lambda: [*map(step, ring[2][:20], times[:20], strict=True)],
    ):
        with (
            pytest.raises((ValueError, UserWarning), match="same unit"),
            warnings.catch_warnings(action="error"),
        ):
            call()


def test_a_narrow_range_of_degrees_is_named(ring):
    with pytest.raises(ValueError, match="degrees"):
        ManifoldGPDecoder("circle").fit(ring[0], 2 * ring[1])
    assert mean_geodesic_error(ring[1] + np.sin(np.arange(2000)) / 2, ring[1], "circle") < 0.5


def test_rotations_may_be_scipys():
    X, y = make_population("so3", 400, step=0.5, random_state=0)
    rotations = Rotation.from_quat(y)
    decoder = ManifoldGPDecoder(SO3(True), prior="uniform", n_nodes=200)
    expected = decoder.fit(X, np.roll(y, 1, axis=1)).predict(X)
    assert_allclose(decoder.fit(X, rotations).predict(X), expected, atol=1e-4)
    assert decoder.score(X, rotations) > 0.5
    assert_array_equal(decoder.predict_posterior(X).covers(rotations).shape, [400])
