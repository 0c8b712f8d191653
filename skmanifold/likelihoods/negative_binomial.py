"""Overdispersed counts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from skmanifold.likelihoods.base import Sample, log_of
from skmanifold.likelihoods.counts import Counts
from skmanifold.persistence.plain import saved_as


@saved_as("negative_binomial")
@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """log p(x | μ) = x log μ - (x + 1/α) log(1 + α μ) + base(x), with variance μ + α μ²."""

    alpha: np.ndarray

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        return cls(sample.overdispersion)

    @staticmethod
    def draw(mean: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.poisson(rng.gamma(1 / noise, noise * mean))

    def exposed(self, exposure: float) -> Self:
        # A sum of independent bins is less overdispersed than one of them.
        return replace(self, alpha=self.alpha / exposure)

    def _coefficients(self, rate: Tensor) -> tuple[list[Tensor], Tensor]:
        alpha = rate.new_tensor(self.alpha)
        damping = (alpha * rate).log1p_()
        return [log_of(rate) - damping], -damping / alpha

    def _saturated(self, activity: Tensor) -> Tensor:
        (linear,), constant = self._coefficients(activity)
        return activity * linear + constant

    def log_base(self, activity: Tensor) -> Tensor:
        shape = activity.new_tensor(1 / self.alpha)
        rising = (activity + shape).lgamma() - shape.lgamma() - activity * shape.log()
        return rising + super().log_base(activity)

    def variance(self, mean: Tensor) -> Tensor:
        return mean + mean.new_tensor(self.alpha) * mean**2
