"""Moving the labels that a chain's states stand for, until decoding is unbiased.

A posterior spreads over neighbouring states, and so its mean is pulled away from walls and corners.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import Backend
from skmanifold.decoder.fitting.training import Training
from skmanifold.decoder.methods.base import Model
from skmanifold.emissions.base import Bins
from skmanifold.posteriors.smoother import Smoothed, Smoother
from skmanifold.priors import Dynamics
from skmanifold.rows import runs_of, steps_of

# A state's label moves by this share of its rows' mean error, as if it had this many rows more.
STEP, STIFFNESS = 0.5, 1.0
# Errors count by their length and not its square, but for those under this share of the mean.
SMALL_ERROR = 0.3
# On its own it takes this many steps, on this many rows in this many runs. More steps learn noise.
N_STEPS, ROWS, RUNS = 8, 6000, 24


class StateLabels:
    """`shift` is how far each state's label has moved, in the embedding at unit size."""

    def __init__(self, dynamics: Dynamics, training: Training, like: Tensor) -> None:
        manifold, nodes = training.manifold, dynamics.grid.nodes
        origin, self.unit = manifold.embed(nodes).mean(axis=0), manifold.size(nodes)
        labels = dynamics.at_states((manifold.embed(nodes) - origin) / self.unit)
        self.dynamics, self.labels = dynamics, like.new_tensor(labels.T)
        self.targets = like.new_tensor(
            (manifold.embed(training.labels) - origin).T / self.unit[:, None]
        )
        self.weights, self.shift = like.new_tensor(training.weights), torch.zeros_like(self.labels)

    def step(self, rows: np.ndarray, decoded: Tensor) -> None:
        """Given these rows' states as decoded, (states, rows)."""
        weights = self.weights[rows]
        errors = self.targets[:, rows] - (self.labels + self.shift) @ decoded
        size = errors.square().sum(dim=0).sqrt_()
        usual = size @ weights / (weights.sum() + 1e-30)
        pull = errors * (weights * usual / (size + SMALL_ERROR * usual + 1e-30))
        sums = torch.cat([pull, weights[None]]) @ decoded.T
        self.shift += STEP * sums[:-1] / (sums[-1] + STIFFNESS)

    def moved(self, shift: Tensor) -> Dynamics:
        return self.dynamics.shifted(shift.cpu().numpy().T * self.unit)


def relabel(
    model: Model, training: Training, bins: Bins, lag: int | None, backend: Backend
) -> Model:
    """The model with its states' labels moved. `bins` are all the training rows."""
    near = np.flatnonzero(np.convolve(training.weights > 0, np.ones(5), "same"))
    index, steps = runs_of(steps_of(near, training.steps), ROWS, RUNS)
    rows, smoother = near[index], Smoother(model.emission, model.dynamics, backend)
    segments = Smoothed(smoother, bins.take(rows), steps, lag).segments()
    decoded = torch.cat([segment.posterior for segment in segments], dim=1)
    labels = StateLabels(model.dynamics, training, backend.like)
    for _ in range(N_STEPS):
        labels.step(rows, decoded)
    return replace(model, dynamics=labels.moved(labels.shift))
