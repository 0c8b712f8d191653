import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import signal
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import make_pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.metrics import mean_geodesic_error
from skmanifold.model_selection import BlockedKFold, compare_decoders
from skmanifold.model_selection.comparison import _margin


def test_blocks_are_contiguous_with_a_gap():
    folds = list(BlockedKFold(3, gap=2).split(np.zeros(10)))
    assert [test.tolist() for _, test in folds] == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert folds[1][0].tolist() == [0, 1, 9]
    with pytest.raises(ValueError, match="gap=9"):
        next(BlockedKFold(3, gap=9).split(np.zeros(10)))


@pytest.mark.parametrize("routing", [False, True])
def test_errors_equal_the_same_folds_by_hand(ring, routing):
    X, y, times = *ring[:2], np.arange(2000) % 3
    decoder = ManifoldGPDecoder("circle", prior="brownian")
    estimators = {
        "ridge": ManifoldTargetRegressor(RidgeCV(), "circle"),
        "bare": make_pipeline(VarianceThreshold(), RidgeCV()),
        "gp": make_pipeline(VarianceThreshold(), decoder),
    }
    with sklearn.config_context(enable_metadata_routing=routing):
        result = compare_decoders(estimators, X, y, manifold="circle", times=times, cv=2)
    predicted = decoder.fit(X[:1000], y[:1000], times[:1000]).predict(X[1000:], times[1000:])
    table = pd.DataFrame(result).set_index("name")
    assert table.loc["gp", "fold1_error"] == pytest.approx(
        mean_geodesic_error(y[1000:], predicted, "circle")
    )
    assert (
        table.difference_low["gp"]
        < table.error["gp"] - table.error["ridge"]
        < table.difference_high["gp"]
        < 0
    )
    assert [line.split()[0] for line in str(result).splitlines()] == ["decoder", *estimators]


@pytest.mark.parametrize("correlation", [0, 0.9, 0.99])
def test_the_interval_covers_a_correlated_series_mean(correlation):
    noise = np.random.default_rng(0).standard_normal((400, 5000))
    series = signal.lfilter([1], [1, -correlation], noise, axis=1)
    assert 0.91 < np.mean([abs(values.mean()) < _margin(values) for values in series]) < 0.98


def test_groups_are_never_split():
    groups = np.arange(120) % 4
    result = compare_decoders(
        {"ridge": Ridge(1e-6)}, np.eye(4)[groups], 1.0 * groups, cv=4, groups=groups
    )
    assert result["error"][0] > 1
