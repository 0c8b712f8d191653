"""The training labels as a prior sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from skmanifold.manifolds.grid import Grid
from skmanifold.memo import Memo
from skmanifold.priors.motion import Motion
from skmanifold.tuning.kernels import Kernel
from skmanifold.tuning.sites import Sites


@dataclass(frozen=True)
class Trajectory:
    """What `Prior.fit` is given.

    Attributes
    ----------
    grid : Grid
        Its ``nodes`` are the places that can be decoded, and ``locate(labels)`` finds their cells.
    labels : ndarray of shape (n_rows, n_columns)
        A row of no weight may hold a stand-in.
    steps : ndarray of shape (n_rows,)
        The time from the row before, in bins. It is infinite where a stretch starts.
    weights : ndarray of shape (n_rows,)
        Zero for a row that has no label, or is held out.
    """

    grid: Grid
    labels: np.ndarray
    steps: np.ndarray
    weights: np.ndarray
    # The rest is the same whichever rows are held out.
    labelled: np.ndarray
    unsnapped: np.ndarray
    motion: Motion
    sites: Sites
    kernel: Kernel
    standardised_activity: Callable[[], np.ndarray]
    seed: int
    memo: Memo = field(default_factory=Memo)

    @property
    def linked(self) -> np.ndarray:
        """The rows that have weight and come one bin after another that has."""
        kept = self.weights > 0
        return np.flatnonzero(kept & np.roll(kept, 1) & (self.steps == 1))

    def coordinates(self, labels: np.ndarray) -> np.ndarray:
        """The kernel's inputs for these labels."""
        return self.kernel.coordinates(self.grid.manifold.embed(labels))
