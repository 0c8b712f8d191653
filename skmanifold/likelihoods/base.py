"""The interface of a likelihood.

Every likelihood is written as ``log p(x | z) = Σ statistic(x) · coefficient(z) + constant(z) +
log_base(x)``, so that all rows at all nodes are one matrix product.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor


class Moments(NamedTuple):
    """The GP's mean and variance of each neuron's expected activity: (..., neurons)."""

    mean: Tensor
    variance: Tensor


@dataclass(frozen=True)
class Sample:
    """Training rows beside their tuning curves, all (rows, neurons). Missing values weigh zero."""

    activity: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    weights: np.ndarray

    def total(self, values: np.ndarray) -> np.ndarray:
        """The weighted sum over rows."""
        return np.einsum("ij,ij->j", self.weights, values)

    @cached_property
    def overdispersion(self) -> np.ndarray:
        """Each neuron's α in var(x) = μ + α μ², by weighted moments."""
        rate = self.mean
        excess = (self.activity - rate) ** 2 + self.variance - self.activity
        alpha = np.zeros(rate.shape[1])
        for _ in range(2):
            weights = (1 + alpha * rate) ** -2
            information = self.total(weights * rate**2) + 1e-12
            alpha = np.maximum(self.total(weights * excess) / information, 0)
        return np.maximum(shrink(alpha, 2 * (1 + alpha) / information), 1e-5)


class Likelihood(ABC):
    """Noise that is independent from neuron to neuron."""

    #: Whether activity is non-negative, with tuning curves that are squares of a GP.
    counts: ClassVar[bool]
    #: How many numbers are fitted for each neuron.
    n_parameters: ClassVar[int] = 1

    @classmethod
    @abstractmethod
    def fit(cls, sample: Sample) -> Self:
        """Estimate each neuron's noise."""

    @staticmethod
    @abstractmethod
    def draw(mean: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        """Simulated activity with this mean, and this value of the likelihood's parameter."""

    def exposed(self, exposure: float) -> Self:
        """For bins `exposure` times as long as in training."""
        return self

    def of_units(self, units: np.ndarray) -> Self:
        """For only these."""
        own: Any = self
        arrays = {name: v[units] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(own, **arrays)

    def doubting(self, moments: Moments) -> Self:
        """For tuning curves that are as unsure as these."""
        return self

    @abstractmethod
    def statistics(self, activity: Tensor) -> list[Tensor]:
        """Functions of the activity, each (rows, neurons)."""

    @abstractmethod
    def coefficients(self, moments: Moments) -> tuple[list[Tensor], Tensor]:
        """What multiplies each statistic, and the constant, in the log of the GP's predictive."""

    @abstractmethod
    def log_base(self, activity: Tensor) -> Tensor:
        """The part of the log-likelihood that no label changes."""

    @abstractmethod
    def variance(self, mean: Tensor) -> Tensor:
        """The variance of the noise around this mean."""

    def whiten(self, slopes: Tensor, moments: Moments) -> Tensor:
        """Slopes of the tuning curves in units of noise. Their squares sum to the information."""
        return slopes * (self.variance(moments.mean) + moments.variance).rsqrt()

    def log_probability(self, activity: Tensor, moments: Moments) -> Tensor:
        """Of each whole number in `activity`: the scale on which likelihoods are compared."""
        return self.log_density(activity, moments)

    def log_density(self, activity: Tensor, moments: Moments) -> Tensor:
        """Of each value, under the GP's predictive."""
        linear, constant = self.coefficients(moments)
        terms = zip(self.statistics(activity), linear, strict=True)
        return sum((s * c for s, c in terms), constant + self.log_base(activity))


def shrink(estimates: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Pull each neuron's estimate toward the population's, as far as its own error warrants."""
    between = 0.0
    for _ in range(4):
        precision = 1 / (variances + between)
        centre = np.average(estimates, weights=precision)
        between = max(0.0, np.average((estimates - centre) ** 2 - variances, weights=precision**2))
    return centre + (estimates - centre) * between / (between + variances)


def log_of(values: Tensor) -> Tensor:
    """The log, finite at zero so that 0 · log 0 is 0."""
    return values.clamp(min=torch.finfo(values.dtype).tiny).log_()
