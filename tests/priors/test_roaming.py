"""The chain that learns from copies of the training path, and when it joins an average."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import mean_geodesic_error
from skmanifold.priors import Brownian, Empirical
from skmanifold.priors.empirical import Roaming
from skmanifold.priors.empirical.roaming import with_copies

SETTINGS = {"tempering": 1, "correlated_noise": 0, "calibrate": False}


def turning(speed, seed):
    y = (speed * np.arange(600)) % (2 * np.pi)
    rates = 0.6 * np.exp(2 * (np.cos(y[:, None] - np.linspace(0, 6, 12)) - 1))
    return np.random.default_rng(seed).poisson(rates), y


def test_it_follows_a_path_that_training_took_only_the_other_way():
    (X, y), (later, truth) = turning(0.1, 0), turning(-0.1, 1)
    plain, roaming = (
        ManifoldGPDecoder("circle", prior=kind(n_states=120), **SETTINGS).fit(X, y).predict(later)
        for kind in (Empirical, Roaming)
    )
    errors = [mean_geodesic_error(truth, each, manifold="circle") for each in (plain, roaming)]
    assert errors[1] < 0.5 * errors[0]


def test_copies_keep_their_rows_gaps_and_are_held_out_with_them():
    X, y = turning(0.1, 0)
    times = np.arange(600) + 5 * (np.arange(600) >= 100)
    with patch.object(Empirical, "fit", autospec=True, side_effect=Empirical.fit) as fit:
        ManifoldGPDecoder("circle", prior=Empirical(n_states=20), **SETTINGS).fit(X, y, times)
    trajectory = replace(fit.call_args.args[1], weights=1.0 * (np.arange(600) >= 50))
    copies = with_copies(trajectory)
    assert_array_equal(
        np.flatnonzero((copies.steps > 1) & (copies.steps < np.inf)), [100, 1100, 1300, 2300]
    )
    assert_array_equal(np.flatnonzero(np.isinf(copies.steps)), [0, 600, 1200, 1800])
    assert_array_equal(
        np.flatnonzero(copies.weights == 0), np.r_[:50, 1150:1250, 2350:2400], strict=True
    )


@pytest.mark.parametrize("manifold", ["circle", "euclidean"])
def test_a_true_walk_is_left_alone(manifold):
    decoder = ManifoldGPDecoder(manifold).fit(*make_population(manifold, 3000, 25, random_state=0))
    assert isinstance(decoder.prior_, Brownian)
    assert not decoder._fitted.companions


@pytest.mark.filterwarnings("ignore:Set aside", "ignore:This activity does not fit")
def test_it_betters_a_walk_on_a_short_recording_and_adapts_with_it(recording):
    X, y = (recording("ca1_openfield_r2192")[name] for name in "Xy")
    train, early, test = slice(1082, 1982), slice(1982, 3500), slice(1082)
    both = ManifoldGPDecoder().fit(X[train], y[train])
    assert isinstance(both.prior_, Brownian)
    walk = both._copy()
    walk._fitted = replace(both._fitted, companions=())

    def error(decoder, X):
        return mean_geodesic_error(y[test], decoder.predict(X[test]))

    assert error(both, X) < 0.97 * error(walk, X)
    moved = X.copy()
    moved[:, ::3] = np.roll(X[:, ::3], 1, axis=1)
    frozen = error(both, moved)
    adapted, alone = (error(each.partial_fit(moved[early]), moved) for each in (both, walk))
    assert adapted < 0.97 * min(frozen, alone)
