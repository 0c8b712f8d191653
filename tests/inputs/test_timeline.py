import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skmanifold.inputs.timeline import Clock, check_times

INF = np.inf


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        ([0, 1, 2, 5, 6], [INF, 1, 1, 3, 1]),
        ([0, 1, 2, 0, 1], [INF, 1, 1, INF, 1]),
        ([0, 1.2, 1.9, 3.1, 4], [INF, 1, 1, 1, 1]),
        ([0, 0, 2, 2, 4, 4], [INF, 1, 1, 1, 1, 1]),
        ([0, 1, 1, 3, 4, 5, 6], [INF, 1, 1, 1, 1, 1, 1]),
        ([7, 7, 7], [INF, 1, 1]),
    ],
)
def test_steps(times, steps):
    assert_array_equal(Clock(None).read(np.array(times, float), len(times)), steps)


def test_shorter_bins_are_fractions_of_a_step():
    assert_array_equal(Clock(4.0).read(np.arange(3.0), 3), [INF, 0.25, 0.25])


def test_a_clock_read_one_stamp_at_a_time_agrees():
    rng = np.random.default_rng(0)
    stamps = rng.choice([0, 0, 1, 1, 1, 2, 3, 40, -5], 500).cumsum().astype(float)
    clock = Clock(1.0)
    singly = np.concatenate([clock.advance(stamp) for stamp in stamps[:, None]])
    assert_array_equal(singly, Clock(1.0).advance(stamps))


def test_dates_and_durations_are_seconds():
    dates = pd.date_range("2024-01-01", periods=3, freq="250ms")
    for times in (
        dates,
        dates.tz_localize("UTC"),
        dates - dates[0],
        (dates - dates[0]).to_pytimedelta(),
    ):
        assert_array_equal(np.diff(check_times(times)), [0.25, 0.25])


@pytest.mark.parametrize("times", [[0, np.nan], ["a", "b"], np.zeros((2, 2)), [0, 1, 2]])
def test_bad_times_are_refused(times):
    with pytest.raises(ValueError, match="times"):
        check_times(times, 2)
