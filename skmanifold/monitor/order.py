"""A quick look at whether rows without stamps may be thinned or shuffled."""

from typing import NamedTuple

import numpy as np

from skmanifold.emissions.history import History
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import runs_of, spread

#: At most this many pairs of neighbouring rows are looked at.
MOST_PAIRS = 2000
# The population's leading directions, which carry the label.
DIRECTIONS = 8


@saved_as("order")
class Order(NamedTuple):
    """How much neighbouring rows of training differ: outright, and as a share of their variance."""

    root: bool
    centre: np.ndarray
    projection: np.ndarray
    roughness: tuple[float, float] = (0.0, 0.0)
    #: Rows that are rougher by this factor may be out of order. Thinned ones nearly always are.
    factor: float = 1.1
    #: They are then given one of these strides, by how they fare under these,
    strides: tuple[float, ...] = (1.0, 4.0, 16.0, np.inf)
    probes: tuple[float, ...] = (4.0, np.inf)
    #: in this many rows from this many parts of the recording.
    rows: int = 800
    parts: int = 4
    #: This many rows or fewer may be one bout of fast movement, and so prove nothing,
    fewest_rows: int = 50
    #: unless a probe gains these nats outright.
    margin: float = 5.0

    @classmethod
    def fit(cls, history: History, activity: np.ndarray, steps: np.ndarray) -> Order:
        projection = history.directions[:, -DIRECTIONS:] / history.scale[:, None]
        centre = history.centre
        if history.columns is not None:  # the other units count for nothing
            spread_out = np.zeros((activity.shape[1], projection.shape[1] + 1))
            spread_out[history.columns] = np.column_stack([centre, projection])
            centre, projection = spread_out[:, 0], spread_out[:, 1:]
        order, later = cls(history.root, centre, projection), np.flatnonzero(steps == 1)
        later = later[spread(len(later), 5 * MOST_PAIRS)]
        if not len(later):
            return order
        return order._replace(roughness=order._measure(activity[later - 1], activity[later]))

    def _project(self, activity: np.ndarray) -> np.ndarray:
        used = self.projection.any(axis=1)
        values = np.sqrt(activity[:, used]) if self.root else activity[:, used]
        return np.nan_to_num(values - self.centre[used]) @ self.projection[used]

    def _measure(self, earlier: np.ndarray, later: np.ndarray) -> tuple[float, float]:
        values = np.stack([self._project(earlier), self._project(later)])
        change = float(((values[1] - values[0]) ** 2).mean())
        return change, change / (float(values.var(axis=(0, 1)).mean()) or 1.0)

    def is_rough(self, earlier: np.ndarray, later: np.ndarray) -> bool:
        """Whether these pairs of rows differ more than those of training did."""
        return bool((self._measure(earlier, later) > self.factor * np.array(self.roughness)).any())

    def sample(self, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows to compare strides on, and their steps."""
        return runs_of(np.ones(n_rows), self.rows, self.parts)
