"""A random walk."""

from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.options import check_number
from skmanifold.priors.base import LabelPrior
from skmanifold.priors.dynamics import Dynamics, Walk
from skmanifold.priors.motion import Motion


class Brownian(LabelPrior):
    """Each label is a Gaussian step away from the one before it.

    Parameters
    ----------
    scale : float or array-like, optional
        The standard deviation of one step in each dimension, in y's unit. The default is that of
        the training labels' steps.
    """

    def __init__(self, scale: ArrayLike | None = None) -> None:
        self.scale = scale

    def check(self) -> None:
        for value in np.asarray(self.scale, dtype=object).ravel():
            check_number("Brownian's scale", value, above=True, also=[None])

    def walk(self, motion: Motion) -> Walk:
        if self.scale is None:
            return Walk(motion.grid, motion.flat, motion.step_variance * motion.drift)
        dimension, scale = motion.grid.dimension, np.asarray(self.scale, dtype=float)
        if scale.shape not in ((), (1,), (dimension,)):
            raise ValueError(
                f"Brownian's scale must be one number, or one for each of the {dimension} "
                f"dimension(s); got {self.scale!r}."
            )
        return Walk(
            motion.grid, motion.flat, motion.grid.manifold.pool(scale**2 * np.ones(dimension))
        )

    def settled(self, dynamics: Dynamics) -> Self:
        if self.scale is not None:
            return super().settled(dynamics)
        scale = np.sqrt(cast(np.ndarray, cast(Walk, dynamics).step_variance))
        return type(self)(float(scale[0]) if np.ptp(scale) == 0 else scale)
