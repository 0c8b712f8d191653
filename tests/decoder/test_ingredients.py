"""Each ingredient, on data that are made to need it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from skmanifold import ManifoldGPDecoder, rows
from skmanifold.datasets import make_population
from skmanifold.decoder.fitting import relabelling
from skmanifold.emissions import at_states
from skmanifold.metrics import mean_geodesic_error
from skmanifold.priors import Empirical
from skmanifold.tuning import curves

PLAIN = {"tempering": 1, "correlated_noise": 0, "conditional_steps": 0, "calibrate": False}


def error(X, y, **settings):
    decoder = ManifoldGPDecoder(**{**PLAIN, **settings}).fit(X[:-1000], y[:-1000])
    return mean_geodesic_error(y[-1000:], decoder.predict(X[-1000:]))


@pytest.mark.parametrize("share", [0, 0.5])
def test_tempering_is_the_power_of_the_likelihood(ring, share):
    decoder = ManifoldGPDecoder("circle", prior="uniform", correlated_noise=share, calibrate=False)
    whole, half = (
        decoder.set_params(tempering=t).fit(*ring[:2]).predict_proba(ring[2][:20]) for t in (1, 0.5)
    )
    assert_allclose(half**2 / (half**2).sum(axis=1, keepdims=True), whole, atol=1e-6)


def test_tempering_weighs_bins_of_another_length_too(ring):
    decoder = ManifoldGPDecoder("circle", prior="uniform", calibrate=False)
    whole, quarter = (
        decoder.set_params(tempering=t).fit(*ring[:2]).predict_posterior(ring[2], exposure=1.1).std
        for t in (1, 0.25)
    )
    assert 1.8 < np.median(quarter / whole) < 2.5


def test_correlated_noise_sees_through_what_units_share():
    rng = np.random.default_rng(0)
    y = rng.uniform(-1, 1, 2000)
    X = np.outer(y, rng.normal(size=8)) + rng.normal(0, 0.2, (2000, 8)) + rng.normal(size=(2000, 1))
    assert error(X, y, prior="uniform", correlated_noise=0.9) < 0.6 * error(X, y, prior="uniform")


def test_motion_tells_apart_the_fields_of_the_two_directions():
    rng = np.random.default_rng(0)
    phase = rng.uniform(0.05, 0.15, 4000).cumsum()
    X = rng.poisson(0.4 * np.exp(6 * np.cos(phase[:, None] - rng.uniform(0, 7, 20)) - 6))
    y = np.cos(phase)
    assert error(X, y, prior=Empirical(0.4, 0, 150)) < 0.7 * error(X, y, prior=Empirical(0, 0, 150))


def test_a_slow_state_follows_what_the_labels_do_not_explain():
    rng = np.random.default_rng(0)
    _, y, rates = make_population(
        "euclidean", 6000, 20, dimension=1, step=0.3, return_rates=True, random_state=0
    )
    state = signal.lfilter([0.14], [1, -0.99], rng.normal(size=6000))
    X = rng.poisson(2 * rates * np.exp(np.outer(state, rng.normal(0, 0.8, 20))))
    assert error(X, y, prior=Empirical(0, 0.25, 300)) < 0.9 * error(
        X, y, prior=Empirical(0, 0, 300)
    )


def test_moved_labels_undo_the_pull_away_from_the_walls(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.sign(np.sin(rng.uniform(0.1, 0.7, 5000).cumsum())) + rng.normal(0, 0.05, 5000)
    X = rng.poisson(0.5 * np.exp(np.outer(y, rng.normal(0, 0.5, 10))))
    moved = error(X, y, prior=Empirical(0.2, 0, 100))
    monkeypatch.setattr(relabelling, "N_STEPS", 0)
    assert moved < 0.98 * error(X, y, prior=Empirical(0.2, 0, 100))


def test_the_slip_covers_an_arc_where_the_curves_are_wrong_in_every_bin():
    found = []
    for seed in range(12):
        X, y = make_population("circle", 8000, likelihood="gaussian", random_state=seed)
        seen = np.flatnonzero(y[:4000] > 2 * np.pi / 3)
        decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X[seen], y[seen], times=seen)
        found.append(decoder.predict_posterior(X[4000:]).covers(y[4000:])[y[4000:] < 2].mean())
    assert min(found) > 0.8


@pytest.mark.parametrize("prior", ["brownian", Empirical(0.3, 0, 40)], ids=str)
def test_weights_worked_out_in_blocks_are_the_same(ring, monkeypatch, prior):
    settings = {"correlated_noise": 0.5, "conditional_steps": 2 * (prior != "brownian")}
    decoder = ManifoldGPDecoder("circle", prior=prior, **{**PLAIN, **settings}).fit(*ring[:2])
    X = np.where(np.eye(30, 40), np.nan, ring[2][:30])
    whole = decoder.predict_posterior(X, np.arange(30))
    expected = whole.proba(), whole.elbo
    for module in (at_states, curves):
        monkeypatch.setattr(module, "blocks", lambda n, *_: rows.blocks(n, 1, 7))
    parted = decoder.predict_posterior(X, np.arange(30))
    assert_allclose(parted.proba(), expected[0], atol=1e-9)
    assert parted.elbo == pytest.approx(expected[1])


def test_of_very_many_units_the_best_tuned_share_their_noise():
    X, y = make_population("circle", 500, 1000, peaks=(0.1, 0.2), random_state=0)
    X[:, :500] = np.random.default_rng(0).poisson(0.1, (500, 500))
    decoder = ManifoldGPDecoder("circle", prior="empirical", correlated_noise=1.0, calibrate=False)
    columns = decoder.fit(X[:400], y[:400])._fitted.model.emission.history.columns
    assert (columns >= 500).sum() > 0.7 * len(columns) == 350
    assert decoder.score(X[400:], y[400:]) > 0.7
