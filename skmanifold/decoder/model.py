"""What a fit leaves behind. It holds numpy arrays alone, and is what users save."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skmanifold.decoder.trend import Trend
from skmanifold.likelihoods import Likelihood
from skmanifold.likelihoods.correlated import Correlated, Scores
from skmanifold.priors.base import Walk
from skmanifold.priors.empirical import Chain
from skmanifold.tuning.curves import TuningCurves


class Correction(NamedTuple):
    """Adds weights[state] · [(scores - centre) @ projection, 1] to the log-likelihood.

    The scores look ahead. For those that do not, `causal_projection` puts in the expected future.
    """

    centre: np.ndarray
    projection: np.ndarray
    causal_projection: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Emission:
    """log p(x | z) = tempering · ((1 - share) · independent + share · correlated) + correction.

    Along each tangent coordinate, `slopes` holds each neuron's mean squared slope, and
    `information` the Fisher information of a typical bin. `states` are where the tuning curves
    are read, or None for the prior's own nodes.
    """

    likelihood: Likelihood
    tuning: TuningCurves
    slopes: np.ndarray
    information: np.ndarray
    tempering: float = 1.0
    share: float = 0.0
    correlated: tuple[Scores, Correlated, TuningCurves] | None = None
    correction: Correction | None = None
    states: np.ndarray | None = None


class Slip(NamedTuple):
    """A `share` of each cell's mass is blurred by `width`, along each tangent coordinate.

    Where training never went, the curves may be shifted as a whole, and no run of bins shows it.
    """

    share: np.ndarray
    width: np.ndarray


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


@dataclass(frozen=True)
class Model:
    """All that decoding needs."""

    emission: Emission
    prior: Walk | Chain
    inference: str
    calibration: Calibration = Calibration()  # noqa: RUF009 (a tuple, so it is safe to share)
