"""Nodes on one factor of a manifold. A grid is a product of these."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skmanifold.manifolds.geometry import Geometry
from skmanifold.neighbours import nearest
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks


@saved_as("axis")
@dataclass(frozen=True)
class Axis:
    """Nodes of equal volume, `spacing ** dimension`. A node's cell is all that is nearest to it."""

    manifold: Geometry
    nodes: np.ndarray
    spacing: float
    #: A step's weight is dropped below exp(-cutoff): 4.5 standard deviations.
    cutoff: float = 10.0
    #: A step finer than the nodes needs only the nearest of them.
    narrow_cutoff: float = 5.0

    @cached_property
    def dimension(self) -> int:
        return self.manifold.dimension(self.nodes.shape[1])

    @property
    def sides(self) -> np.ndarray:
        """Of a cell, along each tangent coordinate."""
        return np.full(self.dimension, self.spacing)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The cell that each point is in."""
        centres = self.manifold.embed(self.nodes)
        return nearest(self.manifold.embed(points), centres)[0][:, 0]

    def _squared_spacings(self, rows: slice) -> np.ndarray:
        """From these nodes to all. In spacings, float32 holds labels of any magnitude."""
        return self.manifold.squared_distances(self.nodes[rows], self.nodes) / self.spacing**2

    def diffusion(self, variance: float) -> np.ndarray:
        """The transition matrix of a Gaussian step with this variance in each dimension."""
        n, variance = len(self.nodes), variance / self.spacing**2
        # Sampled at the nodes, a step much finer than their spacing would never leave its node.
        # Take the narrowest step that the nodes can show, and make it just that much rarer.
        width = max(variance, 0.3)
        # On a curved manifold, a long step ends in less room than its tangent had.
        crowding = -float(self.manifold.log_jacobian(np.eye(self.dimension)[0]))
        rate = np.float32(max(0.5 / width - crowding * self.spacing**2, 0))
        cutoff = self.cutoff if variance == width else self.narrow_cutoff
        matrix, shown = np.empty((n, n), dtype=np.float32), np.empty(n)
        for rows in blocks(n, n, 2**16):
            squared, part = self._squared_spacings(rows).astype(np.float32), matrix[rows]
            np.fill_diagonal(squared[:, rows], 0)
            exponent = squared * rate
            np.multiply(np.exp(-np.minimum(exponent, 2 * self.cutoff)), exponent < cutoff, out=part)
            part /= part.sum(axis=1, keepdims=True)
            shown[rows] = np.einsum("ij,ij->i", part, squared)
        if variance < width:
            share = variance / max(float(np.median(shown)) / self.dimension, variance, 1e-300)
            matrix *= share
            matrix[np.diag_indices(n)] += 1 - share
        return matrix

    def blur(self, variance: float) -> np.ndarray:
        """A diffusion that moves no node's mean, even beside a wall."""
        return self.diffusion(variance)


@saved_as("ticks")
@dataclass(frozen=True)
class Ticks(Axis):
    """Evenly spaced nodes in one dimension."""

    tilts: int = 5

    def locate(self, points: np.ndarray) -> np.ndarray:
        middle = (len(self.nodes) - 1) / 2
        offsets = self.manifold.log(self.nodes[0] + middle * self.spacing, points)[:, 0]
        return np.rint(offsets / self.spacing + middle).clip(0, 2 * middle).astype(int)

    def _offsets(self, rows: slice) -> np.ndarray:
        """From these nodes to all, in spacings."""
        return self.manifold.log(self.nodes[rows, None], self.nodes)[..., 0] / self.spacing

    @cached_property
    def _toeplitz(self) -> np.ndarray:
        """All squared spacings, as a view of those from the first node."""
        first = self._offsets(slice(1))[0] ** 2
        return np.lib.stride_tricks.sliding_window_view(np.r_[first[:0:-1], first], len(first))[
            ::-1
        ]

    def _squared_spacings(self, rows: slice) -> np.ndarray:
        return self._toeplitz[rows]

    def blur(self, variance: float) -> np.ndarray:
        matrix = self.diffusion(variance)
        for rows in blocks(len(matrix), len(matrix), 2**16) if self.manifold.bounded(1)[0] else ():
            part, offsets = matrix[rows], self._offsets(rows)
            for _ in range(self.tilts):  # Newton's steps of exponential tilting
                drift = (part * offsets).sum(axis=1, keepdims=True)
                if np.abs(drift).max() < 1e-4:  # as it is, far from any wall
                    break
                spread = (part * (offsets - drift) ** 2).sum(axis=1, keepdims=True) + 1e-3
                part = part * np.exp(np.clip(-drift / spread * offsets, -30, 30))
                part /= part.sum(axis=1, keepdims=True)
            matrix[rows] = part * (part > 1e-9)
        return matrix


@saved_as("scatter")
@dataclass(frozen=True)
class Scatter(Axis):
    """Nodes spread over the training labels, where there are too many dimensions to cover.

    Cells are stretched by `scale` along each tangent coordinate, and so by `size` in the embedding.
    """

    scale: np.ndarray = field(kw_only=True)
    size: np.ndarray = field(kw_only=True)

    @property
    def sides(self) -> np.ndarray:
        return self.spacing * self.scale

    def locate(self, points: np.ndarray) -> np.ndarray:
        embed = self.manifold.embed
        return nearest(embed(points) / self.size, embed(self.nodes) / self.size)[0][:, 0]

    def _squared_spacings(self, rows: slice) -> np.ndarray:
        if np.ptp(self.scale) == 0:
            return super()._squared_spacings(rows)
        return ((self.manifold.log(self.nodes[rows, None], self.nodes) / self.sides) ** 2).sum(
            axis=2
        )


def share_nodes(extents: np.ndarray, n_nodes: int) -> list[int]:
    """How many nodes each side of a box gets, for nearly square cells and `n_nodes` at most."""
    counts = [1] * len(extents)
    order = [i for i in np.argsort(extents) if extents[i] > 0]
    for position, i in enumerate(order):
        rest = extents[order[position:]] / extents[i]
        counts[i] = max(1, round((n_nodes / rest.prod()) ** (1 / len(rest))))
        n_nodes //= counts[i]
    return counts
