import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.metrics import geodesic_distances, make_geodesic_scorer, mean_geodesic_error
from skmanifold.model_selection import compare_decoders
from skmanifold.preprocessing import LagFeatures
from skmanifold.priors import Empirical

ORDER = np.random.default_rng(0).permutation(40)
X, Y = (
    a.reshape(40, 25, *a.shape[1:])[ORDER] for a in make_population("circle", 1000, random_state=0)
)
RAGGED = [[trial[: 1 + 7 * i % 25] for i, trial in enumerate(a)] for a in (X, Y)]
FULL = {
    "prior": Empirical(0.3, 0, 80),
    "tempering": 1,
    "correlated_noise": 0.5,
    "conditional_steps": 2,
}


@pytest.mark.parametrize("lag", [None, 2])
@pytest.mark.parametrize("settings", [FULL, {"prior": "autoregressive"}], ids=["chain", "gaussian"])
def test_no_trial_informs_another(settings, lag):
    decoder = ManifoldGPDecoder("circle", lag=lag, calibrate=False, **settings).fit(X, Y)
    together = decoder.predict(RAGGED[0])
    assert [len(trial) for trial in together] == [len(trial) for trial in RAGGED[0]]
    alone = np.concatenate([decoder.predict(trial) for trial in RAGGED[0]])
    assert geodesic_distances(np.concatenate(together), alone, "circle").max() < 0.01


def test_fitting_trials_equals_fitting_rows_whose_clock_restarts():
    decoder, clock = ManifoldGPDecoder("circle", **FULL), 0.1 * np.arange(25)
    expected = decoder.fit(np.vstack(X), Y.ravel(), np.tile(clock, 40)).predict(X)
    for times in (None, clock, 9 * np.arange(40)[:, None] + clock):
        assert_allclose(decoder.fit(X, Y, times).predict(list(X), times), expected, atol=1e-4)


def test_every_answer_has_the_shape_of_the_trials():
    decoder = ManifoldGPDecoder("circle", prior="brownian").fit(*RAGGED, sample_weight=np.ones(40))
    posterior = decoder.predict_posterior(X)
    for answer in (
        posterior.mean,
        posterior.mode,
        posterior.std,
        posterior.covers(Y),
        posterior.log_density(Y),
    ):
        assert answer.shape == Y.shape
    assert posterior.sample(3).shape == (3, *Y.shape)
    assert posterior.covariance.shape == (40, 25, 1, 1)
    assert decoder.predict_proba(X).shape == (40, 25, len(decoder.nodes_))
    assert_array_equal(posterior[3].mean, posterior.mean[3])
    assert_array_equal(posterior[5:9].covers(Y[5:9]), posterior.covers(Y)[5:9])
    listed = decoder.predict_posterior(RAGGED[0])
    assert [len(trial) for trial in listed.covers(RAGGED[1])] == [len(trial) for trial in RAGGED[1]]
    assert mean_geodesic_error(RAGGED[1], listed.mean, "circle") < 0.2
    assert geodesic_distances(Y, posterior.mean, "circle").shape == Y.shape


@pytest.mark.parametrize("data", [(X, Y), RAGGED], ids=["array", "list"])
def test_splitters_scorers_the_baseline_and_comparisons_go_by_trial(data):
    decoder = ManifoldGPDecoder("circle", prior="brownian")
    cv = KFold(4, shuffle=True, random_state=0)
    inside = ManifoldTargetRegressor(make_pipeline(LagFeatures(), RidgeCV()), "circle")
    outside = make_pipeline(LagFeatures(), ManifoldTargetRegressor(RidgeCV(), "circle"))
    result = compare_decoders({"in": inside, "out": outside, "gp": decoder}, *data, "circle", cv=cv)
    assert result["error"][0] == pytest.approx(result["error"][1])
    assert result["error"][2] < result["error"][0]
    assert len(result.predictions["gp"]) == 40
    scores = cross_val_score(decoder, *data, scoring=make_geodesic_scorer("circle"), cv=cv)
    assert_allclose(-scores, [result[f"fold{i}_error"][2] for i in range(4)])
    assert GridSearchCV(decoder, {"lag": [0, 3]}, cv=cv).fit(*data).best_params_ == {"lag": 3}


def test_trials_that_do_not_match_are_named():
    decoder = ManifoldGPDecoder("circle")
    with pytest.raises(ValueError, match="y has 39 trials and X has 40"):
        decoder.fit(X, Y[1:])
    with pytest.raises(ValueError, match="Trial 0 has 25 bins"):
        decoder.fit(X, RAGGED[1])
