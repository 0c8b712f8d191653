"""What the likelihoods of counts share: how they widen where a tuning curve is uncertain.

A rate with mean μ and variance v makes counts vary φ = 1 + v / var(x | μ) times as much. Dividing
the deviance by φ (Efron's double exponential family, 1986) gives that variance, at the cost of one
more statistic, and stays accurate from single spikes to counts in the thousands.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from torch import Tensor

from skmanifold.likelihoods.base import Likelihood, Moments, log_of
from skmanifold.rows import blocks


@dataclass(frozen=True)
class Counts(Likelihood):
    """A likelihood of counts."""

    widened: bool = field(default=False, kw_only=True)
    #: Where φ - 1 averages less than this at every node, its statistic is not worth computing.
    negligible: float = field(default=0.02, kw_only=True)
    counts: ClassVar[bool] = True

    def _statistics(self, activity: Tensor) -> list[Tensor]:
        return [activity]

    @abstractmethod
    def _coefficients(self, rate: Tensor) -> tuple[list[Tensor], Tensor]:
        """As `coefficients`, for a rate that is known."""

    def _saturated(self, activity: Tensor) -> Tensor:
        """The log-likelihood, less its base, at the rate that suits each count best."""
        return activity * (log_of(activity) - 1)

    def doubting(self, moments: Moments) -> Self:
        mean, variance = moments
        variance = variance.expand_as(mean)
        excess = (variance[rows] / self.variance(mean[rows]) for rows in blocks(*mean.shape))
        return replace(self, widened=any(e.mean(dim=-1).max() > self.negligible for e in excess))

    def statistics(self, activity: Tensor) -> list[Tensor]:
        return self._statistics(activity) + ([self._saturated(activity)] if self.widened else [])

    def coefficients(self, moments: Moments) -> tuple[list[Tensor], Tensor]:
        linear, constant = self._coefficients(moments.mean)
        if not self.widened:
            return linear, constant
        excess = moments.variance / self.variance(moments.mean)
        weight = 1 / (1 + excess)
        # The normaliser is log φ times half the expected deviance, which fades as μ goes to zero.
        deviance = (1 - (-10 * moments.mean).exp2_()) / 2
        linear = [weight * c for c in linear] + [1 - weight]
        return linear, weight * constant - deviance * excess.log1p()

    def log_base(self, activity: Tensor) -> Tensor:
        return -(activity + 1).lgamma()
