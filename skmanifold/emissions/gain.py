"""Bins in which the whole population pauses or bursts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln
from torch import Tensor

from skmanifold.backend import tensor
from skmanifold.emissions.base import Bins, Places, Term, Weights, across
from skmanifold.likelihoods.base import log_of
from skmanifold.persistence.plain import saved_as
from skmanifold.tuning.curves import Curves


@saved_as("shared_gain")
@dataclass(frozen=True)
class SharedGain(Term):
    """weight · Σ xₙ log(μₙ / Σ μ), in the rows that surge.

    That is Poisson's likelihood with a free gain that all neurons share. Only which of them fired
    counts, so a bin without spikes says nothing.
    """

    weight: float
    curves: Curves

    def _log_shares(self, places: Places) -> tuple[Tensor, Tensor]:
        """Each unit's, and what the others' gain if it is missing."""
        rates = places.moments(self.curves).mean
        shares = rates / rates.sum(dim=-1, keepdim=True)
        return log_of(shares), -(1 - shares).clamp_(min=1e-6).log_()

    def exposed(self, exposure: float, smear: np.ndarray | float = 0.0) -> Self:
        return self

    def features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        return []

    def rare_features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        if bins.surges is None:
            return []
        counts = tensor(bins.surges, like)
        return [counts.nan_to_num(), counts.isnan() * counts.nansum(dim=1, keepdim=True)]

    def weights(self, states: Places) -> Weights:
        return Weights([], rare=tuple(self.weight * part for part in self._log_shares(states)))

    def log_base(self, bins: Bins) -> float:
        if bins.surges is None:
            return 0.0
        counts = np.nan_to_num(bins.surges)
        return self.weight * float(
            gammaln(counts.sum(axis=1) + 1).sum() - gammaln(counts + 1).sum()
        )

    def near(self, bins: Bins, points: Places) -> tuple[Tensor | float, Tensor | float]:
        if bins.surges is None:
            return 0.0, 0.0
        counts, lost = self.rare_features(bins, points.points)
        logs, gains = self._log_shares(points)
        slopes = across(logs) * (logs[:, :1].exp() * counts.sum(dim=1)[:, None, None]).sqrt()
        values = (logs @ counts[..., None] + gains @ lost[..., None])[..., 0]
        return self.weight * values, self.weight * slopes @ slopes.mT
