"""The interface of a manifold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

if TYPE_CHECKING:
    from skmanifold.manifolds.axes import Axis


class Manifold(BaseEstimator, ABC):
    """A space of labels, which takes its dimension from the arrays that it is given.

    Points are arrays whose last axis holds the columns of y. Tangent vectors have one coordinate
    for each dimension, in an orthonormal frame and in y's unit. Leading axes broadcast.
    """

    def read(self, y: ArrayLike | None, name: str = "y", strict: bool = False) -> np.ndarray:
        """Labels as a new (rows, columns) array of points, with lost rows all NaN.

        `strict` is for measured labels: it refuses those that look like another unit or format,
        and drops a tracker's glitches.
        """
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        points = check_array(
            y, dtype=float, ensure_2d=False, ensure_all_finite=False, copy=True, input_name=name
        )
        points = points.reshape(len(points), -1)
        self.dimension(points.shape[1])
        kept = np.isfinite(points).all(axis=1)
        if strict and kept.any():
            kept[kept] = ~self.glitches(points[kept])
            self.check(points[kept])
        points[~kept] = np.nan
        return self.normalise(points)

    def read_training(self, y: ArrayLike | None) -> tuple[np.ndarray, dict[str, int]]:
        """Labels read strictly, and how many of them were missing and how many were glitches."""
        points = self.read(y, strict=True)
        lost = np.isnan(points[:, 0])
        missing = int(np.isnan(self.read(y)[:, 0]).sum()) if lost.any() else 0
        return points, {"missing_labels": missing, "glitched_labels": int(lost.sum()) - missing}

    def dimension(self, n_columns: int) -> int:
        """The dimension of labels with this many columns. Refuses a number that cannot be."""
        return n_columns

    @abstractmethod
    def glitches(self, y: np.ndarray) -> np.ndarray:
        """Which of these finite labels are stray values that a tracker wrote."""

    def check(self, y: np.ndarray) -> None:
        """Refuse labels that look like another unit or format."""

    def normalise(self, y: np.ndarray) -> np.ndarray:
        """The standard form of each point."""
        return y

    def convention(self, y: np.ndarray) -> np.ndarray:
        """For each column, what `express` needs in order to write points the way y is written."""
        return np.zeros(y.shape[1])

    def express(self, points: np.ndarray, convention: np.ndarray) -> np.ndarray:
        """Points in the range that the user's labels are in."""
        return points

    @abstractmethod
    def embed(self, points: np.ndarray) -> np.ndarray:
        """Vectors with no seam, whose small distances equal the geodesic ones."""

    @abstractmethod
    def project(self, vectors: np.ndarray) -> np.ndarray:
        """The points whose embeddings are nearest to the vectors."""

    @abstractmethod
    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        """Where the geodesic from `base` along `tangent` ends."""

    @abstractmethod
    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The shortest tangent at `base` that leads to each point."""

    def transport(self, start: np.ndarray, end: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        """A tangent at `start`, carried along the geodesic to `end`."""
        return tangent

    def log_jacobian(self, tangent: np.ndarray) -> np.ndarray:
        """The log of the factor by which `exp` scales volume at this tangent."""
        return np.zeros(tangent.shape[:-1])

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The geodesic distance between matching points."""
        tangent = self.log(a, b)
        return np.sqrt(np.einsum("...i,...i->...", tangent, tangent))

    def squared_distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """From every row of `a` to every row of `b`."""
        tangent = self.log(a[:, None], b)
        return np.einsum("...i,...i->...", tangent, tangent)

    def mean(self, points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The point whose embedding is nearest to the average embedding."""
        return self.project(np.average(self.embed(points), axis=0, weights=weights))

    def size(self, y: np.ndarray) -> np.ndarray:
        """For each column of the embedding, how far the labels spread in its unit."""
        vectors = self.embed(y)
        return np.full(vectors.shape[1], np.sqrt(vectors.var(axis=0).sum()) or 1.0)

    def pool(self, values: np.ndarray) -> np.ndarray:
        """Average a statistic of each tangent coordinate over those that the frame mixes up."""
        return values

    def bounded(self, n_columns: int) -> np.ndarray:
        """Which tangent coordinates end where the labels do, and do not wrap around."""
        return np.zeros(self.dimension(n_columns), dtype=bool)

    @abstractmethod
    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        """Sets of nodes whose product has at most `n_nodes` and covers where y may be."""

    @abstractmethod
    def uniform(self, n_points: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
        """Points drawn evenly from the manifold, or from a standard box if it has no end."""

    def n_columns(self, dimension: int | None) -> int:
        """How many columns labels of this dimension have. None is the manifold's usual one."""
        return dimension or 2

    def walk(self, start: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The path that takes these steps, in a frame that is carried along it."""
        path, frame = np.empty((len(moves), len(start))), np.eye(moves.shape[1])
        for row, move in enumerate(moves):
            path[row] = self.normalise(self.exp(start, move @ frame))
            start, frame = path[row], self.transport(start, path[row], frame)
        return path

    def chart(self, points: np.ndarray) -> np.ndarray:
        """Coordinates to draw points in, one for each dimension."""
        return points

    def unchart(self, coordinates: np.ndarray) -> np.ndarray:
        """The points at these coordinates."""
        return coordinates

    @abstractmethod
    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        """The name of each coordinate, and its period if it has a seam."""
