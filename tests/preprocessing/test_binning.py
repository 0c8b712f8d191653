import numpy as np
import pynapple as nap
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation, Slerp

from skmanifold.manifolds import Circle
from skmanifold.metrics import geodesic_distances
from skmanifold.preprocessing import bin_recording


def test_counts_equal_pynapples_for_unsorted_spikes_and_empty_units():
    rng = np.random.default_rng(0)
    spikes = [rng.uniform(0, 70, 900), np.array([]), rng.integers(0, 7000, 500) / 100]
    stamps = np.linspace(5, 65, 1801)
    group = nap.TsGroup(
        {i: nap.Ts(np.sort(unit)) for i, unit in enumerate(spikes)},
        time_support=nap.IntervalSet(0, 70),
    )
    expected = group.count(0.1, nap.IntervalSet(5, 65))
    for source in (spikes, group, dict(enumerate(spikes))):
        X, y, times = bin_recording(source, stamps, 2 * stamps, 0.1)
        assert_array_equal(X, expected.values)
        assert_allclose(times, expected.t)
        assert_allclose(y, 2 * times)


def test_labels_follow_geodesics():
    y = bin_recording([[]], [0, 1], [350, 30], 0.25, Circle(360))[1]
    assert_allclose(y, [355, 5, 15, 25])
    rotations, stamps = Rotation.random(6, 0), np.arange(6.0)
    _, y, times = bin_recording(
        [[]], stamps, rotations.as_quat() * np.tile([[1], [-1]], (3, 1)), 0.2, "so3"
    )
    assert geodesic_distances(y, Slerp(stamps, rotations)(times).as_quat(), "so3").max() < 1e-7


def test_gaps_and_glitches_in_tracking():
    stamps = np.delete(np.arange(101) / 10, slice(21, 40))
    labels = np.where((stamps > 6) & (stamps < 7), np.nan, stamps)
    labels[[5, 70]] = np.nan, 9999
    _, y, times = bin_recording([[1.0]], stamps[::-1], labels[::-1], 0.5)
    lost = ((times > 2) & (times < 4)) | ((times > 6) & (times < 7))
    assert_allclose(y, np.where(lost, np.nan, times))


@pytest.mark.parametrize(
    ("spikes", "bin_size", "message"),
    [
        ([[5000.0]], 1, "one clock"),
        ([[1.0]], 1e-12, "counts in all"),
        ([[1.0]], 100, "0 bins"),
        ([1.0, 2.0], 1, "Each unit"),
    ],
)
def test_mixed_up_units_are_refused(spikes, bin_size, message):
    with pytest.raises(ValueError, match=message):
        bin_recording(spikes, np.arange(10), np.arange(10), bin_size)


def test_a_dict_has_the_columns_of_its_group():
    rng, stamps = np.random.default_rng(0), np.arange(0, 20, 0.1)
    trains = {key: np.sort(rng.uniform(0, 20, 90 + int(key))) for key in ("12", "3", "7")}
    group = nap.TsGroup({key: nap.Ts(spikes) for key, spikes in trains.items()})
    assert_array_equal(*(bin_recording(units, stamps, stamps, 0.5)[0] for units in (trains, group)))


def test_time_that_was_not_recorded_is_left_out():
    spikes, stamps = np.arange(20.01, 80, 0.1), np.arange(101.0)
    group = nap.TsGroup({0: nap.Ts(spikes)}).restrict(nap.IntervalSet([20, 60], [40, 80]))
    assert_allclose(bin_recording([spikes], stamps, stamps, 1)[2], np.r_[21:79] + 0.5)
    X, _, times = bin_recording(group, stamps, stamps, 1)
    assert set(np.r_[21:40, 60:79] + 0.5) <= set(times) <= set(np.r_[20:40, 60:80] + 0.5)
    assert (X == 10).all()


def test_traces_are_not_spike_times():
    stamps, traces = np.arange(300) / 10, np.random.default_rng(0).random((300, 8))
    series = {i: nap.Tsd(stamps, trace) for i, trace in enumerate(traces.T)}
    for given in (nap.TsdFrame(stamps, traces), traces, traces.T, series):
        with pytest.raises(ValueError, match="traces"):
            bin_recording(given, stamps, stamps, 1)
