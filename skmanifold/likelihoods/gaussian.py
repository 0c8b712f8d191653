"""Gaussian noise."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from skmanifold.likelihoods.base import Likelihood, Moments, Sample, shrink
from skmanifold.persistence.plain import saved_as

# No channel is trusted beyond this share of its own variance, even if it fits exactly.
NOISE_FLOOR = 1e-6


@saved_as("gaussian")
@dataclass(frozen=True)
class Gaussian(Likelihood):
    """p(x | z) = N(x | m, v + σ²), for a tuning curve with mean m and variance v.

    Activity is measured from `centre` in units of σ, which keeps the squares small.
    """

    noise: np.ndarray
    centre: np.ndarray
    counts: ClassVar[bool] = False

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        n = sample.weights.sum(axis=0) + 1e-12
        centre = sample.total(sample.activity) / n
        # Residuals on the rows that were fitted are too small by the curve's own variance.
        noise = sample.total((sample.activity - sample.mean) ** 2 + sample.variance) / n
        floor = NOISE_FLOOR * sample.total((sample.activity - centre) ** 2) / n + 1e-300
        return cls(np.exp(shrink(np.log(noise + floor), 2 / n)), centre)

    @staticmethod
    def draw(mean: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(mean, noise)

    def exposed(self, exposure: float) -> Self:
        return type(self)(self.noise * exposure, self.centre * exposure)

    def _standardise(self, values: Tensor) -> Tensor:
        return (values - values.new_tensor(self.centre)) * values.new_tensor(self.noise**-0.5)

    def statistics(self, activity: Tensor) -> list[Tensor]:
        scores = self._standardise(activity)
        return [scores, scores * scores]

    def coefficients(self, moments: Moments) -> tuple[list[Tensor], Tensor]:
        mean = self._standardise(moments.mean)
        precision = 1 / (1 + moments.variance / mean.new_tensor(self.noise))
        linear = precision * mean
        return [linear, (-precision / 2).expand_as(mean)], (precision.log() - linear * mean) / 2

    def log_base(self, activity: Tensor) -> Tensor:
        return 0 * activity - activity.new_tensor(np.log(2 * math.pi * self.noise) / 2)

    def variance(self, mean: Tensor) -> Tensor:
        return mean.new_tensor(self.noise)

    def log_probability(self, activity: Tensor, moments: Moments) -> Tensor:
        # The mass of the unit interval around x, since a density is not comparable with a count's.
        scale = (2 * (self.variance(activity) + moments.variance)).rsqrt()
        gap = (activity - moments.mean).abs()
        mass = torch.erfc((gap - 0.5) * scale) - torch.erfc((gap + 0.5) * scale)
        return (mass / 2 + 1e-30).log()
