import random

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, ExpSineSquared
from sklearn.utils.validation import check_is_fitted

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.decoder.fitting import learning
from skmanifold.manifolds import SO3, Circle, Euclidean, Product
from skmanifold.metrics import geodesic_distances, mean_geodesic_error
from skmanifold.priors import Autoregressive, Brownian, Empirical

HEADING_AND_PLACE = Product([(Circle(), 1), (Euclidean(), 2)])
MANIFOLDS = [
    ("circle", 1),
    ("torus", 2),
    ("sphere", 2),
    ("so3", 3),
    ("euclidean", 5),
    (HEADING_AND_PLACE, 3),
]
PRIORS = ["uniform", "occupancy", "brownian", "autoregressive", "empirical", "auto"]
LIKELIHOODS = ["gaussian", "poisson", "negative_binomial", "zero_inflated_poisson"]


@pytest.mark.parametrize("j", range(len(PRIORS)), ids=PRIORS)
@pytest.mark.parametrize("i", range(len(MANIFOLDS)), ids=[str(m)[:9] for m, _ in MANIFOLDS])
def test_every_manifold_prior_and_likelihood_decodes_and_streams(i, j):
    (manifold, d), likelihood = MANIFOLDS[i], LIKELIHOODS[(i + j) % 4]
    X, y = make_population(
        manifold, 560, dimension=d, likelihood=likelihood, step=0.4, peaks=(3, 6), random_state=0
    )
    decoder = ManifoldGPDecoder(
        manifold, likelihood=likelihood, prior=PRIORS[j], n_nodes=400, n_inducing=120
    )
    decoder.fit(X[:500], y[:500])
    X, y, times = X[500:], y[500:], np.r_[:20, 23:43, :20]
    posterior = decoder.predict_posterior(X, times)
    assert decoder.score(X, y, times) > 0.5
    assert (
        posterior.mean.shape == posterior.mode.shape == posterior.sample(2, 0).shape[1:] == y.shape
    )
    assert np.isfinite([*posterior.std, *posterior.log_density(y), posterior.elbo]).all()
    assert_allclose(decoder.predict_proba(X, times).sum(axis=1), 1)

    causal, stream = decoder.predict_posterior(X, times, causal=True), decoder.stream()
    bins = [stream.step(x, time) for x, time in zip(X, times, strict=True)]
    assert (
        geodesic_distances(causal.mean, np.concatenate([b.mean for b in bins]), manifold).max()
        < 1e-6
    )
    assert_allclose([b.std[0] for b in bins], causal.std, atol=1e-3)
    assert_allclose(sum(b.elbo for b in bins), causal.elbo, rtol=1e-6)


def test_probabilities_follow_the_nodes_on_a_field_that_is_not_square():
    X, y = make_population("euclidean", 2500, random_state=0)
    y = y * [100, 40] + [500, -40]
    decoder = ManifoldGPDecoder(prior="brownian", n_nodes=900, inference="grid").fit(
        X[:2000], y[:2000]
    )
    assert [len(np.unique(column)) for column in decoder.nodes_.T] == [47, 19]
    assert_allclose(
        decoder.predict_proba(X[2000:]) @ decoder.nodes_, decoder.predict(X[2000:]), atol=1e-2
    )
    assert decoder.score(X[2000:], y[2000:]) > 0.9


def test_answers_are_finer_than_the_nodes():
    X, y = make_population("circle", 2500, peaks=(20, 40), random_state=0)
    decoder = ManifoldGPDecoder("circle", prior="uniform", n_nodes=12).fit(X[:2000], y[:2000])
    assert (len(decoder.nodes_), decoder.inference_) == (12, "gaussian")
    assert mean_geodesic_error(y[2000:], decoder.predict(X[2000:]), "circle") < 0.04


@pytest.mark.parametrize("inference", ["grid", "gaussian"])
def test_nothing_happens_at_the_seam(ring, inference):
    X, y, X_test, _ = ring
    decoder = ManifoldGPDecoder("circle", prior="brownian", inference=inference, calibrate=False)
    plain, turned = (
        decoder.fit(X, (y + turn) % (2 * np.pi)).predict(X_test) - turn for turn in (0, 2)
    )
    assert geodesic_distances(plain, turned, "circle").max() < 0.01


