"""The interface of what an inference method returns."""

from abc import ABC, abstractmethod

import numpy as np

from skmanifold.manifolds.grid import Grid


class Marginals(ABC):
    """A distribution for each row, over points of the manifold. `rows` are indices."""

    @property
    @abstractmethod
    def grid(self) -> Grid: ...

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @property
    @abstractmethod
    def mean(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def mode(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def variance(self) -> np.ndarray:
        """The mean squared distance from the mean."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """On the log-probability of all rows."""

    def regimes(self, rows: np.ndarray) -> np.ndarray:
        """(rows, regimes): the probability of each of those that the prior has."""
        return np.ones((len(rows), 1))

    @abstractmethod
    def covariance(self, rows: np.ndarray) -> np.ndarray:
        """In the tangent space at the mean. Its trace is the variance."""

    @abstractmethod
    def score(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(2, rows): the log-density at each point, and the mass of all that is denser."""

    @abstractmethod
    def proba(self, rows: np.ndarray) -> np.ndarray:
        """(rows, nodes)."""

    @abstractmethod
    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """(draws, all rows, columns)."""
