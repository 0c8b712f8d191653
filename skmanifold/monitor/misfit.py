"""A quick look at whether the tuning curves still describe the population.

Half of the units place the label in short glimpses, and so predict the other half.
"""

import warnings
from itertools import permutations
from typing import NamedTuple

import numpy as np

from skmanifold.monitor.places import RateTable
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import spread

# A glimpse is long enough for about this many spikes, up to this many rows.
GLIMPSE_SPIKES, LONGEST_GLIMPSE = 20, 8


@saved_as("misfit")
class Misfit(NamedTuple):
    """`rates` are at some places. Counts have no `noise`. `usual` is what training's rows left."""

    rates: np.ndarray
    occupancy: np.ndarray
    noise: np.ndarray | None
    glimpse: int
    usual: float = 0.0
    #: At most this many glimpses are looked at, and no fewer rows than this.
    most_glimpses: int = 150
    fewest_rows: int = 600
    #: Rows do not fit if, by either pair, the curves leave so many times the usual, and so many
    #: times what the rows' own mean rates leave. The second is no sign for rows at one place.
    limits: tuple[tuple[float, float], ...] = ((1.4, 1.45), (2.2, 1.1))

    @classmethod
    def fit(cls, table: RateTable, activity: np.ndarray, counts: bool) -> Misfit | None:
        if activity.shape[1] < 4:
            return None
        rows = spread(len(activity), 2000)
        errors = np.ma.masked_invalid(activity[rows] - table.rates[table.nearest[rows]])
        noise = None if counts else (errors**2).mean(axis=0).filled(1) + 1e-300
        spikes = (table.occupancy @ table.rates).sum()
        glimpse = int(np.clip(GLIMPSE_SPIKES / spikes, 1, LONGEST_GLIMPSE)) if counts else 1
        misfit = cls(table.rates, table.occupancy, noise, min(glimpse, len(activity)))
        return misfit._replace(usual=misfit._left(activity[misfit.rows(len(activity))])[0])

    def rows(self, n_rows: int) -> np.ndarray:
        """Those to look at."""
        starts = spread(n_rows // self.glimpse, self.most_glimpses) * self.glimpse
        return (starts[:, None] + np.arange(self.glimpse)).ravel()

    def check(self, activity: np.ndarray) -> None:
        """Warn if those rows plainly do not fit."""
        left, flat = self._left(activity)
        if any(left > max(a * self.usual, b * flat) for a, b in self.limits):
            warnings.warn(
                "This activity does not fit the tuning curves of training, so the answers and "
                "their regions may be wrong. If the recording has drifted, call partial_fit(X) "
                "first; diagnose(X) says which units have changed.",
                stacklevel=2,
            )

    def _left(self, activity: np.ndarray) -> tuple[float, float]:
        """The deviance about the other half's prediction, and about the rows' own means."""
        values = activity.reshape(-1, self.glimpse, activity.shape[1]).sum(axis=1)
        heard, values = ~np.isnan(values), np.nan_to_num(values)
        rates, expected = self.glimpse * self.rates, np.empty_like(values)
        if self.noise is None:
            rates = rates + 0.05 * self.occupancy @ rates
            slopes, constants = np.log(rates), -rates
        else:
            slopes, constants = rates / self.noise, -(rates**2) / self.noise / 2
        for own, other in permutations([slice(0, None, 2), slice(1, None, 2)]):
            log = (
                values[:, other] @ slopes[:, other].T + heard[:, other] @ constants[:, other].T
            ) / 2
            weights = np.exp(np.maximum(log - log.max(axis=1, keepdims=True), -50)) * self.occupancy
            expected[:, own] = weights @ rates[:, own] / weights.sum(axis=1, keepdims=True)
        flat = values.sum(axis=0) / (heard.sum(axis=0) + 1e-9)
        return self._deviance(values, expected, heard), self._deviance(values, flat, heard)

    def _deviance(self, values: np.ndarray, guess: np.ndarray, heard: np.ndarray) -> float:
        if self.noise is not None:
            return float((heard * (values - guess) ** 2 / self.noise).mean())
        guess = guess * heard + 1e-9  # with a gain for each glimpse
        guess *= (values.sum(axis=1, keepdims=True) + 1e-9) / guess.sum(axis=1, keepdims=True)
        return float((values * np.log((values + 1e-9) / guess)).sum() / (values.sum() + 1e-9))
