"""Data as labs have it: the clean result, or a refusal that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.transform import Rotation

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle
from skmanifold.metrics import mean_geodesic_error
from skmanifold.priors import Empirical

N = 3000
X, Y = make_population("circle", N + 1500, random_state=1)
TIMES = np.delete(np.arange(N + 1600) * 0.05, np.r_[700:750, 3900:3950])
NAMES = [f"unit{i}" for i in range(40)]
for array in (X, Y, TIMES):
    array.flags.writeable = False
PRIORS = ["uniform", "brownian", "autoregressive", "empirical"]


def run(prior, X=X, y=Y, times=TIMES, manifold="circle", truth=None, **parameters):
    if prior == "empirical":  # every part of the model at once
        parameters = {"correlated_noise": 0.7, "conditional_steps": 4, "tempering": 1}
        prior = Empirical(slow_state=0, n_states=300)
    decoder = ManifoldGPDecoder(manifold, prior=prior, **parameters).fit(
        X[:N], y[:N], times=times[:N]
    )
    predicted = decoder.predict(X[N:], times=times[N:])
    return (
        mean_geodesic_error((y if truth is None else truth)[N:], predicted, manifold),
        predicted,
        decoder,
    )


@pytest.fixture(scope="module", params=PRIORS)
def clean(request):
    return request.param, run(request.param)[0]


def changed(array, index, value):
    result = array.astype(float)
    result[index] = value
    return result


RNG = np.random.default_rng(0)
SAME = {
    "uint8": {"X": X.astype(np.uint8)},
    "float32": {
        "X": X.astype(np.float32),
        "y": Y.astype(np.float32),
        "times": TIMES.astype(np.float32),
    },
    "sparse": {"X": sparse.csc_array(X)},
    "pandas": {"X": pd.DataFrame(X, columns=NAMES), "y": pd.Series(Y), "times": pd.Series(TIMES)},
    "signed angles": {"y": (Y + np.pi) % (2 * np.pi) - np.pi},
    "milliseconds": {"times": np.rint(1.7e12 + 1000 * TIMES).astype(np.int64)},
    "datetime64": {"times": np.datetime64("2024-05-01") + np.rint(TIMES * 1e9).astype("m8[ns]")},
    "timedelta64": {"times": np.rint(TIMES * 1e3).astype("m8[ms]")},
    "jitter": {"times": TIMES + RNG.uniform(-0.01, 0.01, len(TIMES))},
    "repeated stamps": {"times": np.floor(TIMES / 0.128) * 0.128},
}
MESSY = {
    "lost labels": ({"y": changed(Y, RNG.random(len(Y)) < 0.1, np.nan)}, "missing_labels"),
    "lost stretch": ({"y": changed(Y, slice(900, 1200), np.nan)}, "missing_labels"),
    "glitches": ({"y": changed(Y, [10, 500, 501, 2000], 9999)}, "glitched_labels"),
    "late unit": ({"X": np.c_[X, 5 * (np.arange(len(X)) >= N)]}, "constant_units"),
    "constant": ({"X": np.c_[X, np.full(len(X), 7)]}, "constant_units"),
    "unit lost": (
        {"X": changed(X, np.ix_(np.r_[500:1500, 3200:4000], [3]), np.nan)},
        "missing_values",
    ),
    "artefacts": ({"X": changed(X, slice(7, None, 500), 200)}, "artefact_bins"),
    "empty bins": ({"X": changed(X, slice(7, None, 300), 0)}, None),
}


@pytest.mark.parametrize("case", SAME)
def test_another_form_gives_the_clean_result(clean, case):
    assert run(clean[0], **SAME[case])[0] == pytest.approx(clean[1], rel=0.02)


@pytest.mark.parametrize("case", MESSY)
def test_a_messy_recording_costs_little_and_is_counted(clean, case):
    changes, counted = MESSY[case]
    before = {name: value.copy() for name, value in changes.items()}
    error, _, decoder = run(clean[0], truth=Y, **changes)
    assert error <= 1.1 * clean[1]
    assert [name for name, n in decoder.set_aside_.items() if n] == ([counted] if counted else [])
    for name, value in changes.items():
        assert_array_equal(value, before[name])


def test_answers_keep_the_range_and_unit_of_the_labels(clean):
    error, predicted, _ = run(clean[0], y=np.degrees(Y) - 180, manifold=Circle(360))
    assert np.radians(error) == pytest.approx(clean[1], rel=0.02)
    assert -180 <= predicted.min() < -170
    assert 170 < predicted.max() < 180


@pytest.mark.parametrize("prior", ["brownian", "autoregressive", "empirical"])
def test_positions_in_any_unit_far_from_the_origin_with_a_glitch(prior):
    X, y = make_population("euclidean", len(Y), random_state=0)
    far = 500_000 + y / 100
    expected = run(prior, X, y, manifold="euclidean")[0]
    assert 100 * run(prior, X, far, manifold="euclidean")[0] == pytest.approx(expected, rel=0.02)
    glitched = changed(far, [100, 2000], 9999)
    assert 100 * run(prior, X, glitched, manifold="euclidean")[0] < 1.1 * expected


def test_quaternions_of_either_sign_and_nearly_unit_length():
    X, y = make_population("so3", len(Y), random_state=0)
    rough = y * RNG.choice([-1, 1], (len(y), 1)) * RNG.uniform(0.97, 1.03, (len(y), 1))
    rough[40] = 9999
    assert run("brownian", X, rough, manifold="so3")[0] == pytest.approx(
        run("brownian", X, y, manifold="so3")[0], rel=0.02
    )


@pytest.mark.parametrize("prior", PRIORS[1:])
def test_shuffled_rows_and_joined_trials(prior):
    decoder, X_test, y_test = run(prior)[2], X[N:], Y[N:]
    order = RNG.permutation(1500)
    shuffled = decoder.predict(X_test[order], times=TIMES[N:][order])
    assert mean_geodesic_error(y_test[order], shuffled, "circle") <= 1.1 * run("uniform")[0]

    trials = RNG.permutation(np.arange(1500).reshape(50, 30))
    alone = np.concatenate([decoder.predict(X_test[rows]) for rows in trials])
    within = np.tile(np.arange(30) * 0.05, 50)
    for times in (within, within + 100 * np.arange(50).repeat(30)):
        joined = decoder.predict(X_test[trials.ravel()], times=times)
        assert mean_geodesic_error(alone, joined, "circle") < 0.002


def test_sparse_probabilities_come_from_the_posterior():
    decoder = ManifoldGPDecoder("circle").fit(X, Y)
    assert_array_equal(
        decoder.predict_posterior(sparse.csr_array(X)).proba(), decoder.predict_proba(X)
    )
    with pytest.raises(ValueError, match="toarray"):
        decoder.predict_proba(sparse.csr_array(X))


def test_feature_names_are_checked():
    frame = pd.DataFrame(X, columns=NAMES)
    decoder = ManifoldGPDecoder("circle").fit(frame, Y)
    with pytest.raises(ValueError, match="feature names"):
        decoder.predict(frame[NAMES[::-1]])
    with pytest.raises(ValueError, match="feature names"):
        decoder.stream().step(frame.iloc[0][NAMES[::-1]])


EULER = Rotation.random(len(Y), 0).as_euler("xyz")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.degrees(Y)}, r"Circle\(period=360\)"),
        ({"y": EULER, "manifold": "so3"}, "Euler angles"),
        ({"y": np.c_[EULER, Y], "manifold": "so3"}, "far from unit length"),
        ({"X": X - 1, "likelihood": "poisson"}, 'Negative values.*likelihood="gaussian"'),
        ({"X": changed(X, -1, -1)}, "Negative values"),
        ({"y": Y[:100]}, "y has 100 rows and X has 3000"),
        ({"times": np.r_[TIMES[:N], 1000 * TIMES[N:]]}, "the same unit"),
        ({"times": TIMES[:100]}, "times has 100 rows"),
        ({"y": changed(Y, slice(3, None), np.nan)}, "Too few labelled rows: 3"),
        ({"y": np.c_[EULER, EULER], "manifold": "euclidean", "inference": "grid"}, "limit is 4"),
    ],
)
def test_refusals_name_the_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        run("uniform", **changes)
