"""How wide the posterior will be beside the nodes, and so which inference can show it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.decoder.model import Emission
from skmanifold.likelihoods import Moments
from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Prior
from skmanifold.priors.base import Walk
from skmanifold.rows import spread

# Below this width, in nodes, rounding to the nodes adds to the error and spoils the regions.
NARROWEST = 0.45
# A line of nodes is cheap, so it is refined until the posterior is this wide, up to a limit.
COMFORTABLE, MOST_DOUBLINGS = 0.6, 3
# In more dimensions than this, nodes give only a start.
MOST_DIMENSIONS = 3
MEASURED_ROWS = 50


class Resolution(NamedTuple):
    """The Fisher information of a typical bin, along each tangent coordinate."""

    information: np.ndarray

    @classmethod
    def measure(
        cls, emission: Emission, grid: Grid, labels: np.ndarray, like: Tensor
    ) -> Resolution:
        manifold, tuning, nudge = grid.manifold, emission.tuning, 1e-3 * grid.extent
        tangents = np.vstack([np.zeros_like(nudge), np.diag(nudge)])
        points = manifold.exp(labels[spread(len(labels), MEASURED_ROWS), None], tangents)
        coordinates = tuning.kernel.coordinates(manifold.embed(points))
        mean, variance = tuning.moments(like.new_tensor(coordinates, dtype=torch.float64))
        slopes = emission.likelihood.whiten(
            mean[:, 1:] - mean[:, :1], Moments(mean[:, :1], variance[:, :1])
        )
        return cls(np.median((slopes**2).sum(dim=2).cpu().numpy(), axis=0) / nudge**2 + 1e-300)

    def width(self, walk: Walk, tempering: float = 1.0) -> float:
        """The posterior's standard deviation in nodes, from a Kalman smoother's steady state."""
        precision, grid = tempering * self.information, walk.grid
        if walk.step_variance is not None:
            precision = np.sqrt(precision) * np.sqrt(precision + 4 / walk.step_variance)
        widths = np.minimum(precision**-0.5, grid.extent) / grid.spacing
        return float(np.exp(np.log(widths).mean()))

    def n_nodes(self, walk: Walk) -> int:
        """How many nodes the walk's grid should have."""
        doublings = np.ceil(np.log2(COMFORTABLE / self.width(walk))) * (walk.grid.dimension == 1)
        return len(walk.grid.nodes) * 2 ** int(np.clip(doublings, 0, MOST_DOUBLINGS))

    def inference(self, prior: Prior, walk: Walk, tempering: float) -> str:
        """What "auto" stands for."""
        resolved = (
            walk.grid.dimension <= MOST_DIMENSIONS and self.width(walk, tempering) >= NARROWEST
        )
        return "grid" if resolved and "grid" in prior.inferences else "gaussian"
