"""Noticing activity that is in another unit of measure than it was in training."""

import warnings
from typing import NamedTuple

import numpy as np

from skmanifold.persistence.plain import saved_as
from skmanifold.rows import spread

#: The scale is measured on at most this many rows, and on no fewer values than this.
MOST_ROWS, FEWEST_VALUES = 1000, 100
# No animal's whole population changes by this factor for long.
FACTOR = 4.0
# Counts that are never one spike, where training's often were, need to change by only this.
LATTICE_FACTOR, OFTEN = 1.4, 0.2


@saved_as("scale")
class Scale(NamedTuple):
    """Each unit's mean absolute value, and the share of the values above zero that are one."""

    levels: np.ndarray
    ones: float

    @classmethod
    def measure(cls, activity: np.ndarray) -> Scale:
        values = np.abs(activity[spread(len(activity), MOST_ROWS)])
        if (missing := np.isnan(values)).any():
            values[missing] = 0
        ones = float((values == 1).sum() / ((values > 0).sum() or 1))
        with np.errstate(invalid="ignore"):
            return cls(values.sum(axis=0) / (len(values) - missing.sum(axis=0)), ones)

    def ratio(self, other: Scale) -> float:
        """How many times as large the other is, over the units that both have."""
        both = ~np.isnan(self.levels + other.levels)
        return float(other.levels[both].sum() / (self.levels[both].sum() or 1))

    def check(self, activity: np.ndarray, exposure: float) -> None:
        """Warn if these rows seem to be in another unit."""
        if len(activity) < 10 or np.count_nonzero(activity > 0) < FEWEST_VALUES:
            return
        found = self.measure(activity)
        ratio = self.ratio(found) / exposure
        off_lattice = self.ones > OFTEN and not found.ones and exposure <= 1
        if ratio and max(ratio, 1 / ratio) > (LATTICE_FACTOR if off_lattice else FACTOR):
            warnings.warn(
                f"This activity is {ratio:.3g} times as large as that of training. Give it in the "
                "same unit, such as counts and not hertz; for bins of another length, pass "
                "exposure to predict_posterior or stream.",
                stacklevel=2,
            )
