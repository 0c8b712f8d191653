"""In five dimensions most new rows are where the tuning curves are unsure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import mean_geodesic_error
from skmanifold.posteriors.calibration import Trend

X, y = make_population("euclidean", 2600, dimension=5, random_state=0)


@pytest.fixture(scope="module")
def decoder():
    fitted = ManifoldGPDecoder(prior="brownian").fit(X[:2000], y[:2000])
    assert fitted.calibration_.trend is not None
    return fitted


def test_a_known_growth_is_recovered_and_none_is_invented():
    rng = np.random.default_rng(0)
    doubts, squared = rng.uniform(0.02, 0.4, 5000), rng.chisquare(5, 5000)
    assert Trend.fit(doubts, squared * (1 + 4 * doubts), 5, 5) == pytest.approx((1, 4), rel=0.25)
    assert Trend.fit(doubts, squared * 3, 5, 5) is None


def test_it_lowers_the_error_and_raises_the_density(decoder):
    plain = ManifoldGPDecoder(prior="brownian", calibrate=False).fit(X[:2000], y[:2000])
    before, after = (d.predict_posterior(X[2000:]) for d in (plain, decoder))
    errors = [mean_geodesic_error(y[2000:], posterior.mean) for posterior in (before, after)]
    assert errors[1] < 0.97 * errors[0]
    assert after.log_density(y[2000:]).mean() > before.log_density(y[2000:]).mean() + 0.2


def test_paths_and_the_stream_follow_it(decoder):
    rows = X[2000:2020]
    posterior, step = decoder.predict_posterior(rows), decoder.stream().step
    squares = (posterior.sample(4000, random_state=0) - posterior.mean) ** 2
    assert_allclose(np.sqrt(squares.sum(axis=2).mean(axis=0)), posterior.std, rtol=0.05)
    causal = decoder.predict_posterior(rows, causal=True).mean
    assert_allclose([step(x).mean[0] for x in rows], causal, atol=1e-3)
