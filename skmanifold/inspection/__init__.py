"""The statistics of a decoding paper: each unit's tuning, how many units it takes, and chance."""

from skmanifold.inspection.resampling import ShiftTest, neuron_dropping_curve, shift_test_score
from skmanifold.inspection.tuning import tuning_statistics

__all__ = ["ShiftTest", "neuron_dropping_curve", "shift_test_score", "tuning_statistics"]
