import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats

from skmanifold.likelihoods import LIKELIHOODS, Likelihood, Moments, Sample

COUNTS = torch.arange(400, dtype=torch.float64)[:, None]


def log_probability(likelihood, mean, variance, x=COUNTS):
    moments = Moments(*(torch.tensor([[value]], dtype=torch.float64) for value in (mean, variance)))
    return Likelihood.log_probability(likelihood.doubting(moments), x, moments).numpy()[:, 0]


def test_known_rates_give_the_textbook_distributions():
    x, value = COUNTS.numpy()[:, 0], np.array([0.25])
    poisson, negative_binomial, inflated, _ = LIKELIHOODS.values()
    assert_allclose(log_probability(poisson(), 3, 0), stats.poisson.logpmf(x, 3))
    assert_allclose(
        log_probability(negative_binomial(value), 3, 0), stats.nbinom.logpmf(x, 4, 4 / 7)
    )
    mixture = 0.25 * (x == 0) + 0.75 * stats.poisson.pmf(x, 4)
    assert_allclose(np.exp(log_probability(inflated(value), 3, 0)), mixture, atol=1e-12)


def test_the_gaussian_predictive_adds_the_variances():
    likelihood = LIKELIHOODS["gaussian"](np.array([4.0]), np.array([50.0]))
    assert_allclose(log_probability(likelihood, 30, 5), stats.norm.logpdf(COUNTS[:, 0], 30, 3))


@pytest.mark.parametrize(("mean", "variance"), [(0.5, 0.1), (5, 3), (100, 300)])
def test_an_uncertain_rate_is_close_to_the_gamma_mixture(mean, variance):
    exact = stats.nbinom.pmf(COUNTS[:, 0], mean**2 / variance, mean / (mean + variance))
    ours = np.exp(log_probability(LIKELIHOODS["poisson"](), mean, variance))
    assert np.abs(ours - exact).sum() / 2 < 0.04


@pytest.mark.parametrize(
    ("name", "parameter", "expected"),
    [
        ("gaussian", "noise", 0.09),
        ("negative_binomial", "alpha", 0.3),
        ("zero_inflated_poisson", "dropout", 0.3),
    ],
)
def test_noise_is_recovered(name, parameter, expected):
    rng = np.random.default_rng(0)
    mean = rng.uniform(0.2, 4, (3000, 10))
    activity = LIKELIHOODS[name].draw(mean, 0.3, rng)
    fitted = LIKELIHOODS[name].fit(Sample(activity, mean, 0 * mean, np.ones_like(mean)))
    assert_allclose(getattr(fitted, parameter), expected, rtol=0.1)
