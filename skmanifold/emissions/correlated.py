"""Noise that neurons share, with each other and with the population's past.

    uₜ = f(zₜ) + B hₜ + ε,   ε ~ N(0, Σ)

u and h are the scores of the `History`. The model is causal: no bin's likelihood reads a later bin.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from torch import Tensor

from skmanifold.backend import tensor
from skmanifold.emissions.base import Bins, Places, Term, Weights, across
from skmanifold.persistence.plain import saved_as
from skmanifold.tuning.curves import Curves

# The noise of a unit that is lost is this many times what it was.
DROWNED = 1e3


def whitening_of(covariance: np.ndarray) -> np.ndarray:
    """A triangular square root of its inverse."""
    return linalg.solve_triangular(linalg.cholesky(covariance), np.eye(len(covariance)))


@saved_as("correlated")
@dataclass(frozen=True)
class Correlated(Term):
    """`innovation` maps [u, h] to u - B h, and `whitening` is a square root of Σ's inverse.

    It takes the tuning curves at their mean. Widening Σ by their variance would make every burst
    of activity look like a visit to the least known state.
    """

    weight: float
    curves: Curves
    innovation: np.ndarray
    whitening: np.ndarray
    #: Of any scaling that `innovation` includes.
    log_jacobian: float = 0.0

    @cached_property
    def _to_white(self) -> np.ndarray:
        return self.innovation @ self.whitening

    def without(self, lost: np.ndarray) -> Self:
        """With so much noise in these units that what is put in their place says nothing."""
        covariance = linalg.inv(self.whitening @ self.whitening.T)
        covariance += np.diag(DROWNED * lost * np.diag(covariance))
        return replace(self, whitening=whitening_of(covariance))

    def _means(self, places: Places) -> Tensor:
        return places.expected(self.curves) @ tensor(self.whitening, places.points)

    def features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        assert bins.scores is not None
        return [tensor(bins.scores[:, : len(self.innovation)], like) @ tensor(self._to_white, like)]

    def weights(self, states: Places) -> Weights:
        means = self._means(states)
        return Weights([self.weight * means], self.weight * (means**2).sum(dim=1) / -2)

    def log_base(self, bins: Bins) -> float:
        assert bins.scores is not None
        white = bins.scores[:, : len(self.innovation)] @ self._to_white
        normaliser = np.log(np.diag(self.whitening) / math.sqrt(2 * math.pi)).sum()
        normaliser += self.log_jacobian
        return self.weight * float(np.nansum(normaliser - (white**2).sum(axis=1) / 2))

    def near(self, bins: Bins, points: Places) -> tuple[Tensor, Tensor]:
        means, white = self._means(points), self.features(bins, points.points)[0][:, None]
        values = (means * (white - means / 2)).sum(dim=2).nan_to_num_(0)
        slopes = across(means) * ~white.isnan()
        return self.weight * values, self.weight * slopes @ slopes.mT
