"""Labels are likely where they were frequent."""

from typing import ClassVar

import numpy as np

from skmanifold.priors.base import LabelPrior
from skmanifold.priors.dynamics import Walk
from skmanifold.priors.motion import Motion


class Occupancy(LabelPrior):
    """Rows are independent, and labels are as likely as they were frequent in training.

    The histogram is smoothed as much as best predicts held-out blocks of the training labels, so
    labels that take only a few values keep their peaks.
    """

    temporal: ClassVar[bool] = False

    def walk(self, motion: Motion) -> Walk:
        grid, best, weights = motion.grid, -np.inf, motion.flat
        floor = motion.unvisited
        for bandwidth in motion.bandwidths:
            halves = motion.visits
            for factor in grid.diffusion((bandwidth * grid.extent) ** 2) if bandwidth else ():
                halves = halves @ factor
            densities = halves / np.maximum(halves.sum(axis=1, keepdims=True), 1e-300)
            score = (motion.visits[::-1] * np.log(densities + floor * motion.flat)).sum()
            if score <= best:
                break
            best, weights = score, halves.sum(axis=0) / halves.sum()
        return Walk(grid, (1 - floor) * weights + floor * motion.flat)
