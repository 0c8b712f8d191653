"""How a posterior is reshaped so that its regions are honest."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri
from scipy.stats import linregress

from skmanifold.inference.gaussian.refine import apply
from skmanifold.inference.gaussian.walk import Start
from skmanifold.persistence.plain import saved_as


@saved_as("slip")
class Slip(NamedTuple):
    """A `share` of each cell's mass is blurred by `width`, along each tangent coordinate.

    Where training never went, the curves may be shifted as a whole, and no run of bins shows it.
    """

    share: np.ndarray
    width: np.ndarray


@saved_as("trend")
class Trend(NamedTuple):
    """Covariances are multiplied by `base` + `growth` · the tuning curves' doubt.

    A curve's error is the same in every bin at that place, so unlike noise it does not average out.
    """

    base: float
    growth: float

    @classmethod
    def fit(
        cls, doubts: np.ndarray, squared: np.ndarray, dimension: int, errors: float
    ) -> Trend | None:
        """From held-out rows' squared Mahalanobis distances, if they do grow with the doubt.

        The growth must be this many standard `errors` from none.
        """
        log_doubts, scale = np.log(doubts), np.median(squared) / chdtri(dimension, 0.5)
        if log_doubts.std() < 0.1 or scale <= 1:
            return None
        line = linregress(log_doubts, np.log(squared + 1e-3 * np.median(squared)))
        if line.slope < errors * line.stderr:
            return None
        # The curves answer for the variance beyond the noise's, as far as the slope bears that out.
        share = min(line.slope, 1 - 1 / scale)
        return cls(float(scale * (1 - share)), float(scale * share / np.median(doubts)))

    def __call__(
        self, start: Start | None, doubts: np.ndarray, points: np.ndarray, covariance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and covariances that allow for it.

        A walk has no walls, so only the labels' range, `start`, holds back a shifted stretch.
        """
        covariance = covariance * (self.base + self.growth * doubts)[:, None, None]
        if start is None:
            return points, covariance
        bounded = start.manifold.bounded(points.shape[1])
        covariance = np.linalg.inv(np.linalg.inv(covariance) + np.diag(bounded / start.variance))
        step = apply(covariance, start.offset(points) / start.variance)
        return start.manifold.exp(points, step * bounded), covariance


@saved_as("calibration")
class Calibration(NamedTuple):
    """How the posterior is reshaped so that its regions are honest.

    It is narrowed as raising a Gaussian to `power` would narrow it, which on nodes moves its mean
    toward its mode unless `keep_mean`. A share `tail` of it is then spread much wider. On nodes the
    rest is blurred, and both blurs are standard deviations along each tangent coordinate, in y's
    unit. Where the tuning curves are unsure, a Gaussian may have a `trend`, and nodes a `slip`.
    """

    power: float = 1.0
    tail: float = 0.0
    blur: np.ndarray | None = None
    tail_blur: np.ndarray | None = None
    trend: Trend | None = None
    slip: Slip | None = None
    keep_mean: bool = False
    #: The variance of a Gaussian's tail, over that of its core.
    tail_variance: float = 9.0
