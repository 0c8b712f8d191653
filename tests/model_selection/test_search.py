"""Grid searches give what the same folds give by hand, on one machine or on several."""

import os
from unittest import mock

import joblib
import numpy as np
import pytest
import sklearn
import torch
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_selection import VarianceThreshold
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import fetch_head_direction
from skmanifold.manifolds import Circle
from skmanifold.metrics import make_geodesic_scorer, mean_geodesic_error
from skmanifold.model_selection import BlockedKFold
from skmanifold.priors import Brownian

CV = BlockedKFold(3, gap=20)
GRID = [
    {"decode__kernel": ["rbf", "matern32"], "decode__prior": ["uniform", "brownian"]},
    {"decode": [ManifoldTargetRegressor(RidgeCV(np.logspace(-4, 4, 17)), "circle")]},
]


def search(grid, X, y, times, decoder=None, n_jobs=None):
    pipeline = Pipeline(
        [("select", VarianceThreshold()), ("decode", decoder or ManifoldGPDecoder("circle"))]
    )
    result = GridSearchCV(
        pipeline,
        grid,
        scoring=make_geodesic_scorer("circle"),
        cv=CV,
        n_jobs=n_jobs,
        error_score="raise",
    )
    with sklearn.config_context(enable_metadata_routing=True):
        return result.fit(X, y, times=times)


def test_a_search_on_a_recording_with_gaps(data_file):
    data = fetch_head_direction(data_file("dataHD.mat").parent)
    result = search(GRID, data.X, data.y, data.times)
    assert result.best_params_["decode__prior"] == "brownian"
    assert result.best_score_ >= 0.8 * result.cv_results_["mean_test_score"][-1]
    errors = []
    for train, test in CV.split(data.X):
        decoder = clone(result.best_estimator_[-1]).fit(
            data.X[train], data.y[train], data.times[train]
        )
        errors.append(
            mean_geodesic_error(
                data.y[test], decoder.predict(data.X[test], data.times[test]), "circle"
            )
        )
    assert -result.best_score_ == pytest.approx(np.mean(errors), abs=1e-7)


@mock.patch.dict(os.environ)  # Dask sets the thread counts of every later child process
def test_the_same_search_on_dask(ring):
    data = *ring[:2], np.arange(2000) % 7
    expected = search(GRID, *data).cv_results_["mean_test_score"]
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config("dask"):
        found = search(GRID, *data, n_jobs=-1).cv_results_["mean_test_score"]
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
        assert set(client.run(torch.get_num_threads).values()) == {1}
    assert_allclose(found, expected, atol=1e-5)


def test_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def threads():
        ManifoldGPDecoder().fit(np.eye(9), np.arange(9))
        return torch.get_num_threads()

    counts = joblib.Parallel(2)(joblib.delayed(threads)() for _ in range(2))
    assert max(counts) <= max(1, joblib.cpu_count() // 2)


@pytest.mark.parametrize(
    "grid",
    [
        {"decode__kernel__length_scale": [0.1, 1, 10]},
        {"decode__prior__scale": [0.02, 0.15, 1]},
        {"decode__manifold__period": [np.pi, 2 * np.pi, 20]},
    ],
)
def test_the_parameters_of_parts_can_be_searched(ring, grid):
    decoder = ManifoldGPDecoder(Circle(), RBF(), prior=Brownian())
    result = search(grid, *ring[:2], np.arange(2000), decoder)
    assert len(set(result.cv_results_["mean_test_score"].round(4))) == 3
    assert result.best_index_ == 1
