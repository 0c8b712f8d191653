"""The interface of a manifold."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from skmanifold.manifolds.axes import Axis
from skmanifold.manifolds.geometry import Geometry
from skmanifold.rows import unmasked


class Manifold(Geometry, BaseEstimator):
    """A space of labels, which takes its dimension from the arrays that it is given.

    Points are arrays whose last axis holds the columns of y. Tangent vectors have one coordinate
    for each dimension, in an orthonormal frame and in y's unit. Leading axes broadcast.
    """

    def as_array(self, y: Any) -> np.ndarray:
        """Labels in the shape that they were given in, with NaN where they are masked."""
        return np.asarray(unmasked(y))

    def read(self, y: Any, name: str = "y", strict: bool = False) -> np.ndarray:
        """Labels as a new (rows, columns) array of points, with lost rows all NaN.

        `strict` is for measured labels: it refuses those that look like another unit or format.
        """
        points = self.columns(y, name)
        if strict and len(finite := points[~np.isnan(points[:, 0])]):
            self.check(finite[~self.glitches(finite)])
        return self.normalise(points)

    def columns(self, y: Any, name: str = "y") -> np.ndarray:
        """As `read`, with no point checked or put in its standard form."""
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        values = y if hasattr(y, "iloc") else self.as_array(y)  # pandas has its own missing value
        points = check_array(
            values, dtype=float, ensure_2d=False, ensure_all_finite=False, input_name=name
        )
        points = points.reshape(len(points), -1)
        self.dimension(points.shape[1])
        return np.where(np.isfinite(points).all(axis=1, keepdims=True), points, np.nan)

    def glitches(self, y: np.ndarray) -> np.ndarray:
        """Which of these finite labels cannot be real, and so are a tracker's stray values."""
        return np.zeros(len(y), dtype=bool)

    def outliers(self, y: np.ndarray) -> np.ndarray:
        """Which could be either a stray value or a rare condition. Only the activity can tell."""
        return np.zeros(len(y), dtype=bool)

    def by_column(self, y: np.ndarray) -> Manifold | None:
        """The same space with each column scaled by its own spread, if they may differ in unit."""
        return None

    def check(self, y: np.ndarray) -> None:
        """Refuse labels that look like another unit or format."""

    def normalise(self, y: np.ndarray) -> np.ndarray:
        """The standard form of each point."""
        return y

    def unsnapped(self, y: np.ndarray) -> np.ndarray:
        """The columns of y that say more than their standard form does."""
        return y[:, :0]

    def convention(self, y: np.ndarray) -> np.ndarray:
        """For each column, what `express` needs in order to write points the way y is written."""
        return np.zeros(y.shape[1])

    def express(self, points: np.ndarray, convention: np.ndarray) -> np.ndarray:
        """Points in the range that the user's labels are in."""
        return points

    @abstractmethod
    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        """Sets of nodes whose product has at most `n_nodes` and covers where y may be."""

    def usual_nodes(self, for_its_dimension: int) -> int:
        """How many it gets by default."""
        return for_its_dimension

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

    def aligned(self, points: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The points, under the symmetry that takes them nearest to those labels that are not NaN.

        Unless a subclass knows better, the symmetries are the embedding's turns and mirrors.
        """
        known, vectors = ~np.isnan(y[:, 0]), self.embed(points)
        return self.project(
            vectors @ orthogonal_procrustes(vectors[known], self.embed(y[known]))[0]
        )

    def chart(self, points: np.ndarray) -> np.ndarray:
        """Coordinates to draw points in, one for each dimension."""
        return points

    def unchart(self, coordinates: np.ndarray) -> np.ndarray:
        """The points at these coordinates."""
        return coordinates

    @abstractmethod
    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        """The name of each coordinate, and its period if it has a seam."""
