"""Noise that neurons share, with each other and with the population's past.

    uₜ = f(zₜ) + B hₜ + ε,   ε ~ N(0, Σ)

u is the standardised activity, or its square root for counts, and h holds running averages of the
bins before. The model is causal: no bin's likelihood reads a later bin.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, signal
from torch import Tensor

from skmanifold.likelihoods.base import Moments
from skmanifold.rows import spread
from skmanifold.timeline import stretches

#: The time constants of the running averages, in bins: bursts, behaviour, and drift.
MEMORIES = (1.5, 8.0, 60.0)
# Those of the averages ahead. A chain already sees the next few bins well.
FORESIGHTS = MEMORIES[1:]
#: After this many rows the averages have forgotten their start, to 1e-7.
WARM_UP = 1000
# Beyond this many directions of the population's past, the cost grows and the error does not fall.
HISTORY_RANK = 64
# A unit that hardly fires would otherwise turn each spike into a huge score.
ROOT_FLOOR = 0.05
# The ridge on B is worth this many rows, plus this share of them.
HISTORY_RIDGE = (100.0, 0.01)


@dataclass(frozen=True)
class Scores:
    """Turns activity into u, and into h if there are `directions` to remember."""

    root: bool
    centre: np.ndarray
    scale: np.ndarray
    covariance: np.ndarray
    directions: np.ndarray

    @classmethod
    def fit(cls, activity: np.ndarray, root: bool) -> Self:
        values = activity[spread(len(activity), 20_000)]
        values = np.sqrt(values) if root else values
        values = np.ma.masked_invalid(values)
        centre = values.mean(axis=0).filled(0)
        scale = values.std(axis=0).filled(1) + (ROOT_FLOOR if root else 1e-300)
        u = ((values - centre) / scale).filled(0)
        covariance = u.T @ u / len(u) + 0.05 * np.eye(len(centre))
        return cls(root, centre, scale, covariance, linalg.eigh(covariance)[1][:, -HISTORY_RANK:])

    def rest(self) -> np.ndarray:
        """The running averages at the start of a stretch."""
        return np.zeros((len(MEMORIES), 1, self.directions.shape[1]))

    def __call__(self, activity: np.ndarray, steps: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """[u, h] for each row, NaN where all units are missing. Updates `memory` in place."""
        u = ((np.sqrt(activity) if self.root else activity) - self.centre) / self.scale
        missing = np.isnan(u)
        if missing.any():
            self._impute(u, missing)
        n_units, rank = self.directions.shape
        scores = np.empty((len(u), n_units + len(MEMORIES) * rank), dtype=activity.dtype)
        scores[:, :n_units] = u
        recent, breaks = u @ self.directions, steps > MEMORIES[-1]
        for rows in stretches(breaks):
            if breaks[rows.start]:
                memory[:] = 0
            for i, bins in enumerate(MEMORIES):
                columns = slice(n_units + i * rank, n_units + (i + 1) * rank)
                scores[rows, columns], memory[i] = running_mean(recent[rows], bins, memory[i])
        scores[missing.all(axis=1)] = np.nan
        return scores

    def look_ahead(self, scores: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The scores, followed by running averages of the bins after each. This is not causal."""
        n_units, rank = self.directions.shape
        coming = np.nan_to_num(scores[::-1, :n_units]) @ self.directions.astype(scores.dtype)
        ahead = np.empty((len(scores), len(FORESIGHTS), rank), dtype=scores.dtype)
        for rows in stretches(np.roll(steps > MEMORIES[-1], -1)[::-1]):
            for i, bins in enumerate(FORESIGHTS):
                ahead[rows, i] = running_mean(coming[rows], bins, np.zeros((1, rank)))[0]
        return np.hstack([scores, ahead[::-1].reshape(len(scores), -1)])

    def _impute(self, u: np.ndarray, missing: np.ndarray) -> None:
        """Give missing units their expectation under the units that are there."""
        u[missing] = 0
        rows = np.flatnonzero(missing.any(axis=1))
        precision = linalg.inv(self.covariance)
        pull = u[rows] @ precision
        patterns, index = np.unique(missing[rows], axis=0, return_inverse=True)
        for i, lost in enumerate(patterns):
            block = precision[np.ix_(lost, lost)]
            u[np.ix_(rows[index == i], lost)] = -np.linalg.solve(
                block, pull[index == i][:, lost].T
            ).T


def running_mean(values: np.ndarray, bins: float, start: np.ndarray) -> tuple[np.ndarray, ...]:
    """The exponential average of the rows before each row, and the one after the last."""
    keep = math.exp(-1 / bins)
    return signal.lfilter([0, 1 - keep], [1, -keep], values, axis=0, zi=start)


def fit_innovation(scatter: np.ndarray, n_rows: float, n_units: int) -> np.ndarray:
    """The map from [u, h] to u - B h, given their scatter among rows that share a state."""
    past = scatter[n_units:, n_units:]
    ridge = (HISTORY_RIDGE[0] + HISTORY_RIDGE[1] * n_rows) * np.eye(len(past))
    return np.vstack([np.eye(n_units), -linalg.solve(past + ridge, scatter[n_units:, :n_units])])


@dataclass(frozen=True)
class Correlated:
    """The likelihood of scores.

    It takes the tuning curves at their mean. Widening Σ by their variance would make every burst
    of activity look like a visit to the least known state.
    """

    innovation: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, innovation: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> Self:
        n_rows, n_units = weights.sum(), residuals.shape[1]
        covariance = residuals.T @ (residuals * weights[:, None]) / n_rows
        # Few rows for their number of units cannot be trusted on correlations.
        doubt = 0.05 + 0.95 * n_units / (n_units + n_rows / 2)
        variances = np.diag(covariance)
        covariance = (1 - doubt) * covariance + np.diag(doubt * variances + 0.01 * variances.mean())
        factor = linalg.cholesky(covariance + 1e-8 * np.eye(n_units))
        return cls(innovation, linalg.solve_triangular(factor, np.eye(n_units)))

    def statistics(self, scores: Tensor) -> list[Tensor]:
        return [scores @ scores.new_tensor(self.innovation @ self.whitening)]

    def coefficients(self, moments: Moments) -> tuple[list[Tensor], Tensor]:
        mean = self.whiten(moments.mean, moments)
        return [mean], (mean**2).sum(dim=-1, keepdim=True) / -2

    def log_base(self, scores: Tensor) -> Tensor:
        normaliser = np.log(np.diag(self.whitening) / math.sqrt(2 * math.pi)).sum()
        return normaliser - (self.statistics(scores)[0] ** 2).sum(dim=1) / 2

    def whiten(self, slopes: Tensor, moments: Moments) -> Tensor:
        return slopes @ slopes.new_tensor(self.whitening)
