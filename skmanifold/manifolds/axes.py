"""Nodes on one factor of a manifold. A grid is a product of these."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skmanifold.manifolds.base import Manifold
from skmanifold.neighbours import nearest

# A step's weight is dropped below exp(-CUTOFF): 4.5 standard deviations.
CUTOFF = 10.0
# A step finer than the nodes needs only the nearest of them.
NARROW_CUTOFF = 5.0
TILTS = 5


@dataclass(frozen=True)
class Axis:
    """Nodes of equal volume, `spacing ** dimension`. A node's cell is all that is nearest to it."""

    manifold: Manifold
    nodes: np.ndarray
    spacing: float

    @cached_property
    def dimension(self) -> int:
        return self.manifold.dimension(self.nodes.shape[1])

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The cell that each point is in."""
        centres = self.manifold.embed(self.nodes)
        return nearest(self.manifold.embed(points), centres)[0][:, 0]

    def diffusion(self, variance: float) -> np.ndarray:
        """The transition matrix of a Gaussian step with this variance in each dimension."""
        squared = self.manifold.squared_distances(self.nodes, self.nodes).astype(np.float32)
        np.fill_diagonal(squared, 0)
        # Sampled at the nodes, a step much finer than their spacing would never leave its node.
        # Take the narrowest step that the nodes can show, and make it just that much rarer.
        width = max(variance, 0.3 * self.spacing**2)
        # On a curved manifold, a long step ends in less room than its tangent had.
        crowding = -float(self.manifold.log_jacobian(np.eye(self.dimension)[0]))
        exponent = squared * np.float32(max(0.5 / width - crowding, 0))
        matrix = np.exp(-np.minimum(exponent, 2 * CUTOFF)) * (
            exponent < (CUTOFF if variance == width else NARROW_CUTOFF)
        )
        matrix /= matrix.sum(axis=1, keepdims=True)
        if variance < width:
            shown = float(np.median(np.einsum("ij,ij->i", matrix, squared))) / self.dimension
            rate = variance / max(shown, variance, 1e-300)
            matrix *= rate
            matrix[np.diag_indices(len(matrix))] += 1 - rate
        return matrix

    def blur(self, variance: float) -> np.ndarray:
        """A diffusion that moves no node's mean, even beside a wall."""
        return self.diffusion(variance)


class Ticks(Axis):
    """Evenly spaced nodes in one dimension."""

    def locate(self, points: np.ndarray) -> np.ndarray:
        middle = (len(self.nodes) - 1) / 2
        offsets = self.manifold.log(self.nodes[0] + middle * self.spacing, points)[:, 0]
        return np.rint(offsets / self.spacing + middle).clip(0, 2 * middle).astype(int)

    def blur(self, variance: float) -> np.ndarray:
        matrix = self.diffusion(variance)
        if not self.manifold.bounded(1)[0]:
            return matrix
        offsets = self.manifold.log(self.nodes[:, None], self.nodes)[..., 0] / self.spacing
        for _ in range(TILTS):  # Newton's steps of exponential tilting
            drift = (matrix * offsets).sum(axis=1, keepdims=True)
            spread = (matrix * (offsets - drift) ** 2).sum(axis=1, keepdims=True) + 1e-3
            matrix = matrix * np.exp(np.clip(-drift / spread * offsets, -30, 30))
            matrix /= matrix.sum(axis=1, keepdims=True)
        return matrix * (matrix > 1e-9)


def share_nodes(extents: np.ndarray, n_nodes: int) -> list[int]:
    """How many nodes each side of a box gets, for nearly square cells and `n_nodes` at most."""
    counts = [1] * len(extents)
    order = [i for i in np.argsort(extents) if extents[i] > 0]
    for position, i in enumerate(order):
        rest = extents[order[position:]] / extents[i]
        counts[i] = max(1, round((n_nodes / rest.prod()) ** (1 / len(rest))))
        n_nodes //= counts[i]
    return counts
