import pickle
import warnings
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_predict

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.decoder.adapting.frame import Frame
from skmanifold.metrics import mean_geodesic_error
from skmanifold.plotting import DiagnosisDisplay

pytestmark = pytest.mark.filterwarnings("ignore:Set aside", "ignore:This activity")
FIRST, EARLY, LATE = slice(0, 2000), slice(2000, 4000), slice(4000, 5000)
LOST, MOVED, WOKEN = np.r_[:6], np.r_[6:12], np.r_[12:16]


@cache
def two_days(manifold="circle", likelihood="poisson", prior="auto", n_units=40):
    """A decoder of the first day, activity as it was, as it is later, and the labels."""
    rng = np.random.default_rng(0)
    _, y, rates = make_population(manifold, 5000, n_units, return_rates=True, random_state=0)
    before, after = rates.copy(), rates * rng.lognormal(0, 0.5, n_units)
    after[:, MOVED] = after[:, np.roll(MOVED, 1)]
    if likelihood == "poisson":
        before, after = rng.poisson(before), rng.poisson(after)
    else:
        before, after = rng.normal(before, 0.5), rng.normal(after + rng.normal(0, 1, n_units), 0.5)
    before[:, WOKEN], after[:, LOST] = 0, 0
    return ManifoldGPDecoder(manifold, prior=prior).fit(before[FIRST], y[FIRST]), before, after, y


def error(decoder, X, y):
    return mean_geodesic_error(y[LATE], decoder.predict(X[LATE]), decoder.manifold)


@pytest.mark.parametrize(
    "case",
    [
        (),
        ("circle", "gaussian"),
        ("circle", "poisson", "empirical"),
        ("euclidean", "poisson", "brownian", 60),
        ("so3", "poisson", "brownian", 100),
    ],
    ids=str,
)
def test_a_later_day_is_won_back_without_labels(case):
    first, _, X, y = two_days(*case)
    adapted = deepcopy(first).partial_fit(X[EARLY])
    refit = ManifoldGPDecoder(first.manifold, prior=first.prior).fit(X[EARLY], y[EARLY])
    frozen, ours, best = (error(each, X, y) for each in (first, adapted, refit))
    assert frozen - ours > 0.75 * (frozen - best) > 0.1 * best
    for mode in ({}, {"causal": True}, {"prior": "occupancy"}):
        assert 0.8 < adapted.predict_posterior(X[LATE], **mode).covers(y[LATE]).mean() < 0.99
    curves = [
        each.tuning_curves(y[LATE])[:, np.r_[MOVED, WOKEN]].ravel() for each in (adapted, refit)
    ]
    assert np.corrcoef(*curves)[0, 1] > 0.9
    assert not adapted.diagnose(X[LATE]).drifted


def test_nothing_changes_where_nothing_has_drifted_or_rows_are_too_few():
    first, before, after, _ = two_days()
    for X in (before[EARLY], after[:50]):
        assert_array_equal(
            deepcopy(first).partial_fit(X).predict(before[LATE]), first.predict(before[LATE])
        )


def test_the_diagnosis_names_what_happened_to_each_unit():
    first, before, after, _ = two_days()
    table = first.diagnose(after[EARLY])
    assert table.drifted
    assert set(table["status"][LOST]) == {"lost"}
    assert set(table["status"][WOKEN]) == {"new"}
    assert (table["status"][MOVED] == "moved").sum() >= 5
    assert set(table["status"][16:]) == {"fits", "rescaled"}
    assert "has drifted" in repr(table)
    assert pd.DataFrame(table).shape == (40, 5)
    same = first.diagnose(before[EARLY])
    assert same.fit > 0.9
    assert set(same["status"]) == {"fits", "unused"}
    legend = DiagnosisDisplay(table).plot().axes_[1].get_legend()
    assert "lost (6)" in [text.get_text() for text in legend.get_texts()]


def test_small_batches_add_up_in_a_bounded_state():
    first, _, X, y = two_days()
    decoder, sizes = deepcopy(first), []
    for start in range(0, 20_000, 100):
        decoder.partial_fit(X[start % 4000 :][:100])
        sizes.append(len(pickle.dumps(decoder)))
    assert error(decoder, X, y) < 1.1 * error(deepcopy(first).partial_fit(X[:4000]), X, y)
    assert max(sizes[100:]) <= max(sizes[:100])


