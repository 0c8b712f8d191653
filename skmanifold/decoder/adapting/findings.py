"""How much of each unit's activity its curve explains in newer rows, and how much one could."""

from typing import NamedTuple

import numpy as np

from skmanifold.decoder.adapting.retuning import Scaling

# A unit has moved if its curve, rescaled, explains less than this share.
MOVED = 0.4
# Where even its best curve explains less than this, the others have misled a unit: it says nothing.
MISLED = -0.1
# Either must lose this many times what chance could, which is one part in the number of rows.
CHANCE = 25.0


class Findings(NamedTuple):
    """Shares of each unit's variance: explained by its curve as it is, rescaled, and retuned.

    `curves` are the retuned ones, at the states. A unit that is `sure` to be the cell of its curve
    never falls short.
    """

    explained: np.ndarray
    rescaled: np.ndarray
    attainable: np.ndarray
    scaling: Scaling
    curves: np.ndarray
    n_rows: int
    sure: np.ndarray | bool = False

    def total(self) -> float:
        return float(self.attainable.sum())

    @property
    def fit(self) -> float:
        """What the population's curves explain, as a share of what they could."""
        lost = (self.attainable - self.explained)[self.attainable > MISLED]
        return float(1 - lost.sum() / self._possible)

    @property
    def reshaped(self) -> float:
        """The share that no change of gain and baseline wins back."""
        return float((self.attainable - self.rescaled).sum() / self._possible)

    @property
    def _possible(self) -> float:
        return max(self.total(), 0) + self.chance

    @property
    def chance(self) -> float:
        """More than the population's shares could come to by luck."""
        return CHANCE * np.sqrt(len(self.explained)) / self.n_rows

    def falls_short(self, explained: np.ndarray, share: float = MOVED) -> np.ndarray:
        """For each unit, whether this is under that share of what is attainable."""
        lost = np.where(self.sure, 0, self.attainable - explained)
        return (lost > (1 - share) * self.attainable) & (lost > CHANCE / self.n_rows)
