"""Allowing, in a Gaussian posterior, for the error of the tuning curves themselves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri
from scipy.stats import linregress

from skmanifold.inference.gaussian import Pull, apply

# A trend must be this many standard errors from none, as neighbouring rows are not independent.
TREND_ERRORS = 5.0


class Trend(NamedTuple):
    """Covariances are multiplied by `base` + `growth` · the tuning curves' doubt.

    A curve's error is the same in every bin at that place, so unlike noise it does not average out.
    """

    base: float
    growth: float

    @classmethod
    def fit(cls, doubts: np.ndarray, squared: np.ndarray, dimension: int) -> Trend | None:
        """From held-out rows' squared Mahalanobis distances, if they do grow with the doubt."""
        log_doubts, scale = np.log(doubts), np.median(squared) / chdtri(dimension, 0.5)
        if log_doubts.std() < 0.1 or scale <= 1:
            return None
        line = linregress(log_doubts, np.log(squared + 1e-3 * np.median(squared)))
        if line.slope < TREND_ERRORS * line.stderr:
            return None
        # The curves answer for the variance beyond the noise's, as far as the slope bears that out.
        share = min(line.slope, 1 - 1 / scale)
        return cls(float(scale * (1 - share)), float(scale * share / np.median(doubts)))

    def __call__(
        self, pull: Pull | None, doubts: np.ndarray, points: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and covariances that allow for it.

        A walk has no walls, so only the `pull` of the labels' range holds back a shifted stretch.
        """
        covariance = covariance * (self.base + self.growth * doubts)[:, None, None]
        if pull is None:
            return points, covariance
        bounded = pull.manifold.bounded(points.shape[1])
        covariance = np.linalg.inv(np.linalg.inv(covariance) + np.diag(bounded / pull.variance))
        step = apply(covariance, pull.offset(points) / pull.variance)
        return pull.manifold.exp(points, step * bounded), covariance
