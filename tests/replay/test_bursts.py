import numpy as np
import pynapple as nap
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skmanifold.preprocessing import bin_spikes
from skmanifold.replay import find_bursts

STARTS = 5.0 + 10 * np.arange(9)


@pytest.fixture(scope="module")
def spikes():
    """Twenty units at 0.5 Hz with a burst of 0.2 s at each start, and one that bursts alone."""
    rng = np.random.default_rng(0)
    units = [
        np.r_[rng.uniform(0, 100, 50), (STARTS + rng.uniform(0, 0.2, (4, 9))).ravel()]
        for _ in range(20)
    ]
    return [*units, rng.uniform(98, 98.2, 80)]


def test_bursts_are_found_where_many_units_fire(spikes):
    assert_allclose(find_bursts(spikes, min_units=10), STARTS[:, None] + [0, 0.2], atol=0.07)
    assert len(find_bursts(spikes, min_units=1)) == 10
    assert len(find_bursts(spikes, duration=(0.4, 1))) == 0


def test_only_the_epochs_are_searched(spikes):
    group = nap.TsGroup({i: nap.Ts(np.sort(unit)) for i, unit in enumerate(spikes)})
    found = find_bursts(group, nap.IntervalSet([0, 50], [20, 60]))
    assert_allclose(found[:, 0], [5, 15, 55], atol=0.07)


def test_no_spikes_give_no_bursts_and_no_events():
    assert find_bursts([[], []]).shape == (0, 2)
    assert bin_spikes([[], []], 0.02, np.empty((0, 2)), split=True) == ([], [])


def test_counts_within_epochs_equal_pynapples(spikes):
    epochs = nap.IntervalSet(STARTS, STARTS + 0.02 * np.arange(5, 14) + 0.001)
    group = nap.TsGroup({i: nap.Ts(np.sort(unit)) for i, unit in enumerate(spikes)})
    expected = group.count(0.02, epochs)
    X, times = bin_spikes(spikes, 0.02, epochs)
    assert_array_equal(X, expected.values)
    assert_allclose(times, expected.t)
    events = bin_spikes(spikes, 0.02, epochs, split=True)[0]
    assert [len(event) for event in events] == [*range(5, 14)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((20, [[0, 0.2]]), "times in one unit"), ((0.02, [[1, 0]]), "end after")],
)
def test_bins_that_cannot_be_are_refused(spikes, arguments, message):
    with pytest.raises(ValueError, match=message):
        bin_spikes(spikes, *arguments)