def test_the_order_of_a_quaternion_changes_nothing():
    X, y = make_population("so3", 700, step=0.5, random_state=0)
    last = ManifoldGPDecoder("so3", prior="brownian").fit(X[:600], y[:600]).predict(X[600:])
    first = (
        ManifoldGPDecoder(SO3(True), prior="brownian")
        .fit(X[:600], np.roll(y[:600], 1, 1))
        .predict(X[600:])
    )
    assert geodesic_distances(last, np.roll(first, -1, 1), "so3").max() < 0.02


def test_the_factors_of_a_product_may_have_any_units():
    X, y = make_population(HEADING_AND_PLACE, 1200, step=0.3, random_state=0)
    decoder = ManifoldGPDecoder(HEADING_AND_PLACE, prior="brownian", calibrate=False)
    plain, scaled = (
        decoder.fit(X[:1000], y[:1000] * u).predict(X[1000:]) / u
        for u in (1, np.array([1, 500, 500]))
    )
    assert geodesic_distances(plain, scaled, HEADING_AND_PLACE).mean() < 0.01


def test_tuning_curves_are_in_the_unit_of_x():
    X, y, rates = make_population("circle", 3000, step=1, return_rates=True, random_state=0)
    for activity, truth in ((X, rates), (100 + 3.5 * X, 100 + 3.5 * rates)):
        mean, std = ManifoldGPDecoder("circle").fit(activity, y).tuning_curves(y, return_std=True)
        assert np.abs(mean - truth).mean() < 0.07 * truth.std()
        assert (np.abs(mean - truth) < 2 * std).mean() > 0.88


def test_weights_drop_rows_and_repeat_them(ring):
    X, y, X_test, _ = ring
    decoder = ManifoldGPDecoder("circle", likelihood="poisson", prior="uniform", calibrate=False)
    weights = np.arange(2000) % 3
    weighted = decoder.fit(X, np.where(weights, y, 0), sample_weight=weights).predict(X_test)
    repeated = decoder.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict(X_test)
    assert geodesic_distances(weighted, repeated, "circle").mean() < 0.003


@pytest.mark.parametrize("prior", ["uniform", Empirical(0.3, 0)])
def test_kernels_that_differ_give_answers_that_differ(ring, prior):
    kernels = ["rbf", "matern32", "matern52", RBF(0.3), RBF(3.0), ConstantKernel(1e-3) * RBF(3.0)]
    scores = [
        ManifoldGPDecoder("circle", k, prior=prior, tempering=1, correlated_noise=0)
        .fit(*ring[:2])
        .score(*ring[2:])
        for k in kernels
    ]
    assert len(set(np.round(scores, 7))) == len(kernels)
    assert min(scores) > 0.8


def test_settings_made_by_hand_stand(ring):
    prior = Empirical(motion=0.2, n_states=90)
    decoder = ManifoldGPDecoder(
        "circle", prior=prior, tempering=0.8, correlated_noise=0.4, conditional_steps=3
    )
    decoder.fit(*ring[:2])
    assert (decoder.tempering_, decoder.correlated_noise_, decoder.conditional_steps_) == (
        0.8,
        0.4,
        3,
    )
    assert (decoder.prior_.motion, decoder.prior_.n_states) == (0.2, 90)
    assert prior.slow_state is None
    assert decoder.prior_.slow_state is not None


def test_auto_finds_that_trials_are_independent(ring):
    order = np.random.default_rng(0).permutation(2000)
    assert (
        not ManifoldGPDecoder("circle", prior="auto")
        .fit(ring[0][order], ring[1][order])
        .prior_.temporal
    )


@pytest.mark.parametrize("prior", PRIORS)
def test_degenerate_training_rows_still_give_a_finite_posterior(ring, prior):
    X, y = ring[0][:60], np.c_[ring[1][:60], np.zeros(60)]
    for activity, labels in ((X[:5], y[:5]), (0 * X, y), (X, 0 * y), (y, y)):
        decoder = ManifoldGPDecoder(prior=prior, n_nodes=100).fit(activity, labels)
        posterior = decoder.predict_posterior(activity)
        assert np.isfinite([*posterior.std, *posterior.log_density(labels), posterior.elbo]).all()


