"""A label that by turns moves, stays and jumps, as a replayed one does."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skmanifold.manifolds.grid import Factors
from skmanifold.options import check_number
from skmanifold.persistence.plain import saved_as
from skmanifold.priors.base import Prior
from skmanifold.priors.brownian import Brownian
from skmanifold.priors.dynamics import Dynamics, Walk
from skmanifold.priors.motion import Motion
from skmanifold.priors.trajectory import Trajectory
from skmanifold.tuning.kernels import Kernel


class Switching(Prior):
    """Three regimes alternate: continuous, stationary and fragmented (Denovellis et al. 2021).

    The label takes a Gaussian step, stays where it is, or is anywhere. `Posterior.regimes` gives
    the probability of each.

    Parameters
    ----------
    scale : float or array-like, optional
        Of a continuous step, as for :class:`Brownian`.
    stay : float, default=0.98
        The chance that a regime lasts one bin more.
    """

    restriction: ClassVar[str] = "its regimes are discrete."

    def __init__(self, scale: ArrayLike | None = None, stay: float = 0.98) -> None:
        self.scale = scale
        self.stay = stay

    def check(self) -> None:
        Brownian(self.scale).check()
        check_number("Switching's stay", self.stay, 1 / 3, 1)

    def at_decode_time(self, motion: Motion) -> Regimes:
        walk = Brownian(self.scale).walk(motion)
        return Regimes(motion.grid, np.tile(walk.initial, 3) / 3, walk, self.stay)

    def fit(self, trajectory: Trajectory) -> Regimes:
        return trajectory.memo.once(self.key, lambda: self.at_decode_time(trajectory.motion))


@saved_as("regimes")
@dataclass(frozen=True)
class Regimes(Dynamics):
    """The states are all nodes in each regime in turn."""

    walk: Walk
    stay: float
    n_regimes: ClassVar[int] = 3

    def coordinates(self, kernel: Kernel) -> np.ndarray:
        return np.tile(super().coordinates(kernel), (3, 1))

    @property
    def to_nodes(self) -> Factors:
        return [sparse.vstack([sparse.eye_array(len(self.walk.initial))] * 3, format="csr")]

    def factors(self, step: float) -> Factors | None:
        """The regime changes, and then the label moves by the new one's rule.

        In between, all that is fragmented is one state, so that no matrix is dense.
        """
        if (steps := self.walk.factors(step)) is None:
            return None
        n, kept = len(self.walk.initial), ((3 * self.stay - 1) / 2) ** step
        changes, eye = kept * np.eye(3) + (1 - kept) / 3, sparse.eye_array(n)
        change = sparse.hstack(
            [sparse.kron(changes[:, :2], eye), np.repeat(changes[:, 2:], n, axis=0)]
        )
        moves = [
            sparse.block_diag([factor, sparse.eye_array(n + 1)])
            for factor in map(sparse.csr_array, steps)
        ]
        scatter = sparse.block_diag([sparse.eye_array(2 * n), self.walk.initial[None]])
        return [sparse.csr_array(factor) for factor in (change, *moves, scatter)]
