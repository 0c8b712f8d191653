"""How wide the posterior will be beside the nodes, and so which inference can show it."""

from __future__ import annotations

import numpy as np
import torch

from skmanifold.decoder.model import Emission
from skmanifold.likelihoods import Likelihood, Moments
from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Prior
from skmanifold.priors.base import Walk
from skmanifold.rows import spread
from skmanifold.tuning.curves import TuningCurves

# Below this width, in nodes, rounding to the nodes adds to the error and spoils the regions. In
# three dimensions the nodes are too coarse for a usual step too, and in more they are only a start.
NARROWEST = {1: 0.45, 2: 0.45, 3: 0.7}
# A line of nodes is cheap, so it is refined until the posterior is this wide, up to a limit.
COMFORTABLE, MOST_DOUBLINGS = 0.6, 3
MEASURED_ROWS = 50


def measure(
    likelihood: Likelihood, tuning: TuningCurves, grid: Grid, labels: np.ndarray
) -> Emission:
    """The plain emission, with how steep its tuning curves are at these labels."""
    manifold, nudge = grid.manifold, 1e-3 * grid.extent
    tangents = np.vstack([np.zeros_like(nudge), np.diag(nudge)])
    points = manifold.exp(labels[spread(len(labels), MEASURED_ROWS), None], tangents)
    mean, variance = tuning.moments(torch.tensor(tuning.kernel.coordinates(manifold.embed(points))))
    slopes = (mean[:, 1:] - mean[:, :1]) / torch.tensor(nudge[:, None])
    white = likelihood.whiten(slopes, Moments(mean[:, :1], variance[:, :1]))
    information = np.median((white**2).sum(dim=2).numpy(), axis=0) + 1e-300
    return Emission(likelihood, tuning, (slopes**2).mean(dim=0).numpy(), information)


def _width(emission: Emission, walk: Walk) -> float:
    """The posterior's standard deviation in nodes, from a Kalman smoother's steady state."""
    precision, grid = emission.tempering * emission.information, walk.grid
    if walk.step_variance is not None:
        precision = np.sqrt(precision) * np.sqrt(precision + 4 / walk.step_variance)
    widths = np.minimum(precision**-0.5, grid.extent) / grid.spacing
    return float(np.exp(np.log(widths).mean()))


def nodes_needed(emission: Emission, walk: Walk) -> int:
    """How many nodes a walk in one dimension should have."""
    doublings = np.ceil(np.log2(COMFORTABLE / _width(emission, walk)))
    return len(walk.grid.nodes) * 2 ** int(np.clip(doublings, 0, MOST_DOUBLINGS))


def choose_inference(emission: Emission, prior: Prior, walk: Walk) -> str:
    """What "auto" stands for."""
    resolved = _width(emission, walk) >= NARROWEST.get(walk.grid.dimension, np.inf)
    return "grid" if resolved and "grid" in prior.inferences else "gaussian"
