import numpy as np
import pandas as pd
import pynapple as nap
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import Ridge

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.inspection import neuron_dropping_curve, shift_test_score, tuning_statistics
from skmanifold.manifolds import Circle
from skmanifold.metrics import geodesic_distances
from skmanifold.model_selection import compare_decoders

QUICK = ManifoldGPDecoder("circle", prior="brownian", calibrate=False)


def test_the_statistics_are_those_of_the_true_curves():
    X, y, rates = make_population("circle", 6000, 8, step=0.4, return_rates=True, random_state=0)
    X[:, 0], X[:, 1] = 0, np.random.default_rng(0).poisson(1, 6000)
    frame = pd.DataFrame(X, pd.to_timedelta(np.arange(6000) / 10, "s"), list("abcdefgh"))
    table = pd.DataFrame(
        tuning_statistics(ManifoldGPDecoder(Circle(360)), frame, np.degrees(y), random_state=0)
    )
    assert list(table.unit) == list("abcdefgh")
    assert_allclose(table.rate, 10 * X.mean(axis=0))
    ratios, peaks = rates / rates.mean(axis=0), np.degrees(y[rates.argmax(axis=0)])
    assert_allclose(table.information[2:], (ratios * np.log2(ratios)).mean(axis=0)[2:], rtol=0.1)
    assert geodesic_distances(table.preferred[2:], peaks[2:], Circle(360)).max() < 10
    assert (table.deviance_explained[2:] > 0.15).all()
    assert (table.p_value[2:] < 0.02).all()
    assert (table.p_value[:2] > 0.05).all()
    assert abs(table.deviance_explained[1]) < 0.003


@pytest.mark.parametrize("manifold", ["circle", "euclidean"])
def test_slow_units_that_are_not_tuned_pass_at_the_tests_level(manifold):
    rng, y = np.random.default_rng(0), make_population(manifold, 2000, 1, random_state=0)[1]
    X = gaussian_filter1d(rng.normal(size=(2000, 300)), 30, axis=0)
    table = tuning_statistics(ManifoldGPDecoder(manifold), X, y, random_state=0, n_shifts=99)
    assert 0.01 < (table["p_value"] < 0.05).mean() < 0.09
    assert np.median(table["deviance_explained"]) < 0
    assert np.isnan(table["information"]).all()


def test_information_agrees_with_pynapples_on_a_real_recording(recording):
    data = recording("hd_a2929")
    X, y = nap.TsdFrame(data["times"], data["X"]), nap.Tsd(data["times"], data["y"])
    curves = nap.compute_tuning_curves(X, y, bins=30)
    theirs = nap.compute_mutual_information(curves, X.values.mean(axis=0))["bits/spike"].values
    ours = tuning_statistics(QUICK, X, y, n_shifts=1)["information"]
    tuned = (theirs > 0.5) & (data["X"].sum(axis=0) > 1000)
    assert tuned.sum() >= 5
    assert_allclose(ours[tuned], theirs[tuned], rtol=0.08)


def test_the_error_falls_with_more_units_to_that_of_them_all(ring):
    X, y = ring[0][:900, :12].reshape(30, 30, 12), ring[1][:900].reshape(30, 30)
    curve = neuron_dropping_curve(QUICK, X, y, n_units=[12, 1, 4], n_draws=3, random_state=0)
    assert list(curve["n_units"]) == [1, 4, 12]
    assert (np.diff(curve["error"]) < 0).all()
    assert curve["std"][1] > curve["std"][2] == 0
    assert curve["error"][2] == compare_decoders({"": QUICK}, X, y, "circle", cv=3)["error"][0]
    with pytest.raises(ValueError, match="n_units"):
        neuron_dropping_curve(QUICK, X, y, n_units=[13])


def test_a_shift_test_finds_decoding_and_not_two_random_walks(ring):
    real = shift_test_score(QUICK, ring[0][:1500, :10], ring[1][:1500], n_shifts=9, random_state=0)
    assert real.p_value == 0.1
    assert real.score > 0.5 * real.shifted_scores.max()
    walks = np.random.default_rng(0).normal(size=(100, 150, 4)).cumsum(axis=1)
    tests = (
        shift_test_score(Ridge(), w[:, 1:], w[:, 0], n_shifts=4, cv=2, random_state=i)
        for i, w in enumerate(walks)
    )
    assert 0.1 < np.mean([test.p_value <= 0.2 for test in tests]) < 0.3
