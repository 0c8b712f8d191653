"""The population's history: standardised activity, and running averages of it around each bin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from skmanifold.emissions.base import Bins
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import picked, running_mean, spread

# Beyond this many directions of the population's past, the cost grows and the error does not fall.
HISTORY_RANK = 64
# A covariance costs the cube of its units. Of more than the first number, it takes the second.
MANY_UNITS, BEST_UNITS = 900, 500
# A unit that hardly fires would otherwise turn each spike into a huge score.
ROOT_FLOOR = 0.05


@saved_as("history")
@dataclass(frozen=True)
class History:
    """u is the standardised activity, or its square root. Averages are of u along `directions`."""

    root: bool
    centre: np.ndarray
    scale: np.ndarray
    covariance: np.ndarray
    directions: np.ndarray
    #: The time constants of the averages of earlier bins: bursts, behaviour, and drift.
    memories: tuple[float, ...] = (1.5, 8.0, 60.0)
    #: Those of later bins. A chain already sees the next few well.
    foresights: tuple[float, ...] = (8.0, 60.0)
    #: After this many rows the averages have forgotten their start, to 1e-7.
    warm_up: int = 1000
    #: Where each of its units is in the activity, if not in order. One of -1 is missing.
    columns: np.ndarray | None = None

    @classmethod
    def fit(cls, activity: np.ndarray, root: bool, merit: np.ndarray) -> Self:
        """Of the units whose `merit` is not NaN or, of too many, those that have the most."""
        columns = np.flatnonzero(~np.isnan(merit))
        if len(columns) > MANY_UNITS:
            columns = np.sort(columns[merit[columns].argsort()[-BEST_UNITS:]])
        values, every = activity[spread(len(activity), 20_000)], len(columns) == len(merit)
        values = values if every else values[:, columns]
        values = np.sqrt(values) if root else values
        values = np.ma.masked_invalid(values)
        centre = values.mean(axis=0).filled(0)
        scale = values.std(axis=0).filled(1) + (ROOT_FLOOR if root else 1e-300)
        u = ((values - centre) / scale).filled(0)
        covariance = u.T @ u / len(u) + 0.05 * np.eye(len(centre))
        directions = linalg.eigh(covariance)[1][:, -HISTORY_RANK:]
        return cls(root, centre, scale, covariance, directions, columns=None if every else columns)

    def rest(self) -> np.ndarray:
        """The averages of earlier bins at the start of a stretch."""
        return np.zeros((len(self.memories), 1, self.directions.shape[1]))

    def read(
        self, bins: Bins, steps: np.ndarray, ahead: bool, memory: np.ndarray | None = None
    ) -> Bins:
        """With `scores`, which are [u, the averages before], and `coming` if they may see `ahead`.

        Both are NaN where all units are missing. A `memory` is continued from, and updated.
        """
        dtype = bins.activity.dtype
        values = bins.activity if self.columns is None else picked(bins.activity, self.columns)
        u = ((np.sqrt(values) if self.root else values) - self.centre) / self.scale
        missing = np.isnan(u)
        if missing.any():
            self._impute(u, missing)
        recent, breaks = u @ self.directions, steps > self.memories[-1]
        before = _averages(recent, breaks, self.memories, self.rest() if memory is None else memory)
        scores, coming = np.hstack([u, *before], dtype=dtype), None
        scores[missing.all(axis=1)] = np.nan
        if ahead:
            after = _averages(recent[::-1], np.roll(breaks, -1)[::-1], self.foresights, self.rest())
            coming = np.hstack(after, dtype=dtype)[::-1]
        return Bins(bins.activity, scores, coming, bins.surges)

    @cached_property
    def _precision(self) -> np.ndarray:
        return linalg.inv(self.covariance)

    def _impute(self, u: np.ndarray, missing: np.ndarray) -> None:
        """Give missing units their expectation under the units that are there."""
        u[missing] = 0
        rows = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
        if not len(rows):
            return
        pull = u[rows] @ self._precision
        codes = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
        _, first, index = np.unique(codes.view(f"V{codes.shape[1]}"), True, True)
        for i, lost in enumerate(missing[rows[first]]):
            block, alike = self._precision[np.ix_(lost, lost)], index.ravel() == i
            u[np.ix_(rows[alike], lost)] = -np.linalg.solve(block, pull[alike][:, lost].T).T


def _averages(
    values: np.ndarray, breaks: np.ndarray, spans: tuple[float, ...], memory: np.ndarray
) -> list[np.ndarray]:
    averages = []
    for i, span in enumerate(spans):
        average, memory[i] = running_mean(values, span, breaks, memory[i])
        averages.append(average)
    return averages
