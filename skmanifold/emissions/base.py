"""The interface of a term of the log-likelihood, and what a term reads."""

from abc import ABC, abstractmethod
from copy import copy
from typing import NamedTuple, Protocol, Self

import numpy as np
from torch import Tensor

from skmanifold.likelihoods import Moments
from skmanifold.persistence.plain import saved_as
from skmanifold.tuning.curves import Curves


@saved_as("bins")
class Bins(NamedTuple):
    """Rows of screened activity, in which NaN is missing.

    `scores` and `coming` are from the population's `History`; `coming` is None where a row may not
    see ahead. A row in which the whole population paused or burst is missing from all of those,
    and has its counts in `surges`, which is zero elsewhere.
    """

    activity: np.ndarray
    scores: np.ndarray | None = None
    coming: np.ndarray | None = None
    surges: np.ndarray | None = None

    def take(self, rows: slice | np.ndarray) -> Bins:
        return Bins._make(None if part is None else part[rows] for part in self)


class Recording(Protocol):
    """Bins that can be taken a range at a time."""

    def take(self, rows: slice) -> Bins: ...


class Places:
    """Points in the kernel's coordinates. Terms that share tuning curves read them only once."""

    def __init__(self, points: Tensor) -> None:
        self.points = self._all = points
        self.rows = slice(None)
        self._read: dict[int, tuple[Curves, Moments]] = {}
        self._expected: dict[int, tuple[Curves, Tensor]] = {}

    def part(self, rows: slice) -> Places:
        """Some `rows` of them, which share what has been read."""
        part = copy(self)
        part.points, part.rows = self._all[rows], rows
        return part

    def expected(self, curves: Curves) -> Tensor:
        if id(curves) not in self._expected:
            self._expected[id(curves)] = curves, curves.expected(self._all)
        return self._expected[id(curves)][1][self.rows]

    def moments(self, curves: Curves) -> Moments:
        if id(curves) not in self._read:
            self._read[id(curves)] = curves, curves.moments(self._all)
        mean, variance = self._read[id(curves)][1]
        return Moments(mean[self.rows], variance[self.rows] if len(variance) > 1 else variance)


class Weights(NamedTuple):
    """Blocks of (states, features) for a term's `features` and `rare_features`, and a constant."""

    linear: list[Tensor]
    constant: Tensor | float = 0.0
    rare: tuple[Tensor, ...] = ()


class Term(ABC):
    """log p(bin | state) = features(bin) · weights(state) + log_base(bin)."""

    @abstractmethod
    def features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        """Blocks of (rows, features). NaN counts as zero."""

    @abstractmethod
    def weights(self, states: Places) -> Weights:
        """What multiplies the features in each state."""

    def rare_features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        """Further blocks, which are zero unless some activity is missing.

        The last term that has any may leave them out where they are zero.
        """
        return []

    def log_base(self, bins: Bins) -> float:
        """The part that no state changes."""
        return 0.0

    def settled(self, states: Places) -> Self:
        """Ready for these states, where what it needs to compute depends on them."""
        return self

    def exposed(self, exposure: float, smear: np.ndarray | float = 0.0) -> Self:
        """For bins of another length, and curves that are less sure by the variance `smear`."""
        raise NotImplementedError(f"{type(self).__name__} holds only for the bins of training.")

    def near(self, bins: Bins, points: Places) -> tuple[Tensor | float, Tensor | float]:
        """For Gaussian inference: its value at each row's 2d + 1 sigma points, and the Gram matrix
        of the whitened differences in the tuning curves between opposite points."""
        raise NotImplementedError(f"{type(self).__name__} holds only at a chain's states.")


def across(values: Tensor) -> Tensor:
    """From (rows, 2d + 1, units) to the differences between opposite sigma points."""
    d = values.shape[1] // 2
    return values[:, 1 : d + 1] - values[:, d + 1 :]
