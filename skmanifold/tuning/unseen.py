"""Error bars for tuning curves where training never went.

A Gaussian process takes a neuron that was nearly flat to be so everywhere. A real one may have its
whole field in the part that was not seen.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.likelihoods import Likelihood
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks
from skmanifold.tuning.curves import TuningCurves
from skmanifold.tuning.fit import WELL_TUNED

# A field of the height that a well-tuned neuron has is this many standard deviations.
FIELD_DEVIATIONS = 2.0
# Beside the places that were seen, this quantile of their doubt still counts as seen.
SEEN = 0.9


@saved_as("unseen")
class Unseen(NamedTuple):
    """Each curve's standard deviation grows by `std` as the doubt goes from `usual` to `full`."""

    std: np.ndarray
    usual: float
    full: float

    @classmethod
    def fit(
        cls, curves: TuningCurves, places: Tensor, means: np.ndarray, likelihood: Likelihood
    ) -> Unseen | None:
        """From their `means` at places that were seen. A kernel of the user's stands as it is."""
        if not curves.kernel.tuned:
            return None
        # Counts are all in one unit, and other signals each in that of their noise.
        unit = (
            1.0
            if likelihood.counts
            else likelihood.variance(torch.from_numpy(means)).sqrt().numpy()
        )
        heights = np.ptp(means, axis=0) / unit
        std = np.quantile(heights, WELL_TUNED) * unit / FIELD_DEVIATIONS
        usual = float(np.quantile(curves.doubt(places).cpu().numpy(), SEEN))
        return cls(std * np.ones(len(heights)), usual, usual + max(1 - usual, 1e-6) / 4)


def read_curves(curves: TuningCurves, unseen: Unseen | None, embedding: np.ndarray) -> np.ndarray:
    """(2, points, neurons): the mean and the standard deviation."""
    coordinates, n_units = curves.kernel.coordinates(embedding), len(curves.level)
    result = np.empty((2, len(coordinates), n_units))
    for rows in blocks(len(coordinates), len(curves.inducing) + n_units, 2**20):
        points = torch.from_numpy(coordinates[rows])
        result[0, rows], result[1, rows] = curves.moments(points)
        if unseen:
            share = (
                (curves.doubt(points).numpy() - unseen.usual) / (unseen.full - unseen.usual)
            ).clip(0, 1)
            result[1, rows] += (share[:, None] * unseen.std) ** 2
    result[1] **= 0.5
    return result
