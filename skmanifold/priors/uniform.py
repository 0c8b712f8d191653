"""No preference for any label."""

from typing import ClassVar

from skmanifold.priors.base import LabelPrior
from skmanifold.priors.dynamics import Walk
from skmanifold.priors.motion import Motion


class Uniform(LabelPrior):
    """Rows are independent, and every label is as likely as any other.

    In Euclidean space that holds within the box around the training labels.
    """

    temporal: ClassVar[bool] = False

    def walk(self, motion: Motion) -> Walk:
        return Walk(motion.grid, motion.flat)
