"""The interface of a prior, and the walk on the manifold that most priors become."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from skmanifold.manifolds.grid import Grid
from skmanifold.priors.motion import Motion

#: The chance in each step of starting afresh, which lets a decoder that is lost recover.
JUMP = 1e-4

Factors = list[sparse.csr_array | np.ndarray]


@dataclass(frozen=True)
class Walk:
    """A fitted prior over labels. Arrays end in one entry for each tangent coordinate.

    A step has variance `step_variance`, or rows are independent if that is None. With
    `coefficients`, (order, dimension), a step that follows k regular steps is their weighted sum
    under `coefficients[k - 1]`, plus noise of variance `innovations[k - 1]`.
    """

    grid: Grid
    initial: np.ndarray
    step_variance: np.ndarray | None = None
    coefficients: tuple[np.ndarray, ...] = ()
    innovations: tuple[np.ndarray, ...] = ()

    @property
    def temporal(self) -> bool:
        return self.step_variance is not None

    def factors(self, step: float) -> Factors | None:
        """Matrices whose product is the transition, or None if the row starts afresh."""
        if self.step_variance is None or np.all(
            step * self.step_variance > self.grid.extent**2 / 2
        ):
            return None
        return self.grid.diffusion(step * self.step_variance)


class Prior(BaseEstimator, ABC):
    """A prior's settings. Those left as None are taken from the training labels."""

    #: Whether rows are read as a sequence.
    temporal: ClassVar[bool] = True
    #: The kinds of inference that can serve it, the preferred one first.
    inferences: ClassVar[tuple[str, ...]] = ("grid", "gaussian")
    #: Why the other kind cannot, if there is one.
    restriction: ClassVar[str] = ""

    @property
    def n_lags(self) -> int:
        """How many steps before a step it needs to know about."""
        return 0

    def check(self) -> None:
        """Refuse settings that make no sense."""


class LabelPrior(Prior):
    """A prior whose state is the label, so that it can replace another without a refit."""

    @abstractmethod
    def walk(self, motion: Motion) -> Walk:
        """The prior for labels that moved like this."""

    def settled(self, walk: Walk) -> Self:
        """A copy that shows the settings in use."""
        return type(self)(**self.get_params())
