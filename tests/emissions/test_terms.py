"""Each term against the density that it stands for."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

from skmanifold.emissions.at_states import StateLikelihood
from skmanifold.emissions.base import Bins, Places
from skmanifold.emissions.correlated import Correlated
from skmanifold.emissions.emission import Emission, Windows
from skmanifold.emissions.gain import SharedGain
from skmanifold.emissions.history import History
from skmanifold.emissions.independent import Independent
from skmanifold.likelihoods.poisson import Poisson
from skmanifold.tuning.curves import Tabulated

RNG = np.random.default_rng(0)
RATES, X = RNG.gamma(2, 1, (5, 4)), RNG.poisson(2, (60, 4)).astype(float)
CURVES, STEPS = Tabulated(None, RATES, np.zeros((1, 1))), np.where(np.arange(60) % 30, 1, np.inf)
PLAIN = Independent(0.5, Poisson(), CURVES)


def log_likelihood(bins, *terms):
    """(rows, states)."""
    like = torch.zeros((5, 1), dtype=torch.float64)
    table = StateLikelihood(Emission(terms, PLAIN), Places(like), like)
    features = table.features(bins)
    shared = [table.log_base(bins.take(slice(i, i + 1)), 1) for i in range(len(features))]
    return np.log(2) * (features @ table.weights[:, : features.shape[1]].T).numpy() + np.c_[shared]


def test_independent_noise_passes_over_what_is_missing():
    activity = np.where(RNG.random(X.shape) < 0.3, np.nan, X)
    expected = np.nansum(stats.poisson.logpmf(activity[:, None], RATES), axis=2)
    assert_allclose(log_likelihood(Bins(activity), PLAIN), 0.5 * expected, atol=1e-9)


def test_correlated_noise_is_a_gaussian_about_the_curves_and_the_past():
    root, slopes = np.triu(RNG.random((4, 4))) + np.eye(4), RNG.normal(size=(3, 4))
    scores = RNG.normal(size=(60, 7))
    term = Correlated(0.7, CURVES, np.r_[np.eye(4), -slopes], np.linalg.inv(root))
    residuals = (scores[:, :4] - scores[:, 4:] @ slopes)[:, None] - RATES
    expected = stats.multivariate_normal(cov=root.T @ root).logpdf(residuals)
    assert_allclose(log_likelihood(Bins(X, scores), term), 0.7 * expected)


def test_correlated_noise_without_a_unit_is_that_of_the_rest():
    rng = np.random.default_rng(1)
    root, scores = np.triu(rng.random((4, 4))) + np.eye(4), rng.normal(size=(60, 4))
    term = Correlated(1.0, CURVES, np.eye(4), np.linalg.inv(root)).without(np.arange(4) == 1)
    rest = [0, 2, 3]
    density = stats.multivariate_normal(cov=(root.T @ root)[np.ix_(rest, rest)])
    gap = log_likelihood(Bins(X, scores), term) - density.logpdf(
        (scores[:, None] - RATES)[..., rest]
    )
    assert np.ptp(gap) < 0.05


@pytest.mark.parametrize("n_missing", [0, 1])
def test_a_surge_is_multinomial(n_missing):
    surges, rates = np.where(np.arange(4) < n_missing, np.nan, X), RATES[:, n_missing:]
    found = log_likelihood(
        Bins(np.full_like(X, np.nan), surges=surges), PLAIN, SharedGain(0.5, CURVES)
    )
    counts, shares = X[:, None, n_missing:], rates / rates.sum(axis=1, keepdims=True)
    assert_allclose(
        found, 0.5 * stats.multinomial.logpmf(counts, counts.sum(axis=2), shares), atol=1e-9
    )


def test_the_history_is_the_running_average_of_its_own_stretch():
    history = History.fit(X, True, X.var(axis=0))
    bins, rank = history.read(Bins(X), STEPS, ahead=True), 4
    recent, keep = bins.scores[:, :4] @ history.directions, np.exp(-1 / 8)
    lags = np.arange(60)[:, None] - np.arange(60)
    same = np.arange(60)[:, None] // 30 == np.arange(60) // 30
    weights = (1 - keep) * keep ** (np.abs(lags) - 1) * same
    assert_allclose(
        bins.scores[:, 4 + rank : 4 + 2 * rank], (weights * (lags > 0)) @ recent, atol=1e-12
    )
    assert_allclose(bins.coming[:, :rank], (weights * (lags < 0)) @ recent, atol=1e-12)


def test_the_history_is_the_same_whole_in_windows_and_a_bin_at_a_time():
    history = History.fit(X, True, X.var(axis=0))
    emission, memory = Emission((), PLAIN, history=history, looks_ahead=True), history.rest()
    whole = emission.read(Bins(X), STEPS, None)
    assert_allclose(
        Windows(emission, Bins(X), STEPS, None).take(slice(20, 40)).coming, whole.coming[20:40]
    )
    singly = [emission.read(Bins(X[[t]]), STEPS[[t]], 0, memory).scores[0] for t in range(60)]
    assert_allclose(singly, whole.scores, atol=1e-12)


def test_a_missing_unit_takes_its_expectation_under_the_others():
    history, activity = History.fit(X, False, X.var(axis=0)), X[:1].copy()
    activity[0, 0] = np.nan
    u = history.read(Bins(activity), STEPS[:1], ahead=False).scores[0, :4]
    covariance = history.covariance
    assert u[0] == pytest.approx(covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], u[1:]))