def test_a_prior_at_decode_time_equals_a_refit(ring):
    X, y, X_test, _ = ring
    fitted = ManifoldGPDecoder("circle", prior="empirical", calibrate=False).fit(X, y)
    for prior in ("uniform", "occupancy", Brownian(0.3), Autoregressive(2)):
        refitted = ManifoldGPDecoder("circle", prior=prior, calibrate=False).fit(X, y)
        assert_allclose(
            fitted.predict_posterior(X_test, prior=prior).mean, refitted.predict(X_test), atol=1e-5
        )
    with pytest.raises(ValueError, match="needs a refit"):
        refitted.predict_posterior(X_test, prior="empirical")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"manifold": "ring"}, "manifold must be one of 'euclidean', 'circle'"),
        ({"kernel": "matern"}, "kernel must be one of 'rbf', 'matern32'"),
        ({"kernel": ExpSineSquared(0.5, 1.0)}, "not positive definite"),
        ({"likelihood": "poison"}, "likelihood must be one of 'auto', 'poisson'"),
        ({"prior": "brownain"}, "prior must be one of 'uniform'"),
        ({"prior": Brownian(-1)}, "scale must be a number above 0"),
        ({"prior": Brownian([1, 2])}, "one for each of the 1"),
        ({"prior": Autoregressive(0)}, "order must be an integer"),
        ({"prior": "autoregressive", "inference": "grid"}, "state for every recent path"),
        ({"prior": "empirical", "inference": "gaussian"}, "states are discrete"),
        ({"lag": -1}, "lag must be an integer of at least 0 and at most 64"),
        ({"inference": "exact"}, "inference must be one of"),
        ({"n_nodes": 10**9}, "n_nodes must be an integer of at least 2 and at most 16,384"),
        ({"n_nodes": 5000}, "limit is 4,096"),
        ({"n_inducing": 0.5}, "n_inducing must be an integer"),
        ({"calibrate": "yes"}, "calibrate must be True or False"),
        ({"prior": "uniform", "conditional_steps": 5}, "needs prior="),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda:99"}, "needs a CUDA GPU"),
        ({"manifold": Circle(-1)}, "period must be a positive number"),
        ({"manifold": HEADING_AND_PLACE}, "factors take 3 columns and y has 1"),
    ],
)
def test_bad_parameters_are_named(ring, parameters, message):
    with pytest.raises(ValueError, match=message):
        ManifoldGPDecoder("circle").set_params(**parameters).fit(*ring[:2])


def test_too_many_units_are_refused():
    with pytest.raises(ValueError, match="20,001 units, and the limit is 20,000"):
        ManifoldGPDecoder().fit(np.eye(10, 20_001), np.arange(10))


def test_an_interrupted_fit_leaves_the_estimator_as_it_was(ring, monkeypatch):
    X, y, X_test, _ = ring
    fresh, fitted = ManifoldGPDecoder("circle"), ManifoldGPDecoder("circle").fit(X, y)
    before = fitted.predict(X_test)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(learning, "_calibrated", interrupt)
    for decoder in (fresh, fitted):
        with pytest.raises(KeyboardInterrupt):
            decoder.fit(X[:, :7], y)
    assert_array_equal(fitted.predict(X_test), before)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)


def test_a_fit_repeats_and_touches_no_global_state(ring):
    def state():
        generators = (
            np.random.get_state()[1].tolist(),
            random.getstate(),
            torch.get_rng_state().tolist(),
        )
        return (
            generators,
            torch.get_num_threads(),
            torch.get_default_dtype(),
            torch.is_grad_enabled(),
        )

    before = state()
    decoder = ManifoldGPDecoder("circle", prior="empirical", conditional_steps=2)
    runs = [
        decoder.set_params(random_state=seed).fit(ring[0][:300], ring[1][:300]).predict(ring[2])
        for seed in (1, 1, 2, None)
    ]
    decoder.predict_posterior(ring[2][:20]).sample()
    assert_array_equal(runs[0], runs[1])
    assert not np.array_equal(runs[0], runs[2])
    assert state() == before


def test_progress_shows_only_when_asked(ring, capsys):
    decoder = ManifoldGPDecoder("circle", prior="empirical").fit(ring[0][:300], ring[1][:300])
    decoder.predict(ring[2])
    assert capsys.readouterr().err == ""
    decoder.set_params(verbose=True).fit(ring[0][:300], ring[1][:300]).predict(ring[2])
    shown = capsys.readouterr().err
    assert "choosing settings" in shown
    assert "1000/1000" in shown
