"""Neurons whose noise is their own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import tensor
from skmanifold.emissions.base import Bins, Places, Term, Weights, across
from skmanifold.likelihoods import Likelihood, Moments
from skmanifold.persistence.plain import saved_as
from skmanifold.tuning.curves import Curves


@saved_as("independent")
@dataclass(frozen=True)
class Independent(Term):
    """weight · Σ log p(xₙ | curveₙ(state)). Counts allow for the curves' doubt only if `widen`."""

    weight: float
    likelihood: Likelihood
    curves: Curves
    widen: bool = True
    exposure: float = 1.0
    smear: np.ndarray | float = 0.0

    def _moments(self, places: Places) -> Moments:
        mean, variance = places.moments(self.curves)
        if self.exposure == 1 and np.ndim(self.smear) == 0:
            return Moments(mean, variance)
        variance = variance + variance.new_tensor(self.smear)
        return Moments(mean * self.exposure, variance * self.exposure**2)

    def exposed(self, exposure: float, smear: np.ndarray | float = 0.0) -> Self:
        likelihood, total = self.likelihood.exposed(exposure), self.exposure * exposure
        return replace(self, likelihood=likelihood, exposure=total, smear=smear)

    def settled(self, states: Places) -> Self:
        if not self.widen:
            return self
        return replace(self, likelihood=self.likelihood.doubting(self._moments(states)))

    def features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        return self.likelihood.statistics(tensor(bins.activity, like))

    def rare_features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        missing = np.isnan(bins.activity)
        return [tensor(missing & ~missing.all(axis=1, keepdims=True), like)]

    def weights(self, states: Places) -> Weights:
        linear, constants = self.likelihood.coefficients(self._moments(states))
        constants = self.weight * constants
        return Weights([self.weight * part for part in linear], constants.sum(dim=1), (-constants,))

    def log_base(self, bins: Bins) -> float:
        activity = torch.from_numpy(bins.activity.astype(float))
        return self.weight * float(self.likelihood.log_base(activity).nansum())

    def near(self, bins: Bins, points: Places) -> tuple[Tensor, Tensor]:
        moments, statistics = self._moments(points), self.features(bins, points.points)
        linear, constants = self.likelihood.coefficients(moments)
        present = ~statistics[0].isnan()[:, None]
        values = (constants * present).sum(dim=2)
        for statistic, coefficient in zip(statistics, linear, strict=True):
            values += (coefficient @ statistic.nan_to_num(0)[..., None])[..., 0]
        centre = Moments(moments.mean[:, :1], moments.variance[:, :1])
        slopes = self.likelihood.whiten(across(moments.mean), centre) * present
        return self.weight * values, self.weight * slopes @ slopes.mT
