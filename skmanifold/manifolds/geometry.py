"""Points, tangents and distances: the part of a manifold that knows nothing of labels or nodes."""

from abc import ABC, abstractmethod

import numpy as np


class Geometry(ABC):
    """Points are arrays whose last axis holds the columns of y.

    Tangent vectors have one coordinate for each dimension, in an orthonormal frame and in y's unit.
    Leading axes broadcast.
    """

    #: Whether every point has a tangent space, which Gaussian inference needs.
    smooth: bool = True

    def dimension(self, n_columns: int) -> int:
        """The dimension of labels with this many columns. Refuses a number that cannot be."""
        return n_columns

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