def test_labelled_batches_come_to_a_fit_of_them_all():
    _, X, _, y = two_days("euclidean", "poisson", "brownian", 60)
    decoder = ManifoldGPDecoder(prior="brownian")
    with pytest.raises(ValueError, match="requires y"):
        decoder.partial_fit(X)
    for start in range(0, 4000, 100):
        decoder.partial_fit(X[start : start + 100], y[start : start + 100])
    whole = ManifoldGPDecoder(prior="brownian").fit(X[:4000], y[:4000])
    assert error(decoder, X, y) < 1.1 * error(whole, X, y)


@pytest.mark.parametrize("prior", ["auto", "empirical"])
@pytest.mark.parametrize("drifted", [False, True])
def test_a_few_labels_move_the_frame(prior, drifted):
    first, *days, y = two_days("circle", "poisson", prior)
    X, turned = days[drifted], (y + 0.6) % (2 * np.pi)
    few = np.where(np.arange(2000) % 20 == 0, turned[EARLY], np.nan)
    assert error(deepcopy(first).partial_fit(X[EARLY], few), X, turned) < 0.2


@pytest.mark.parametrize("n_rows", [700, 2000])
def test_a_refit_does_not_mix_an_old_zero_with_a_new_one(n_rows):
    first, X, _, y = two_days("circle", "poisson", "auto")
    turned, rows = (y + 0.6) % (2 * np.pi), slice(2000, 2000 + n_rows)
    refitted = deepcopy(first).partial_fit(X[rows], turned[rows])
    assert error(refitted, X, turned) < 1.1 * error(first, X, y)


def test_labels_warp_the_frame_where_no_turn_would_do():
    first, _, X, y = two_days("circle", "poisson", "empirical")
    warped = (y + 0.3 * np.sin(2 * y)) % (2 * np.pi)
    few = np.where(np.arange(2000) % 8 == 0, warped[EARLY], np.nan)
    plain, adapted = (deepcopy(first).partial_fit(X[EARLY], labels) for labels in (None, few))
    assert error(adapted, X, warped) < 0.8 * error(plain, X, warped)


def test_every_chain_of_an_average_adapts():
    first, _, X, y = two_days("circle", "poisson", "empirical")
    adapted = deepcopy(first).partial_fit(X[EARLY])
    best, (*_, last) = error(adapted, X, y), adapted._fitted.companions
    adapted._fitted = replace(adapted._fitted, model=last, companions=())
    assert error(adapted, X, y) < 1.15 * best


def test_labels_rescue_a_population_that_has_wholly_remapped():
    first, before, _, y = two_days()
    X = before[:, np.random.default_rng(0).permutation(40)]
    few = np.where(np.arange(2000) % 5 == 0, y[EARLY], np.nan)
    assert error(deepcopy(first).partial_fit(X[EARLY], few), X, y) < 0.2


def test_named_units_come_and_go():
    _, before, after, y = two_days()
    old = pd.DataFrame(before).add_prefix("u").drop(columns=[f"u{i}" for i in WOKEN])
    new = pd.DataFrame(after).add_prefix("u").iloc[:, :5:-1]
    decoder = ManifoldGPDecoder("circle").fit(old[FIRST], y[FIRST])
    table = pd.DataFrame(decoder.diagnose(new[EARLY])).set_index("unit")
    assert list(table.status[["u0", "u12"]]) == ["lost", "new"]
    with pytest.raises(ValueError, match="at least 200"):
        decoder.partial_fit(new[:50])
    with pytest.raises(ValueError, match="None of X's feature names"):
        decoder.partial_fit(new.add_prefix("other"))
    assert list(decoder.feature_names_in_) == list(old)
    decoder.partial_fit(new[EARLY])
    assert list(decoder.feature_names_in_) == list(new)
    assert error(decoder, new, y) < 0.16


@pytest.mark.parametrize("timed", [False, True])
def test_a_stream_adapts_as_it_goes_and_leaves_its_decoder_alone(timed):
    first, _, X, y = two_days()
    expected, stream = first.predict(X[LATE]), first.stream(adapt=500)
    for row in range(1200):
        stream.step(X[row], row if timed else None)
    stream = pickle.loads(pickle.dumps(stream))
    means = [stream.step(X[row], row if timed else None).mean[0] for row in range(1200, 2000)]
    frozen = first.predict_posterior(X[1200:2000], causal=True).mean
    ours, old = (mean_geodesic_error(y[1200:2000], each, "circle") for each in (means, frozen))
    assert ours < 0.75 * old
    assert error(stream.decoder, X, y) < 0.75 * error(first, X, y)
    assert_array_equal(first.predict(X[LATE]), expected)


