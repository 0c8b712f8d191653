"""The plain call is safe however the rows arrive, and whatever company it keeps."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.metrics import mean_geodesic_error
from skmanifold.priors import Empirical

RNG = np.random.default_rng(0)
ARRIVALS = {"shuffled": RNG.permutation(3000), "thinned": np.flatnonzero(RNG.random(3000) < 0.2)}


@pytest.fixture(scope="module", params=["hd_mouse12", "s1_reach"])
def fitted(request, recording):
    """The default decoder, one of independent rows, and later rows."""
    data = recording(request.param)
    rows, manifold = [data[key][:12_000] for key in ("X", "y", "times")], str(data["manifold"])
    decoders = (ManifoldGPDecoder(manifold, prior=prior) for prior in ("auto", "occupancy"))
    return *(d.fit(*(part[:9000] for part in rows)) for d in decoders), [
        part[9000:] for part in rows
    ]


def error(decoder, X, y, times=None):
    return mean_geodesic_error(y, decoder.predict(X, times), decoder.manifold_)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("arrival", ARRIVALS)
def test_rows_out_of_order_do_as_well_as_independent_ones(fitted, arrival, timed):
    decoder, independent, rows = fitted
    X, y, times = (part[ARRIVALS[arrival]] for part in rows)
    posterior = decoder.predict_posterior(X, times if timed else None)
    assert mean_geodesic_error(y, posterior.mean, decoder.manifold_) < 1.03 * error(
        independent, X, y
    )
    assert 0.83 < posterior.covers(y).mean() < 0.96


def test_rows_in_order_keep_their_dynamics_and_single_rows_need_none(fitted):
    decoder, independent, (X, y, times) = fitted
    assert (
        error(decoder, X, y) < 1.05 * error(decoder, X, y, times) < 0.8 * error(independent, X, y)
    )
    singly = np.concatenate([decoder.predict(x[None]) for x in X[::30]])
    assert mean_geodesic_error(y[::30], singly, decoder.manifold_) < 1.03 * error(
        independent, X[::30], y[::30]
    )


@pytest.mark.parametrize("n_values", [6, 400])
def test_training_rows_sorted_by_their_labels(n_values):
    rng, values = np.random.default_rng(0), np.linspace(0, 6, n_values, endpoint=False)
    y = np.r_[np.sort(np.resize(values, 400)), rng.choice(values, 1000)]
    X = rng.poisson(0.3 + 2 * np.exp(2 * np.cos(y[:, None] - np.arange(20) / 3.2) - 2))
    order = rng.permutation(400)
    in_order, shuffled = (ManifoldGPDecoder("circle").fit(X[r], y[r]) for r in (slice(400), order))
    assert error(in_order, X[400:], y[400:]) < 1.1 * error(shuffled, X[400:], y[400:])
    assert 0.85 < in_order.predict_posterior(X[400:]).covers(y[400:]).mean() < 0.99


def test_true_times_do_no_harm_once_the_slow_rows_are_gone(recording):
    data = recording("ca1_bond")
    moving = np.linalg.norm(np.gradient(data["y"], axis=0), axis=1) > 2
    X, y, times = (data[key][moving] for key in ("X", "y", "times"))
    train, test = np.split(np.arange(len(X)), [3 * len(X) // 4])
    timed = error(
        ManifoldGPDecoder().fit(X[train], y[train], times[train]), X[test], y[test], times[test]
    )
    assert timed < 1.1 * error(ManifoldGPDecoder().fit(X[train], y[train]), X[test], y[test])


@pytest.mark.parametrize("n_factors", [2, 8])
def test_sensors_that_share_their_noise_do_as_well_as_with_ridge(n_factors):
    rng = np.random.default_rng(n_factors)
    y = rng.uniform(0, 2 * np.pi, 3250)
    X = np.c_[np.cos(y), np.sin(y)] @ rng.normal(size=(2, 50)) + rng.normal(0, 2, (3250, 50))
    X += rng.normal(size=(3250, n_factors)) @ rng.normal(0, 3, (n_factors, 50))
    models = (
        ManifoldGPDecoder("circle"),
        ManifoldTargetRegressor(RidgeCV(np.logspace(0, 4, 9)), "circle"),
    )
    ours, ridge = (error(model.fit(X[:250], y[:250]), X[250:], y[250:]) for model in models)
    assert ours < 1.02 * ridge


def answers(ring):
    chain = {"prior": Empirical(0.3, 0), "conditional_steps": 2, "correlated_noise": 0.5}
    for settings in (chain, {"prior": "autoregressive"}):
        decoder = ManifoldGPDecoder("circle", tempering=1, **settings).fit(*ring[:2])
        posterior = decoder.predict_posterior(ring[0])
        yield from (posterior.mean, posterior.std, posterior.elbo, posterior[:9].proba())
        yield from (decoder.stream().step(ring[2][0]).std, decoder.tuning_curves([1], True))


@pytest.fixture(scope="module")
def expected(ring):
    return list(answers(ring))


@pytest.mark.parametrize(
    ("setter", "value", "usual"),
    [
        (torch.set_default_dtype, torch.float64, torch.float32),
        (torch.set_default_device, "meta", None),
        (torch.set_float32_matmul_precision, "medium", "highest"),
        (lambda on: torch.set_autocast_enabled("cpu", on), True, False),
        (torch.set_grad_enabled, False, True),
    ],
)
def test_no_global_setting_of_torch_changes_a_result(ring, expected, setter, value, usual):
    setter(value)
    try:
        found = list(answers(ring))
    finally:
        setter(usual)
    for a, b in zip(expected, found, strict=True):
        assert_array_equal(a, b)


def test_a_generator_is_a_seed(ring):
    def answer(seed):
        decoder = ManifoldGPDecoder(
            "circle", prior="empirical", random_state=np.random.default_rng(seed)
        )
        return decoder.fit(ring[0][:300], ring[1][:300]).predict(ring[2])

    assert_array_equal(answer(1), answer(1))
    assert not np.array_equal(answer(1), answer(2))


def test_the_seed_sways_no_choice(ring):
    fits = (ManifoldGPDecoder("circle", random_state=s).fit(*ring[:2]) for s in (1, 2))
    assert_array_equal(*([each["error"] for each in fit.candidates_] for fit in fits))


@pytest.mark.parametrize("manifold", ["circle", "euclidean"])
def test_out_of_fold_probabilities_name_their_cause(ring, manifold):
    with pytest.raises(ValueError, match="cross_val_predict"):
        cross_val_predict(
            ManifoldGPDecoder(manifold), ring[0][:90], ring[1][:90], cv=2, method="predict_proba"
        )
