"""What the decoder believes about each row's label."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.manifolds.grid import Grid
from skmanifold.options import check_number
from skmanifold.rows import check_length

MAX_SAMPLED_VALUES = 10**9


class Posterior(ABC):
    """A distribution over the label of each row, from `predict_posterior` or a stream.

    Labels go in and come out in the shape, unit and range of the training labels. A posterior
    holds no array of rows by nodes: what needs one is worked out a segment at a time.
    """

    def __init__(self, grid: Grid, n_rows: int, flat: bool, bound: Callable[[], float]) -> None:
        self._grid, self._n_rows, self._flat, self._bound = grid, n_rows, flat, bound

    def __len__(self) -> int:
        return self._n_rows

    def __repr__(self) -> str:
        return f"<Posterior of {self._n_rows} row(s) on {self._grid.manifold}>"

    @property
    def mean(self) -> np.ndarray:
        """The label whose embedding is nearest to the expected embedding."""
        return self._express(self._mean)

    @property
    def mode(self) -> np.ndarray:
        """The label of highest density."""
        return self._express(self._mode)

    @property
    def std(self) -> np.ndarray:
        """The root-mean-square geodesic distance from the mean, for each row."""
        return np.sqrt(self._variance)

    @cached_property
    def elbo(self) -> float:
        """The variational bound on the log-probability of all rows, before calibration."""
        return self._bound()

    def log_density(self, y: ArrayLike) -> np.ndarray:
        """The log-density of each row's label, per unit of volume in y's unit.

        Parameters
        ----------
        y : array-like
            One label for each row. NaN gives NaN.
        """
        return self._score(y)[0]

    def covers(self, y: ArrayLike, level: float = 0.9) -> np.ndarray:
        """Whether each row's label is in its highest-density region.

        Parameters
        ----------
        y : array-like
            One label for each row. NaN gives False.
        level : float, default=0.9
            The share of the posterior that the region holds.
        """
        check_number("level, a fraction,", level, 0, 1)
        return self.credible_level(y) <= level

    def credible_level(self, y: ArrayLike) -> np.ndarray:
        """The smallest level at which each row's region covers its label.

        For an honest posterior these are uniform between 0 and 1.

        Parameters
        ----------
        y : array-like
            One label for each row. NaN gives NaN.
        """
        return self._score(y)[1].clip(0, 1)

    def sample(self, n: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw labels: an array of shape ``(n, *mean.shape)``.

        Under a temporal prior each draw is a whole path. A causal posterior has no such joint
        distribution, so its rows are drawn independently.

        Parameters
        ----------
        n : int, default=1
            How many to draw.
        random_state : int, Generator or RandomState, optional
            The seed.
        """
        check_number("n", n, 1, max(1, MAX_SAMPLED_VALUES // self._mean.size), integer=True)
        return self._express(self._sample(n, np.random.default_rng(random_state)))

    def _express(self, points: np.ndarray) -> np.ndarray:
        labels = np.array(self._grid.manifold.express(points, self._grid.convention))
        return labels[..., 0] if self._flat else labels

    def _score(self, y: ArrayLike) -> np.ndarray:
        n_columns = len(self._grid.convention)
        if self._n_rows == 1 and np.size(y) == n_columns:
            y = np.reshape(y, (1, n_columns))
        points = self._grid.manifold.read(y, strict=False)
        check_length("y", len(points), self._n_rows, "the posterior")
        if points.shape[1] != n_columns:
            raise ValueError(f"y has {points.shape[1]} column(s); the decoder's have {n_columns}.")
        lost = np.isnan(points).any(axis=1)
        points[lost] = self._grid.nodes[0]
        return np.where(lost, np.nan, self._density_and_level(points))

    @property
    @abstractmethod
    def _mean(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def _mode(self) -> np.ndarray: ...

    @property
    @abstractmethod
    def _variance(self) -> np.ndarray: ...

    @abstractmethod
    def _density_and_level(self, points: np.ndarray) -> np.ndarray:
        """(2, rows): the log-density at each point, and the mass of all that is denser."""

    @abstractmethod
    def _sample(self, n: int, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def proba(self) -> np.ndarray:
        """The probability of each of the decoder's `nodes_`: an array of rows by nodes."""
