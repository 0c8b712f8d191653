import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skmanifold import ManifoldGPDecoder
from skmanifold.manifolds import Circle
from skmanifold.metrics import (
    geodesic_distances,
    geodesic_r2_score,
    make_geodesic_scorer,
    mean_geodesic_error,
)


def test_distances_go_the_short_way_round():
    assert_allclose(geodesic_distances([359, 10], [1, 200], Circle(360)), [2, 170])
    assert_allclose(geodesic_distances([[0, 0, 0, 1]], [[0, 0, 0, -2]], "so3"), 0, atol=1e-9)
    assert_allclose(geodesic_distances([[1, 0, 0]], [[0, 1, 0]], "sphere"), np.pi / 2)


def test_r2_is_the_usual_one_in_flat_space_and_ignores_the_seam():
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=(50, 2)) * [0.1, 0.5], rng.random(50)
    predicted = y + 0.1 * rng.normal(size=y.shape)
    expected = r2_score(y, predicted, sample_weight=weights, multioutput="variance_weighted")
    assert geodesic_r2_score(y, predicted, sample_weight=weights) == pytest.approx(expected)
    assert geodesic_r2_score(y % (2 * np.pi), predicted, "torus", weights) == pytest.approx(
        expected, abs=1e-3
    )


def test_lost_labels_are_passed_over_and_lost_predictions_are_not():
    assert mean_geodesic_error([0, np.nan, 4], [1, 7, 1], sample_weight=[3, 1, 1]) == 1.5
    with pytest.raises(ValueError, match="y_pred is NaN"):
        mean_geodesic_error([0, 1], [0, np.nan])
    with pytest.raises(ValueError, match="period=360"):
        mean_geodesic_error([1, 359], [1, 359], "circle")


def test_the_scorer_hands_on_times_only_where_they_are_taken(ring):
    X, y, X_test, y_test = ring
    scorer, backwards = make_geodesic_scorer("circle"), -np.arange(1000)
    decoder = ManifoldGPDecoder("circle", prior="brownian")
    expected = mean_geodesic_error(y_test, decoder.fit(X, y).predict(X_test, backwards), "circle")
    pipeline = make_pipeline(FunctionTransformer(), decoder)
    for estimator in (decoder, pipeline, GridSearchCV(decoder, {}, cv=2).fit(X, y)):
        assert scorer(estimator, X_test, y_test, times=backwards) == pytest.approx(-expected)
        assert scorer(estimator, X_test, y_test) > -0.8 * expected
    with sklearn.config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            DummyRegressor(), X, y, scoring=scorer, params={"times": np.arange(2000)}
        )
    assert -2 < scores.mean() < -1
