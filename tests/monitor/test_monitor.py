"""A gain that the population shares, and units that stop."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder
from skmanifold.metrics import geodesic_distances, mean_geodesic_error

RNG = np.random.default_rng(0)
Y = 50 + 48 * np.sin(np.cumsum(RNG.uniform(0, 0.08, 5000)))
# Cells crowd at one end, so that silence would otherwise point to the other.
RATES = 3 * np.exp(-((Y[:, None] - 100 * np.linspace(0, 1, 30) ** 1.5) ** 2) / 120) + 1e-3
X = RNG.poisson(RATES)


@pytest.fixture(scope="module", params=["grid", "gaussian"])
def decoder(request):
    return ManifoldGPDecoder(prior="brownian", inference=request.param).fit(X[:3000], Y[:3000])


def test_a_pause_says_nothing(decoder):
    nothing = decoder.predict_posterior(np.full((8, 30), np.nan))
    pause = decoder.predict_posterior(np.zeros((8, 30)))
    assert_allclose(pause.mean, nothing.mean, atol=0.1)
    assert_allclose(pause.std, nothing.std, rtol=0.01)


@pytest.mark.parametrize("gain", [0.3, 3])
def test_a_lasting_change_of_gain_leaves_the_regions_honest(decoder, gain):
    posterior = decoder.predict_posterior(RNG.poisson(gain * RATES[3000:]))
    assert abs((posterior.mean - Y[3000:]).mean()) < 0.3
    assert posterior.covers(Y[3000:]).mean() > 0.84


def test_real_neurons_that_fire_half_as_much(recording):
    data = recording("m1_wrist")
    X, y = data["X"][:8000], data["y"][:8000]
    decoder = ManifoldGPDecoder().fit(X[:6000], y[:6000])
    usual, halved = (
        mean_geodesic_error(y[6000:], decoder.predict(rows))
        for rows in (X[6000:], RNG.binomial(X[6000:], 0.5))
    )
    assert halved < 1.6 * usual


def test_stopped_units_count_as_missing_for_as_long_as_they_were_silent(decoder):
    dead = np.ix_(np.r_[500:1500], np.r_[18:23])
    zeros, missing = X[3000:].astype(float), X[3000:].astype(float)
    zeros[dead], missing[dead] = 0, np.nan
    with pytest.warns(UserWarning, match="5 unit"):
        found = decoder.predict(zeros)
    assert np.abs(found - decoder.predict(missing))[520:1480].max() < 0.05


def test_a_field_that_is_not_visited_has_not_stopped(decoder):
    rows = np.flatnonzero(Y < 45)
    with warnings.catch_warnings(action="error"):
        decoder.predict(np.where(np.arange(30) > 24, 0, X[rows]), times=rows)


@pytest.mark.filterwarnings("ignore:Set aside")
def test_a_stream_finds_what_the_causal_decoder_finds(decoder):
    rows, times = X[3000:3900].astype(float), np.r_[:820, :80]
    rows[:790, 18:21], rows[100:110], rows[200], rows[300:303] = 0, 0, 200, 12 * rows[300:303]
    rows[400], rows[410, :4] = np.nan, np.nan
    step, causal = decoder.stream().step, decoder.predict_posterior(rows, times, causal=True)
    with pytest.warns(UserWarning, match="stopped firing"):
        streamed = np.concatenate([step(x, time).mean for x, time in zip(rows, times, strict=True)])
    assert geodesic_distances(causal.mean, streamed).max() < 0.01
    rows[:790, 18:21] = np.nan
    known = decoder.predict_posterior(rows, times, causal=True).mean
    assert np.abs(known - streamed)[650:780].max() < 0.05 < np.abs(known - streamed)[:200].max()
