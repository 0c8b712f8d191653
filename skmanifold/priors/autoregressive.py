"""A walk with momentum."""

from typing import ClassVar

import numpy as np

from skmanifold.options import check_number
from skmanifold.priors.base import LabelPrior
from skmanifold.priors.dynamics import Walk
from skmanifold.priors.motion import Motion

MAX_ORDER = 64


class Autoregressive(LabelPrior):
    """Each step is a weighted sum of the steps before it, plus Gaussian noise.

    The weights are fitted to the training labels by least squares. After a gap the momentum is
    unknown again. It takes Gaussian inference.

    Parameters
    ----------
    order : int, default=1
        How many earlier steps a step depends on.
    """

    inferences: ClassVar[tuple[str, ...]] = ("gaussian",)
    restriction: ClassVar[str] = "on nodes it would need a state for every recent path."

    def __init__(self, order: int = 1) -> None:
        self.order = order

    @property
    def n_lags(self) -> int:
        return self.order

    def check(self) -> None:
        check_number("Autoregressive's order", self.order, 1, MAX_ORDER, integer=True)

    def walk(self, motion: Motion) -> Walk:
        if self.order >= len(motion.products):
            raise ValueError(
                f"This decoder keeps the training steps up to order {len(motion.products) - 1}. "
                f"Fit it with prior=Autoregressive(order={self.order})."
            )
        coefficients, innovations = [], []
        floor = np.maximum(motion.least_noise * motion.step_variance, motion.least_variance)
        for order in range(1, self.order + 1):
            # Too few runs of this length leave the higher orders with what the lower ones found.
            if motion.n_steps[order] < 4 * order:
                break
            products = motion.products[order]
            past = products[:, 1:, 1:] + floor[:, None, None] * np.eye(order)
            weights = np.linalg.solve(past, products[:, 1:, :1])[..., 0]
            coefficients.append(weights.T)
            left = products[:, 0, 0] - (weights * products[:, 0, 1:]).sum(axis=1)
            innovations.append(np.maximum(left, floor))
        return Walk(
            motion.grid, motion.flat, motion.step_variance, tuple(coefficients), tuple(innovations)
        )
