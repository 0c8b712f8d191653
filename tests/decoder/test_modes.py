"""Regions are honest for however a posterior was asked for, and a stream keeps to its lag."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import fetch_head_direction, make_population
from skmanifold.metrics import geodesic_distances, mean_geodesic_error
from skmanifold.preprocessing import LagFeatures
from skmanifold.priors import Empirical

CHAIN = {
    "prior": Empirical(0.3, 0),
    "tempering": 1,
    "correlated_noise": 0.5,
    "conditional_steps": 2,
}


def laps(n_rows, bin_size, seed):
    times = bin_size * np.arange(n_rows)
    y = 50 + 48 * np.sin(times / 3)
    hertz = 0.3 + 12 * np.exp(-((y[:, None] - np.linspace(0, 100, 24)) ** 2) / 60)
    return np.random.default_rng(seed).poisson(hertz * bin_size), y, times


@pytest.fixture(scope="module")
def mouse(data_file):
    """A decoder of 100 ms bins, and the rows of its held-out stretch in bins of any length."""

    def rows(bin_size, held_out=True):
        data = fetch_head_direction(data_file("dataHD.mat").parent, bin_size)
        share = np.linspace(0, 1, len(data.X))
        kept = ((share > 0.2) & (share < 0.4)) == held_out
        return data.X[kept], data.y[kept], data.times[kept]

    return ManifoldGPDecoder("circle").fit(*rows(0.1, held_out=False)), rows


@pytest.mark.parametrize(
    ("bin_size", "mode"),
    [
        (0.1, {"causal": True}),
        (0.1, {"prior": "uniform"}),
        (0.1, {"prior": "brownian"}),
        (0.3, {}),
        (0.02, {}),
        (0.02, {"prior": "uniform", "exposure": 0.2}),
    ],
    ids=str,
)
def test_every_mode_is_calibrated_on_real_neurons(mouse, bin_size, mode):
    X, y, times = mouse[1](bin_size)
    assert 0.85 <= mouse[0].predict_posterior(X, times, **mode).covers(y).mean() <= 0.95


def test_shorter_bins_are_taken_from_the_times_or_asked_about():
    decoder = ManifoldGPDecoder(prior="brownian").fit(*laps(2000, 0.1, 0))
    X, _, times = laps(4000, 0.025, 1)
    assert_allclose(
        decoder.predict(X, times), decoder.predict_posterior(X, times, exposure=0.25).mean
    )
    step = decoder.stream().step
    for call in (
        lambda: decoder.predict(4 * X, times),
        lambda: [*map(step, X[:20], times[:20], strict=True)],
    ):
        with pytest.raises(ValueError, match=r"exposure=0\.25"):
            call()


def test_bins_of_two_milliseconds():
    decoder = ManifoldGPDecoder(prior="brownian").fit(*laps(60_000, 0.002, 0))
    X, y, _ = laps(60_000, 0.002, 1)
    assert 0.85 < decoder.predict_posterior(X).covers(y).mean() < 0.96


def test_curves_allow_for_a_field_where_nothing_was_seen():
    X, y, _ = laps(3000, 0.1, 0)
    seen = np.abs(y - 50) > 17
    mean, std = ManifoldGPDecoder().fit(X[seen], y[seen]).tuning_curves([47.8, 15], return_std=True)
    assert abs(1.23 - mean[0, 11]) < 2.5 * std[0, 11]
    assert std[1, 11] < 0.05


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize(
    ("manifold", "settings"),
    [("circle", CHAIN), ("circle", {"prior": "uniform"}), ("sphere", {"prior": "autoregressive"})],
    ids=["chain", "independent", "gaussian"],
)
def test_a_row_sees_as_far_as_its_lag_and_a_stream_agrees(manifold, settings, lag):
    X, y = make_population(manifold, 460, step=0.3, random_state=0)
    decoder = ManifoldGPDecoder(manifold, lag=lag, n_nodes=200, **settings).fit(X[:400], y[:400])
    X, times = X[400:], np.r_[:20, 23:43, :20]
    whole = decoder.predict_posterior(X, times)
    change = geodesic_distances(whole.mean[:50], decoder.predict(X[:50], times[:50]), manifold)
    assert change[: 50 - lag].max() < 1e-6
    assert (change[50 - lag :] > 1e-6).all() or not decoder.prior_.temporal

    stream = decoder.stream()
    bins = [stream.step(x, time) for x, time in zip(X[:30], times, strict=False)]
    stream = pickle.loads(pickle.dumps(stream))
    bins += [*map(stream.step, X[30:], times[30:], strict=True), *stream.flush()]
    assert bins[:lag] == [None] * lag
    streamed = np.concatenate([b.mean for b in bins[lag:]])
    assert geodesic_distances(whole.mean, streamed, manifold).max() < 1e-5
    assert_allclose([b.std[0] for b in bins[lag:]], whole.std, atol=1e-3)


def test_a_lag_is_calibrated_whether_it_was_fitted_or_set_later():
    X, y = make_population("circle", 5000, peaks=(3, 6), random_state=0)
    y = y + 0.1 * np.random.default_rng(0).standard_t(5, 5000)
    fitted, later = (
        ManifoldGPDecoder("circle", prior="brownian", lag=lag).fit(X[:3000], y[:3000])
        for lag in (2, None)
    )
    for decoder in (fitted, later.set_params(lag=2)):
        assert 0.86 < decoder.predict_posterior(X[3000:]).covers(y[3000:]).mean() < 0.94


def test_a_causal_decoder_of_reaching_beats_a_wiener_filter(recording):
    data = recording("s1_reach")
    X, y = data["X"][:15_000], data["y"][:15_000]
    wiener = ManifoldTargetRegressor(make_pipeline(LagFeatures(10, 0), RidgeCV([1e3, 1e4])))
    ridge, causal, lagged = (
        mean_geodesic_error(y[12_000:], model.fit(X[:12_000], y[:12_000]).predict(X[12_000:]))
        for model in (wiener, ManifoldGPDecoder(lag=0), ManifoldGPDecoder(lag=2))
    )
    assert lagged < causal < 0.88 * ridge


@pytest.mark.parametrize("prior", [None, "uniform"])
@pytest.mark.parametrize("timed", [False, True])
def test_a_stream_of_longer_bins_is_calibrated_as_the_causal_decoder_is(mouse, prior, timed):
    decoder, (X, _, times) = mouse[0], (part[:40] for part in mouse[1](0.3))
    step = decoder.stream(prior, exposure=3).step
    streamed = [step(x, time if timed else None).std[0] for x, time in zip(X, times, strict=True)]
    causal = decoder.predict_posterior(X, times if timed else None, True, prior, exposure=3)
    assert_allclose(streamed, causal.std, rtol=1e-5)