@pytest.mark.parametrize("name", ["decoder", "decoder_chain", "decoder_rotations"])
def test_a_decoder_of_format_1_adapts(name):
    decoder = pickle.loads(
        (Path(__file__).parents[1] / f"saved/format_1/{name}.pickle").read_bytes()
    )
    X, y = make_population(decoder.manifold, 5000, 6, step=0.4, peaks=(5, 9), random_state=0)
    rng, gains = np.random.default_rng(0), [3, 0.3, 1, 3, 0.3, 1]
    X = rng.poisson(decoder.tuning_curves(y).clip(0) * gains)
    frozen = error(decoder, X, y)
    assert error(decoder.partial_fit(X[EARLY]), X, y) < 0.9 * frozen


def test_new_places_in_many_dimensions_are_no_drift():
    X, y = make_population("euclidean", 3200, 100, dimension=10, random_state=0)
    decoder = ManifoldGPDecoder(prior="brownian", calibrate=False).fit(X[FIRST], y[FIRST])
    assert not decoder.diagnose(X[2000:]).drifted
    assert decoder.diagnose(X[2000:, ::-1]).drifted
    few = np.where(np.arange(1200)[:, None] % 5 == 0, y[2000:], np.nan)
    assert_array_equal(decoder.predict(X[:50]), decoder.partial_fit(X[2000:], few).predict(X[:50]))


def test_in_many_dimensions_drifted_spikes_are_not_retuned_without_labels():
    X, y = make_population("euclidean", 3200, 100, dimension=6, random_state=0)
    decoder = ManifoldGPDecoder(prior="brownian", calibrate=False).fit(X[FIRST], y[FIRST])
    before = decoder.predict(X[:50])
    with pytest.warns(UserWarning, match="this many dimensions"):
        decoder.partial_fit(X[2000:] * np.resize([0, 1, 1, 3], 100))
    assert_array_equal(decoder.predict(X[:50]), before)


def test_hundreds_of_units_on_a_plane_adapt():
    X, y = make_population("euclidean", 1600, 200, random_state=0)
    decoder = ManifoldGPDecoder(prior="brownian", calibrate=False).fit(X[:1000], y[:1000])
    later = X[1000:, [*range(120), *range(199, 119, -1)]]
    frozen = mean_geodesic_error(y[1000:], decoder.predict(later))
    assert mean_geodesic_error(y[1000:], decoder.partial_fit(later).predict(later)) < 0.8 * frozen


def test_bins_of_another_length_are_refused():
    _, X, _, y = two_days()
    decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X[FIRST], y[FIRST], np.arange(2000))
    with pytest.raises(ValueError, match="same length"):
        decoder.partial_fit(X[EARLY], times=2 * np.arange(2000))


def test_fifteen_days_later_predict_warns_and_partial_fit_mends(recording):
    data = recording("days/m1_wrist")
    X, y = data["X"], data["y"]
    decoder = ManifoldGPDecoder().fit(X[:10_000], y[:10_000])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "This activity")
        decoder.predict(X[18_000:24_000])
        assert not decoder.diagnose(X[18_000:24_000]).drifted
        with pytest.raises(UserWarning, match="partial_fit"):
            decoder.predict(X[-5000:])
        posterior = decoder.partial_fit(X[24_000:-5000]).predict_posterior(X[-5000:])
    assert mean_geodesic_error(y[-5000:], posterior.mean) < 1.15
    assert 0.82 < posterior.covers(y[-5000:]).mean() < 0.96


def test_fifteen_days_earlier_one_target_is_not_taken_for_its_neighbour(recording):
    data = recording("days/m1_wrist")
    X, y = data["X"], data["y"]
    decoder = ManifoldGPDecoder().fit(X[24_000:], y[24_000:]).partial_fit(X[:2500])
    errors = np.linalg.norm(decoder.predict(X[14_400:24_000]) - y[14_400:24_000], axis=1)
    assert errors.mean() < 1.3


def test_short_runs_of_real_labels_do_no_harm_where_the_frame_has_not_moved(recording):
    data = recording("ca1_openfield_r2192")
    X, y = data["X"], data["y"]
    decoder = ManifoldGPDecoder(prior="empirical").fit(X[FIRST], y[FIRST])
    shares, y = sparse.csr_array(decoder.predict_proba(X[2000:])), y[2000:]
    errors = []
    for rows in np.array_split(np.arange(len(y)), 20):
        frame = Frame.fit(decoder._fitted.motion, shares[rows], y[rows])
        errors.append(mean_geodesic_error(y, shares @ frame.nodes))
    assert np.mean(errors) < 1.01 * mean_geodesic_error(y, shares @ frame.grid.nodes)


