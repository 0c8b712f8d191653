"""What Gaussian inference needs to know of a prior: a walk, and where it starts."""

from typing import NamedTuple, Protocol

import numpy as np

from skmanifold.manifolds import Manifold
from skmanifold.manifolds.grid import Grid


class TangentWalk(Protocol):
    """As `skmanifold.priors.Walk` describes it."""

    @property
    def grid(self) -> Grid: ...

    @property
    def initial(self) -> np.ndarray: ...

    @property
    def temporal(self) -> bool: ...

    @property
    def step_variance(self) -> np.ndarray | None: ...

    @property
    def coefficients(self) -> tuple[np.ndarray, ...]: ...

    @property
    def innovations(self) -> tuple[np.ndarray, ...]: ...


class Start(NamedTuple):
    """The prior of a row that starts afresh, as a Gaussian. Where labels wrap it has no centre."""

    manifold: Manifold
    centre: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, walk: TangentWalk) -> Start:
        grid, manifold = walk.grid, walk.grid.manifold
        centre = manifold.mean(grid.nodes, walk.initial)
        offsets = manifold.log(centre, grid.nodes)
        variance = walk.initial @ offsets**2 + grid.spacing**2 / 12
        if not grid.covers_manifold and np.ptp(walk.initial) == 0:
            # These nodes are only where training went, and a flat prior fills the box around them.
            low = offsets.min(axis=0)
            high = offsets.max(axis=0)
            bounded = manifold.bounded(len(centre))
            centre = manifold.exp(centre, bounded * (low + high) / 2)
            variance = np.where(
                bounded,
                np.maximum(variance, ((1 + 2 * grid.margin) * (high - low)) ** 2 / 12),
                variance,
            )
        return cls(manifold, centre, manifold.pool(variance))

    def offset(self, points: np.ndarray) -> np.ndarray:
        """From each point toward the centre."""
        return self.manifold.log(points, self.centre) * self.manifold.bounded(points.shape[-1])


def start_density(walk: TangentWalk, points: np.ndarray) -> np.ndarray:
    """The log prior of rows that start afresh, plus the (d / 2) log 2π of their entropy."""
    grid = walk.grid
    log_prior = np.log(walk.initial[grid.locate(points)]) - grid.log_volume
    return log_prior + grid.dimension * np.log(2 * np.pi) / 2
