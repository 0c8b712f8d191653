"""Counts that drop out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from torch import Tensor

from skmanifold.likelihoods.base import Sample
from skmanifold.likelihoods.counts import Counts
from skmanifold.persistence.plain import saved_as

MOST_DROPOUT = 0.95


@saved_as("zero_inflated_poisson")
@dataclass(frozen=True)
class ZeroInflatedPoisson(Counts):
    """Zero with probability π, else Poisson with rate μ / (1 - π), so that the mean is μ."""

    dropout: np.ndarray

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        # The variance is μ + μ² π / (1 - π).
        alpha = sample.overdispersion
        return cls(np.minimum(alpha / (1 + alpha), MOST_DROPOUT))

    @staticmethod
    def draw(mean: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(mean / (1 - noise)) * (rng.random(mean.shape) >= noise)

    def _statistics(self, activity: Tensor) -> list[Tensor]:
        return [activity, activity.ceil().clamp_(max=1)]

    def _coefficients(self, rate: Tensor) -> tuple[list[Tensor], Tensor]:
        dropout = rate.new_tensor(self.dropout)
        active = rate / (1 - dropout)
        silent = (dropout + (1 - dropout) * (-active).clamp_(min=-60).exp_()).log_()
        return [active.log(), (1 - dropout).log() - active - silent], silent

    def variance(self, mean: Tensor) -> Tensor:
        return mean + mean.new_tensor(self.dropout / (1 - self.dropout)) * mean**2
