import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import AdaBoostRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.manifolds import Circle
from skmanifold.metrics import mean_geodesic_error
from skmanifold.preprocessing import LagFeatures


@pytest.mark.parametrize(
    ("name", "manifold", "error", "slack"),
    [("ring", "circle", 0.247, 0.001), ("so3", "so3", 0.78, 0.01)],
)
def test_the_published_baselines(recording, name, manifold, error, slack):
    data = recording(f"reference_{name}")
    ridge = ManifoldTargetRegressor(RidgeCV(alphas=np.logspace(-4, 4, 51)), manifold)
    predicted = ridge.fit(data["X_train"], data["y_train"]).predict(data["X_test"])
    assert mean_geodesic_error(data["y_test"], predicted, manifold) == pytest.approx(
        error, abs=slack
    )


def test_a_regressor_of_one_output_and_labels_in_degrees(ring):
    X, y, X_test, y_test = ring
    model = ManifoldTargetRegressor(SVR(C=50), Circle(360)).fit(X[:600], np.degrees(y[:600]) - 180)
    assert len(model.regressors_) == 2
    assert model.predict(X_test).min() < -90
    assert model.score(X_test, np.degrees(y_test) - 180) > 0.8


@pytest.mark.parametrize("routing", [False, True])
def test_lags_get_times_and_see_the_rows_whose_labels_are_lost(ring, routing):
    X, y = ring[0], np.where(np.arange(2000) % 7, ring[1], np.nan)
    times, weights, kept = np.arange(2000) % 10, 1 + np.arange(2000) % 3, ~np.isnan(y)
    lagged = LagFeatures(2, 1).fit_transform(X, times=times)
    by_hand = make_pipeline(StandardScaler(), Ridge(100)).fit(
        lagged[kept], y[kept], ridge__sample_weight=weights[kept]
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        model = ManifoldTargetRegressor(
            make_pipeline(LagFeatures(2, 1), StandardScaler(), Ridge(100))
        )
        predicted = model.fit(X, y, times=times, sample_weight=weights).predict(X, times=times)
    assert_allclose(predicted, by_hand.predict(lagged))
    assert model.set_aside_["missing_labels"] == 286


def test_times_reach_a_regressor_that_only_names_them(ring):
    class Clock(RegressorMixin, BaseEstimator):
        def fit(self, X, y, times):
            self.start_ = times[0]
            return self

        def predict(self, X, times):
            return times - self.start_

    X, y, times = *ring[:2], 5.0 + np.arange(2000)
    for regressor in (Clock(), make_pipeline(StandardScaler(), Clock())):
        assert_allclose(
            ManifoldTargetRegressor(regressor).fit(X, y, times).predict(X, times), times - 5
        )
    unrouted = ManifoldTargetRegressor(AdaBoostRegressor(n_estimators=5, random_state=0), "circle")
    assert unrouted.fit(X, y, times).score(X, y, times) > 0.5


def test_it_ends_a_pipeline_that_is_given_times(ring):
    X, y, times = *ring[:2], np.arange(2000) % 10
    outside = make_pipeline(LagFeatures(), ManifoldTargetRegressor(RidgeCV(), "circle"))
    inside = ManifoldTargetRegressor(make_pipeline(LagFeatures(), RidgeCV()), "circle")
    with sklearn.config_context(enable_metadata_routing=True):
        scores = [
            model.fit(X, y, times=times).score(X, y, times=times) for model in (outside, inside)
        ]
    assert scores[0] == pytest.approx(scores[1])


def test_a_selector_inside_gets_one_column_at_a_time(ring):
    inner = make_pipeline(SelectKBest(f_regression, k=15), RidgeCV())
    assert ManifoldTargetRegressor(inner, "circle").fit(*ring[:2]).score(*ring[2:]) > 0.8
