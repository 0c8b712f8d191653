"""Poisson counts."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from torch import Tensor

from skmanifold.likelihoods.base import Sample
from skmanifold.likelihoods.counts import Counts
from skmanifold.persistence.plain import saved_as


@saved_as("poisson")
@dataclass(frozen=True)
class Poisson(Counts):
    """log p(x | μ) = x log μ - μ - log x!"""

    n_parameters: ClassVar[int] = 0

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        return cls()

    @staticmethod
    def draw(mean: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(mean)

    def _coefficients(self, rate: Tensor) -> tuple[list[Tensor], Tensor]:
        return [rate.log()], -rate

    def variance(self, mean: Tensor) -> Tensor:
        return mean
