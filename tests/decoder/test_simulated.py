"""Accuracy and coverage where the truth is known."""

import numpy as np
import pytest

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import mean_geodesic_error
from skmanifold.priors import Empirical


def decode(manifold, data, n_train=3000, **parameters):
    X, y = data
    decoder = ManifoldGPDecoder(manifold, **{"prior": "uniform", **parameters}).fit(
        X[:n_train], y[:n_train]
    )
    posterior = decoder.predict_posterior(X[n_train:])
    error = mean_geodesic_error(y[n_train:], posterior.mean, manifold)
    return error, posterior.covers(y[n_train:], 0.9).mean(), decoder


@pytest.mark.parametrize(
    ("manifold", "d"),
    [
        ("circle", 1),
        ("torus", 2),
        ("torus", 4),
        ("sphere", 2),
        ("sphere", 3),
        ("so3", 3),
        ("euclidean", 3),
        ("euclidean", 6),
    ],
)
def test_regions_are_honest_and_time_helps(manifold, d):
    data = make_population(manifold, 6000, dimension=d, random_state=0)
    uniform, brownian = (decode(manifold, data, 4000, prior=p) for p in ("uniform", "brownian"))
    # In six dimensions these rows are a handful of independent places, as the manual's limits say.
    for _, coverage, _ in (uniform, brownian):
        assert (0.8 if d == 6 else 0.85) <= coverage <= 0.95
    assert brownian[0] <= 0.9 * uniform[0]


@pytest.mark.parametrize(
    "likelihood", ["poisson", "negative_binomial", "zero_inflated_poisson", "gaussian"]
)
def test_auto_finds_the_likelihood(likelihood):
    X, y = make_population("circle", 6000, likelihood=likelihood, peaks=(2, 6), random_state=0)
    if likelihood == "gaussian":  # whole and positive, so that only the fit can tell
        X = np.rint(10 + 2 * X)
    matching, auto, poisson = (
        decode("circle", (X, y), likelihood=name) for name in (likelihood, "auto", "poisson")
    )
    assert auto[2].likelihood_ == likelihood
    assert matching[0] <= poisson[0]
    assert auto[0] <= 1.02 * matching[0]


@pytest.mark.parametrize("manifold", ["circle", "sphere", "so3"])
def test_momentum_helps_the_autoregressive_prior(manifold):
    data = make_population(manifold, 4500, momentum=0.95, random_state=0)
    (smooth, coverage, _), (rough, *_) = (
        decode(manifold, data, prior=p) for p in ("autoregressive", "brownian")
    )
    assert smooth <= 0.95 * rough
    assert 0.85 <= coverage <= 0.95


@pytest.mark.parametrize("prior", ["uniform", "brownian"])
def test_gaussian_inference_keeps_up_on_weak_sparse_counts(prior):
    data = make_population("circle", 6000, 20, peaks=(0.1, 0.5), baseline=0.02, random_state=0)
    gaussian, grid = (
        decode("circle", data, prior=prior, inference=i)[0] for i in ("gaussian", "grid")
    )
    assert gaussian <= 1.05 * grid


@pytest.mark.parametrize("likelihood", ["poisson", "negative_binomial", "gaussian"])
def test_exposure_carries_over_to_longer_bins(likelihood):
    covered = []
    for seed in range(4):  # each is calibrated on only 480 of the longer bins
        X, y = make_population("circle", 9000, likelihood=likelihood, random_state=seed)
        decoder = ManifoldGPDecoder("circle", prior="uniform").fit(X[:3000], y[:3000])
        longer = X[3000:].reshape(2000, 3, -1).sum(axis=1)
        covered.append(decoder.predict_posterior(longer, exposure=3).covers(y[3001::3]))
    assert 0.86 <= np.mean(covered) <= 0.94


@pytest.mark.parametrize("prior", ["uniform", "brownian"])
@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
@pytest.mark.parametrize("seed", range(3))
def test_regions_cover_an_arc_that_training_never_saw(prior, likelihood, seed):
    X, y = make_population("circle", 8000, likelihood=likelihood, random_state=seed)
    seen, train = y > 2 * np.pi / 3, np.arange(8000) < 4000
    decoder = ManifoldGPDecoder("circle", prior=prior)
    decoder.fit(X[seen & train], y[seen & train], times=np.flatnonzero(seen & train))
    assert decoder.predict_posterior(X[4000:]).covers(y[4000:], 0.9)[~seen[4000:]].mean() >= 0.75


def test_many_units_with_huge_overdispersed_counts():
    data = make_population(
        "circle",
        1500,
        1500,
        likelihood="negative_binomial",
        noise=0.3,
        peaks=(200, 800),
        baseline=50,
        step=0.3,
        random_state=0,
    )
    error, coverage, _ = decode("circle", data, 1000, prior="brownian")
    assert error < 0.02
    assert coverage > 0.8


@pytest.mark.parametrize("inference", ["grid", "auto"])
def test_the_estimate_moves_when_steps_are_far_finer_than_the_nodes(inference):
    y = np.arange(9000) * 0.002 % (2 * np.pi)
    X = np.random.default_rng(0).poisson(
        0.05 + np.exp(3 * (np.cos(y[:, None] - np.arange(20) / 3.2) - 1))
    )
    assert (
        decode("circle", (X, y), 6000, prior="brownian", n_nodes=40, inference=inference)[0] < 0.06
    )


def test_calibration_mends_regions_that_are_too_narrow():
    X, y = make_population("circle", 6000, peaks=(3, 6), random_state=0)
    y = y + 0.2 * np.random.default_rng(0).standard_t(5, 6000)
    for inference in ("grid", "gaussian"):
        raw, mended = (
            decode("circle", (np.tile(X, 3), y), inference=inference, calibrate=c)[1]
            for c in (False, True)
        )
        assert raw < 0.6
        assert 0.86 < mended < 0.94


def test_a_fold_does_not_know_the_path_that_it_holds_out():
    X, y = make_population("euclidean", 3000, 60, dimension=12, random_state=1)
    decoder = ManifoldGPDecoder(prior=Empirical(n_states=300)).fit(X[:1500], y[:1500])
    promised = min(each["error"] for each in decoder.candidates_)
    assert promised > 0.8 * np.linalg.norm(decoder.predict(X[1500:]) - y[1500:], axis=1).mean()


def test_in_many_dimensions_the_default_is_a_walk_with_honest_regions():
    X, y = make_population("euclidean", 6000, 100, dimension=12, random_state=1)
    posterior = ManifoldGPDecoder().fit(X[:3000], y[:3000]).predict_posterior(X[3000:])
    walk = ManifoldGPDecoder(prior="brownian").fit(X[:3000], y[:3000]).predict(X[3000:])
    ours, usual = (mean_geodesic_error(y[3000:], z, "euclidean") for z in (posterior.mean, walk))
    assert ours < 1.1 * usual
    assert posterior.covers(y[3000:]).mean() > 0.8
