"""Setting aside what is not signal: units that never varied, and bins that are artefacts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skmanifold.rows import spread

# A unit's usual range leaves out this share of its values at each end.
TAIL = 0.02
# A bin is an artefact if most units are this many usual ranges outside theirs. Sparse counts,
# whose usual range is empty, get a few spikes more.
RANGES, SPIKES = 3.0, 3.0
FEWEST_UNITS = 3


@dataclass(frozen=True)
class Screen:
    """The units in use, the limits of each, and the constant value of those that are not."""

    units: np.ndarray
    low: np.ndarray
    high: np.ndarray
    constants: np.ndarray

    @classmethod
    def fit(cls, activity: np.ndarray, labelled: np.ndarray) -> Screen:
        """From the training rows that are labelled."""
        rows = np.flatnonzero(labelled)
        ordered = np.sort(activity[rows[spread(len(rows), 1000)]], axis=0).astype(float)  # NaN last
        last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
        cut, every = np.ceil(TAIL * last).astype(int), np.arange(activity.shape[1])
        low, high = ordered[cut, every], ordered[last - cut, every]
        margin = RANGES * (high - low) + SPIKES * (high == np.rint(high))
        screen = cls(every, low - margin, high + margin, np.nan_to_num(low))

        # Only units that hardly varied in the sample need a look at every row.
        varies = high > low
        if not varies.all():
            doubtful = activity[:, ~varies][labelled & ~screen._artefacts(activity, 1)].astype(
                float
            )
            lowest = np.fmin.reduce(doubtful, axis=0, initial=np.inf)
            varies[~varies] = np.fmax.reduce(doubtful, axis=0, initial=-np.inf) > lowest
        units = np.flatnonzero(varies) if varies.any() else every[:1]
        return cls(units, screen.low[units], screen.high[units], screen.constants)

    def _artefacts(self, activity: np.ndarray, exposure: float) -> np.ndarray:
        low, high = self.low, self.high
        if exposure != 1:
            low, high = np.minimum(low, low * exposure), np.maximum(high, high * exposure)
        outside = (activity > high) | (activity < low)
        if len(high) < FEWEST_UNITS or not outside.any():
            return np.zeros(len(activity), dtype=bool)
        return 2 * outside.sum(axis=1) > len(high)

    def __call__(self, X: np.ndarray, dtype: type, exposure: float = 1.0) -> np.ndarray:
        """The units in use, in a new array, with artefacts as rows of NaN."""
        activity: np.ndarray = (X if len(self.units) == X.shape[1] else X[:, self.units]).astype(
            dtype
        )
        activity[self._artefacts(activity, exposure)] = np.nan
        return activity
