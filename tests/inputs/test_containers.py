import doctest
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pynapple as nap
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from skmanifold import ManifoldGPDecoder, ManifoldGPLVM, plotting
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.model_selection import compare_decoders
from skmanifold.preprocessing import LagFeatures, bin_recording, bin_spikes

X, Y = make_population("euclidean", 900, 20, step=0.3, random_state=0)
KEPT = np.arange(900) % 30 < 20
X, Y, TIMES = X[KEPT], Y[KEPT], 0.1 * np.flatnonzero(KEPT)
SUPPORT = nap.IntervalSet([0, 44.5], [44.45, 90])
FORMS = {
    "dates": lambda v, c: pd.DataFrame(v, pd.to_datetime(TIMES, unit="s", utc=True), c),
    "durations": lambda v, c: pd.DataFrame(v, pd.to_timedelta(TIMES, "s"), c),
    "pynapple": lambda v, c: nap.TsdFrame(TIMES, v, time_support=SUPPORT, columns=c),
}


def decoder():
    return ManifoldGPDecoder(prior="brownian", n_nodes=200, calibrate=False)


def wiener():
    return ManifoldTargetRegressor(make_pipeline(LagFeatures(), Ridge()))


def stamps(answer):
    return answer.t if hasattr(answer, "t") else answer.index


@pytest.mark.parametrize("make", [decoder, wiener])
@pytest.mark.parametrize("form", FORMS)
def test_stamps_come_with_x_and_go_back_with_the_answer(form, make):
    frame, labels = FORMS[form](X, None), FORMS[form](Y, ["east", "north"])
    answer = make().fit(frame, labels).predict(frame)
    timed, untimed = (make().fit(X, Y, t).predict(X, t) for t in (TIMES, None))
    assert type(timed) is np.ndarray
    assert_allclose(np.asarray(answer), timed, atol=1e-5)
    assert np.abs(timed - untimed).max() > 0.1
    assert type(answer) is type(frame)
    assert list(answer.columns) == ["east", "north"]
    assert_array_equal(stamps(answer), stamps(frame))
    if form == "pynapple":
        assert_array_equal(answer.time_support.values, SUPPORT.values)


@pytest.mark.parametrize("form", FORMS)
def test_stamps_survive_scikit_learn_without_routing(form):
    frame, labels = FORMS[form](X, None), FORMS[form](Y, ["east", "north"])
    expected = compare_decoders({"": decoder()}, X, Y, times=TIMES, cv=3).predictions[""]
    assert_allclose(cross_val_predict(decoder(), frame, labels, cv=3), expected, atol=1e-5)
    found = compare_decoders({"": decoder()}, frame, labels, cv=3).predictions[""]
    assert_allclose(found, expected, atol=1e-5)
    scores = cross_val_score(decoder(), frame, labels, cv=3, scoring="neg_mean_absolute_error")
    assert scores.mean() == pytest.approx(-np.abs(expected - Y).mean(), rel=1e-4)
    search = GridSearchCV(decoder(), {"tempering": [1]}, cv=KFold(2, shuffle=True)).fit(
        frame, labels
    )
    assert_array_equal(stamps(search.predict(frame)), stamps(frame))


@pytest.mark.parametrize("form", FORMS)
def test_posteriors_slices_and_trials_keep_their_stamps(form):
    frame = FORMS[form](X, None)
    fitted = decoder().fit(frame, Y[:, 0])
    posterior = pickle.loads(pickle.dumps(fitted.predict_posterior(frame)))
    for rows in (slice(5, 9), np.array([400, 7, 300])):
        for name in ("mean", "mode", "std"):
            part = getattr(posterior[rows], name)
            assert_array_equal(stamps(part), stamps(frame)[rows])
            assert_array_equal(np.asarray(part), np.asarray(getattr(posterior, name))[rows])
    trials = fitted.predict([frame[:50], frame[400:430]])
    assert_array_equal(stamps(trials[1]), stamps(frame)[400:430])
    for display in (plotting.CalibrationDisplay, plotting.DecodedDisplay):
        display.from_estimator(fitted, frame, Y[:, 0])
    shown = plotting.PosteriorDisplay.from_estimator(fitted, frame)
    assert shown.ax_.get_xlim()[1] == pytest.approx(TIMES[-1], abs=1)
    latent = ManifoldGPLVM(n_components=1, n_init=1, max_iter=1).fit_transform(frame)
    assert_array_equal(stamps(latent), stamps(frame))


def test_an_index_of_numbers_is_kept_but_is_no_time():
    frame, y = pd.DataFrame(X, 3 * np.arange(len(X))[::-1]), pd.Series(Y[:, 0], name="east")
    answer = (fitted := decoder().fit(frame, y)).predict(frame)
    assert fitted.time_step_ is None
    assert answer.name == "east"
    assert_array_equal(answer.index, frame.index)


def test_pynapples_objects_are_binned_as_they_come_and_within_epochs():
    rng, epochs = np.random.default_rng(0), nap.IntervalSet([2.03, 20], [9, 26])
    trains = {key: nap.Ts(np.sort(rng.uniform(0, 30, 400))) for key in (7, 3)}
    group, t = nap.TsGroup(trains), np.arange(0, 30, 0.02)
    tracking = nap.TsdFrame(t, np.c_[t, -t], columns=["x", "y"])
    counts, y, times = bin_recording(group, tracking, bin_size=0.5, epochs=epochs)
    expected = group.count(0.5, nap.IntervalSet([2.03, 20], [8.53, 26]))
    for found in (counts, bin_spikes(group, 0.5, epochs)[0]):
        assert_array_equal(found.values, expected.values)
        assert_allclose(found.t, expected.t)
        assert list(found.columns) == [3, 7]
    assert_allclose(y["x"].values, times)
    assert_array_equal(y.time_support.values, epochs.values)
    plain = bin_recording(group, t, tracking.values, 0.5, epochs=epochs.values)
    assert_array_equal(plain[1], y.values)
    assert type(plain[0]) is np.ndarray
    with pytest.raises(ValueError, match="No epoch has a label"):
        bin_recording(group, tracking[:50], bin_size=0.5, epochs=epochs)


def test_getting_started_runs_on_a_file_that_pynwb_wrote(beside_nwb):
    page = Path(__file__).parents[2] / "doc/getting_started.rst"
    beside_nwb(real=False)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, tried = doctest.testfile(str(page), module_relative=False, optionflags=flags)
    assert tried > 10
    assert not failed
