"""How wide the posterior will be beside the nodes, and so which inference can show it."""

from typing import NamedTuple, cast

import numpy as np
import torch

from skmanifold.likelihoods import Likelihood, Moments
from skmanifold.manifolds.grid import Grid
from skmanifold.persistence.plain import saved_as
from skmanifold.priors import Dynamics, Prior, Walk
from skmanifold.rows import spread
from skmanifold.tuning.curves import TuningCurves

# A line of nodes is cheap, so it is refined until the posterior is this wide, up to a limit.
COMFORTABLE, MOST_DOUBLINGS = 0.6, 3
# Past this many nodes times units, Gaussian inference is the cheaper way to be finer.
MOST_CELLS = 2**21
MEASURED_ROWS = 50
# As a start for Gaussian inference, a node stands for labels within this many spacings of it,
# root mean square. A likelihood much thinner than a cell would otherwise fall between the nodes.
CELL_REACH = 0.5
# The bins of ordinary recordings are pooled over fewer rows than this.
ORDINARY_MEMORY = 16


@saved_as("resolution")
class Resolution(NamedTuple):
    """Along each tangent coordinate: each neuron's mean squared slope, and a bin's information."""

    slopes: np.ndarray
    information: np.ndarray
    #: Below this width, in nodes, rounding to the nodes adds to the error and spoils the regions.
    #: In three dimensions the nodes are too coarse for a usual step too; in more, only a start.
    narrowest: tuple[float, ...] = (0.45, 0.45, 0.7)

    @classmethod
    def measure(
        cls, likelihood: Likelihood, curves: TuningCurves, grid: Grid, labels: np.ndarray
    ) -> Resolution:
        """From how steep the tuning curves are at these labels."""
        manifold, nudge = grid.manifold, 1e-3 * grid.extent
        tangents = np.vstack([np.zeros_like(nudge), np.diag(nudge)])
        points = manifold.exp(labels[spread(len(labels), MEASURED_ROWS), None], tangents)
        coordinates = curves.kernel.coordinates(manifold.embed(points))
        mean, variance = curves.moments(torch.from_numpy(coordinates))
        slopes = (mean[:, 1:] - mean[:, :1]) / torch.from_numpy(nudge[:, None])
        white = likelihood.whiten(slopes, Moments(mean[:, :1], variance[:, :1]))
        information = np.median((white**2).sum(dim=2).numpy(), axis=0) + 1e-300
        return cls((slopes**2).mean(dim=0).numpy(), information)

    def smear(self, grid: Grid) -> np.ndarray:
        """The variance of each tuning curve within a cell."""
        return (CELL_REACH * grid.spacing) ** 2 @ self.slopes

    def _width(self, walk: Walk, tempering: float) -> float:
        """The posterior's standard deviation in nodes, from a Kalman smoother's steady state."""
        precision, grid = tempering * self.information, walk.grid
        if walk.step_variance is not None:
            precision = np.sqrt(precision) * np.sqrt(precision + 4 / walk.step_variance)
        widths = np.minimum(precision**-0.5, grid.extent) / grid.spacing
        return float(np.exp(np.log(widths).mean()))

    def nodes_needed(self, walk: Walk) -> int:
        """How many nodes a walk in one dimension should have."""
        doublings = np.ceil(np.log2(COMFORTABLE / self._width(walk, 1)))
        n_nodes = len(walk.grid.nodes)
        doublings = min(doublings, np.log2(MOST_CELLS / (n_nodes * self.slopes.shape[1])))
        return n_nodes * 2 ** int(np.clip(doublings, 0, MOST_DOUBLINGS))

    def span(self, step_variance: np.ndarray, most: int) -> int:
        """How many of these bins make an ordinary one: 1, unless they are very short."""
        memory = np.exp(-(np.log(self.information) + np.log(step_variance)).mean() / 2)
        return int(max(1, min(memory / ORDINARY_MEMORY, memory ** (2 / 3), most)))

    def inference(self, prior: Prior, dynamics: Dynamics, tempering: float) -> str:
        """What "auto" stands for."""
        if len(prior.inferences) == 1 or not dynamics.grid.manifold.smooth:
            return prior.inferences[0]
        d = dynamics.grid.dimension
        resolved = (
            d <= len(self.narrowest)
            and self._width(cast(Walk, dynamics), tempering) >= self.narrowest[d - 1]
        )
        return "grid" if resolved else "gaussian"