@pytest.fixture(scope="module")
def few_cells(recording):
    """Seven cells are tuned, and in the next 1,600 rows the head keeps to half of the ring."""
    data = recording("hd_a2929")
    X, y = data["X"].astype(int), data["y"]
    first = ManifoldGPDecoder("circle").fit(X[:2380], y[:2380])

    def change_in_error(X, rows, labels=None):
        both = deepcopy(first).partial_fit(X[rows], labels), first
        return np.divide(
            *(mean_geodesic_error(y[4230:], d.predict(X[4230:]), "circle") for d in both)
        )

    return X, y, change_in_error


def test_cells_that_cannot_predict_each_other_are_not_taken_for_drifted(few_cells):
    X, _, change_in_error = few_cells
    assert change_in_error(X, slice(2380, 3970)) == 1


@pytest.mark.parametrize("labelled", [False, True])
def test_a_few_cells_on_half_of_a_ring_wait_for_the_other_half(few_cells, labelled):
    X, y, change_in_error = few_cells
    X, rows = X * ~np.isin(np.arange(15), [1, 4]), slice(3020, 3650)
    with pytest.warns(UserWarning, match="keep to part"):
        assert change_in_error(X, rows, y[rows] if labelled else None) == 1


def test_labels_on_half_of_a_ring_do_not_replace_a_model_of_all_of_it(few_cells):
    X, y, change_in_error = few_cells
    X, rows = X * ~np.isin(np.arange(15), [3, 6]), slice(2380, 4230)
    with pytest.warns(UserWarning, match="keep to part"):
        assert change_in_error(X, rows, y[rows]) == 1


def test_a_few_cells_that_go_all_round_a_ring_adapt(few_cells):
    X, _, change_in_error = few_cells
    X = X[:, [0, 1, 2, 5, 4, 3, *range(6, 15)]] * (np.arange(15) != 1)
    assert change_in_error(X, slice(0, 2380)) < 0.9


def test_labels_where_training_never_went_set_no_frame(recording):
    data = recording("imu_rotation")
    X, y = data["X"], data["y"]
    first = ManifoldGPDecoder("so3", prior="brownian").fit(X[:2075], y[:2075])
    few = np.where(np.arange(len(y))[:, None] % 25 == 0, y, np.nan)
    adapted = deepcopy(first).partial_fit(X[2075:3458], few[2075:3458])
    assert_array_equal(adapted.predict(X[-500:]), first.predict(X[-500:]))


@pytest.mark.parametrize("rate", [0, 0.5])
def test_a_dead_or_noisy_recording_changes_nothing(rate):
    first, X, _, _ = two_days()
    with pytest.warns(UserWarning, match="Too few units keep their tuning"):
        decoder = deepcopy(first).partial_fit(np.random.default_rng(0).poisson(rate, (1000, 40)))
    assert_array_equal(decoder.predict(X[LATE]), first.predict(X[LATE]))


def test_a_curve_that_has_only_changed_its_gain_keeps_its_very_shape():
    first, _, X, y = two_days()
    ratios = (
        deepcopy(first).partial_fit(X[EARLY]).tuning_curves(y[:50])[:, 16:]
        / first.tuning_curves(y[:50])[:, 16:]
    )
    assert (np.ptp(ratios, axis=0) < 1e-4).mean() > 0.8
    assert ratios[0].std() > 0.3


def test_labels_at_one_place_neither_turn_the_frame_nor_replace_the_model():
    first, _, X, y = two_days()
    parked = np.flatnonzero(np.abs(y[:4000] - 3) < 0.3)[:300]
    rows, few = np.r_[parked, 2000:4000], np.r_[np.full(len(parked), 3.3), np.full(2000, np.nan)]
    assert len(parked) > 200
    assert error(deepcopy(first).partial_fit(X[rows], few), X, y) < 0.15


@pytest.mark.parametrize("name", ["ca1_openfield_r2192", "ca1_bond", "ca1_wmaze", "ca1_miniscope"])
def test_predict_is_quiet_on_held_out_folds_of_real_recordings(recording, name):
    data, decoder = recording(name), ManifoldGPDecoder(prior="occupancy", calibrate=False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cross_val_predict(decoder, data["X"], data["y"], cv=5)
    assert not [each for each in caught if "partial_fit" in str(each.message)]
