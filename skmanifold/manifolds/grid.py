"""Nodes that cover a manifold, and what distributions over them need."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from skmanifold.manifolds.axes import Axis, Scatter
from skmanifold.manifolds.base import Manifold
from skmanifold.manifolds.euclidean import MARGIN
from skmanifold.neighbours import farthest_points, nearest
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import spread

#: The default number of nodes in each dimension that nodes can cover. 120 has a node on every
#: multiple of 3°, where the directions of most stimuli lie.
DEFAULT_NODES = {1: 120, 2: 1600, 3: 1500, 4: 4096}
#: In more dimensions, nodes are spread over the training labels alone.
SCATTERED_NODES = 1000
MAX_NODES = 16_384
#: A transition is square in the nodes of one axis.
MAX_AXIS_NODES = 4_096

#: Matrices whose product is one linear map.
Factors = list[sparse.csr_array | np.ndarray]


@saved_as("grid")
@dataclass(frozen=True)
class Grid:
    """The product of some axes, the last of which varies fastest. All cells have one volume."""

    manifold: Manifold
    axes: list[Axis]
    convention: np.ndarray
    covers_manifold: bool
    #: How far new labels may stray past the nodes that do not cover it.
    margin: float = MARGIN

    @classmethod
    def cover(cls, manifold: Manifold, y: np.ndarray, n_nodes: int | None = None) -> Grid:
        """At most `n_nodes` nodes wherever labels like y may be."""
        dimension = manifold.dimension(y.shape[1])
        if dimension in DEFAULT_NODES:
            axes = manifold.axes(y, n_nodes or manifold.usual_nodes(DEFAULT_NODES[dimension]))
        else:
            axes = [_scatter(manifold, y, n_nodes or SCATTERED_NODES)]
        if (longest := max(len(axis.nodes) for axis in axes)) > MAX_AXIS_NODES:
            raise ValueError(
                f"n_nodes={n_nodes} puts {longest:,} nodes on one line, circle or sphere, and the "
                f'limit is {MAX_AXIS_NODES:,}. For finer answers pass inference="gaussian".'
            )
        return cls(manifold, axes, manifold.convention(y), dimension in DEFAULT_NODES)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.nodes) for axis in self.axes)

    @cached_property
    def nodes(self) -> np.ndarray:
        index = np.indices(self.shape).reshape(len(self.axes), -1)
        return np.hstack([axis.nodes[i] for axis, i in zip(self.axes, index, strict=True)])

    @cached_property
    def spacing(self) -> np.ndarray:
        """The side of a cell, along each tangent coordinate."""
        return np.concatenate([axis.sides for axis in self.axes])

    @property
    def dimension(self) -> int:
        return len(self.spacing)

    @property
    def extent(self) -> np.ndarray:
        """The side of a box as large as all cells together, along each tangent coordinate."""
        sides = [np.full(a.dimension, len(a.nodes) ** (1 / a.dimension)) for a in self.axes]
        return np.concatenate(sides) * self.spacing

    @property
    def log_volume(self) -> float:
        """Of one cell."""
        return float(np.log(self.spacing).sum())

    def split(self, points: np.ndarray) -> Iterator[tuple[Axis, np.ndarray]]:
        """Each axis, with its columns of the points."""
        edges = np.cumsum([axis.nodes.shape[1] for axis in self.axes])[:-1]
        return zip(self.axes, np.split(points, edges, axis=-1), strict=True)

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The cell that each point is in, or is nearest to."""
        cells = [axis.locate(part) for axis, part in self.split(points)]
        return np.ravel_multi_index(cells, self.shape)

    def dither(self, points: np.ndarray) -> np.ndarray:
        """A cell for each point, picked so that the cells of many points average to them."""
        offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (len(points), self.dimension))
        return self.locate(self.manifold.exp(points, offsets * self.spacing * self.covers_manifold))

    def diffusion(self, variance: np.ndarray, keep_means: bool = False) -> Factors:
        """Matrices whose product is a Gaussian step with these variances along the tangent."""
        edges = np.cumsum([axis.dimension for axis in self.axes])[:-1]
        factors: Factors = []
        for i, (axis, part) in enumerate(zip(self.axes, np.split(variance, edges), strict=True)):
            mean = float((part * (axis.spacing / axis.sides) ** 2).mean())
            factors.append(self._along(i, axis.blur(mean) if keep_means else axis.diffusion(mean)))
        return factors

    def _along(self, i: int, matrix: np.ndarray) -> sparse.csr_array | np.ndarray:
        """The matrix that acts on axis `i` and leaves the others alone."""
        if len(self.axes) == 1:
            return matrix
        # Each node takes its place's row of the matrix, spread out: a quicker Kronecker product.
        nodes, stride = np.arange(len(self.nodes)), int(np.prod(self.shape[i + 1 :]))
        places = nodes // stride % len(matrix)
        rows = sparse.csr_array(matrix)[places]
        columns = rows.indices * stride + (nodes - places * stride).repeat(np.diff(rows.indptr))
        return sparse.csr_array((rows.data, columns, rows.indptr), (len(nodes), len(nodes)))


def _scatter(manifold: Manifold, y: np.ndarray, n_nodes: int) -> Axis:
    y = y[spread(len(y), 4 * n_nodes)]
    size = manifold.size(y)
    vectors = manifold.embed(y) / size
    chosen = farthest_points(vectors, n_nodes)[0]
    squared = nearest(vectors[chosen], vectors[chosen], 2)[1][:, -1]
    # How far a unit step along each tangent coordinate goes among these vectors.
    nudge = 1e-4 * size.min()
    nudged = manifold.embed(manifold.exp(y[0], nudge * np.eye(manifold.dimension(y.shape[1]))))
    scale = nudge / np.linalg.norm(nudged / size - vectors[0], axis=1) if np.ptp(size) else size[0]
    scale = np.broadcast_to(scale, len(nudged))
    spacing = float(np.sqrt(np.median(squared)) or 1.0) * scale.max()
    return Scatter(manifold, y[chosen], spacing, scale=scale / scale.max(), size=size)
