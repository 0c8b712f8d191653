"""All of a posterior's methods describe one distribution, calibrated or not."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle
from skmanifold.posteriors.calibration import Calibration

CALIBRATIONS = [
    Calibration(),
    Calibration(2.0, 0.2, None, np.array([0.5])),
    Calibration(1.0, 0.1, np.array([0.1]), np.array([0.5])),
]


@pytest.fixture(
    scope="module",
    params=[
        ("uniform", "grid"),
        ("brownian", "grid"),
        ("brownian", "gaussian"),
        ("empirical", "grid"),
    ],
    ids=str,
)
def decoder(request, ring):
    return ManifoldGPDecoder("circle", prior=request.param[0], inference=request.param[1]).fit(
        *ring[:2]
    )


@pytest.fixture(params=range(len(CALIBRATIONS)))
def posterior(request, decoder, ring):
    decoder = pickle.loads(pickle.dumps(decoder))
    model = replace(decoder._fitted.model, calibration=CALIBRATIONS[request.param])
    decoder._fitted = replace(decoder._fitted, model=model)
    return decoder.predict_posterior(ring[2][:30]), decoder.nodes_


def test_samples_have_the_mean_the_std_and_the_coverage(posterior):
    posterior, _ = posterior
    samples = posterior.sample(3000, random_state=0)
    offsets = Circle().log(posterior.mean, samples)
    assert np.abs(np.sin(offsets).mean(axis=0) / posterior.std).max() < 0.08
    assert_allclose(np.sqrt((offsets**2).mean()), np.sqrt((posterior.std**2).mean()), rtol=0.03)
    levels = np.array([posterior.credible_level(sample) for sample in samples[:150]])
    assert_allclose([(levels <= 0.5).mean(), (levels <= 0.9).mean()], [0.5, 0.9], atol=0.04)


def test_the_density_integrates_to_the_probabilities(posterior):
    posterior, nodes = posterior
    density = np.exp([posterior.log_density(np.full(30, node)) for node in nodes]).T
    assert_allclose(density * 2 * np.pi / len(nodes), posterior.proba(), atol=2e-3)
    assert (posterior.log_density(posterior.mode) >= np.log(density.max(axis=1)) - 1e-6).all()


def test_a_sample_is_a_path_under_a_temporal_prior(decoder, ring):
    posterior = decoder.predict_posterior(ring[2][:200])
    offsets = Circle().log(posterior.mean, posterior.sample(100, random_state=0))
    correlation = np.corrcoef(offsets[:, 1:].ravel(), offsets[:, :-1].ravel())[0, 1]
    assert correlation > 0.25 if decoder.prior_.temporal else abs(correlation) < 0.05


@pytest.mark.parametrize("manifold", ["sphere", "so3"])
def test_a_gaussian_density_is_normalised_on_a_curved_manifold(manifold):
    X, y = make_population(manifold, 800, step=1, random_state=0)
    decoder = ManifoldGPDecoder(manifold, prior="uniform", inference="gaussian").fit(X, y)
    points = decoder.manifold_.uniform(20_000, y.shape[1], np.random.default_rng(0))
    many = decoder.predict_posterior(X[:1])[np.zeros(20_000, dtype=int)]
    volume = 4 * np.pi if manifold == "sphere" else 8 * np.pi**2
    assert_allclose(np.exp(many.log_density(points)).mean() * volume, 1, atol=0.1)


def test_the_bound_is_the_log_probability_of_the_rows(ring):
    X, y, X_test, _ = ring
    decoder = ManifoldGPDecoder("circle", likelihood="poisson", prior="uniform").fit(X, y)
    at_nodes = stats.poisson.logpmf(X_test[:100, None], decoder.tuning_curves(decoder.nodes_)).sum(
        axis=2
    )
    exact = (logsumexp(at_nodes, axis=1) - np.log(len(decoder.nodes_))).sum()
    assert_allclose(decoder.predict_posterior(X_test[:100]).elbo, exact, rtol=1e-3)
    for prior in ("uniform", "brownian"):
        on_nodes, gaussian = (
            decoder.set_params(inference=i).predict_posterior(X_test, prior=prior).elbo
            for i in ("grid", "gaussian")
        )
        assert_allclose(gaussian, on_nodes, rtol=3e-3)


def test_a_posterior_is_small_and_ignores_later_changes_to_x(ring):
    decoder = ManifoldGPDecoder("circle", prior="brownian", n_nodes=500).fit(*ring[:2])
    X = np.tile(ring[2], (20, 1))
    expected = decoder.predict(X)
    posterior = decoder.predict_posterior(X)
    X[:] = 0
    tracemalloc.start()
    assert np.isfinite(posterior.std).all()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < len(X) * 500 / 2
    assert_array_equal(posterior.mean, expected)


def test_lost_labels_and_bad_levels(decoder, ring):
    posterior = decoder.predict_posterior(ring[2][:2])
    assert np.isnan(posterior.log_density([np.nan, 1])).tolist() == [True, False]
    assert not posterior.covers([np.nan, 1], 1.0)[0]
    with pytest.raises(ValueError, match="fraction"):
        posterior.covers([0, 1], 90)


def test_lost_labels_are_left_out_of_the_coverage(decoder, ring):
    posterior, lost = decoder.predict_posterior(ring[2]), np.arange(1000) % 3 == 0
    share = posterior.covers(np.where(lost, np.nan, ring[3])).mean()
    assert share == posterior.covers(ring[3])[~lost].mean()


@pytest.mark.parametrize("index", [7, slice(5, 20, 2), [9, 2, 9], np.arange(30) % 4 == 0], ids=repr)
def test_it_slices_and_pickles(posterior, ring, index):
    whole, rows = posterior[0], np.atleast_1d(np.arange(30)[index])
    part = pickle.loads(pickle.dumps(whole[index]))
    for name in ("mean", "mode", "std", "covariance"):
        assert_allclose(getattr(part, name), getattr(whole, name)[rows])
    assert_allclose(part.proba(), whole.proba()[rows])
    assert_allclose(part.log_density(ring[3][rows]), whole.log_density(ring[3][:30])[rows])
    assert_allclose(part.sample(3, random_state=0), whole.sample(3, random_state=0)[:, rows])
    assert (len(part), part.elbo) == (len(rows), whole.elbo)


@pytest.mark.parametrize("inference", ["grid", "gaussian"])
def test_the_covariance_is_that_of_the_samples(inference):
    X, y = make_population("euclidean", 1500, random_state=0)
    decoder = ManifoldGPDecoder(prior="brownian", inference=inference).fit(X, y @ [[1, 1], [0, 1]])
    posterior = decoder.predict_posterior(X[:10])
    offsets = posterior.sample(6000, random_state=0) - posterior.mean
    sampled = np.einsum("nti,ntj->tij", offsets, offsets) / 6000
    assert_allclose(posterior.covariance, sampled, atol=0.08 * sampled.max())
    assert_allclose(np.einsum("tii->t", posterior.covariance), posterior.std**2, rtol=1e-4)
