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
    rotations, stamps = Rotation.random(6, rng=0), np.arange(6.0)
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
