"""Fitted priors: states, how they follow each other, and which labels they stand for."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from skmanifold.manifolds.grid import Factors, Grid
from skmanifold.persistence.plain import saved_as
from skmanifold.tuning.kernels import Kernel


@dataclass(frozen=True)
class Dynamics(ABC):
    """What a prior becomes once it is fitted. Unless a subclass says so, its states are the nodes.

    Parameters
    ----------
    grid : Grid
        The nodes, from the trajectory that the prior was fitted to.
    initial : ndarray of shape (n_states,)
        The probability of each state in a row that starts afresh.
    jump : float, default=1e-4
        The chance in each step of starting afresh, which lets a decoder that is lost recover.
    """

    grid: Grid
    initial: np.ndarray
    jump: float = field(default=1e-4, kw_only=True)
    #: Whether tuning curves of the labels serve it.
    on_nodes: ClassVar[bool] = True
    #: The states are in this many equal runs, one for each regime.
    n_regimes: ClassVar[int] = 1

    @property
    def temporal(self) -> bool:
        """Whether a row says anything about the next."""
        return True

    @abstractmethod
    def factors(self, step: float) -> Factors | None:
        """Matrices whose product is the transition over this many bins, or None to start afresh."""

    def coordinates(self, kernel: Kernel) -> np.ndarray:
        """Where the tuning curves are read for each state."""
        return kernel.coordinates(self.grid.manifold.embed(self.grid.nodes))

    @property
    def to_nodes(self) -> Factors:
        """Matrices whose product is each state's distribution over the nodes."""
        return []

    def at_states(self, values: np.ndarray) -> np.ndarray:
        """Each state's mean of values that are given for each node."""
        for factor in self.to_nodes[::-1]:
            values = factor @ values
        return values

    def shifted(self, shifts: np.ndarray) -> Self:
        """With each state's labels moved by a vector in the embedding, if they can move."""
        return self


@saved_as("walk")
@dataclass(frozen=True)
class Walk(Dynamics):
    """Gaussian steps on the manifold. Arrays end in one entry for each tangent coordinate.

    Parameters
    ----------
    grid, initial
        As in :class:`Dynamics`.
    step_variance : ndarray, optional
        Of one step. Without it, rows are independent.
    coefficients, innovations : tuple of ndarray, optional
        A step that follows k regular steps is their weighted sum under ``coefficients[k - 1]``,
        which is (k, dimension), plus noise of variance ``innovations[k - 1]``.
    """

    step_variance: np.ndarray | None = None
    coefficients: tuple[np.ndarray, ...] = ()
    innovations: tuple[np.ndarray, ...] = ()

    @property
    def temporal(self) -> bool:
        return self.step_variance is not None

    def factors(self, step: float) -> Factors | None:
        variance = step * (np.inf if self.step_variance is None else self.step_variance)
        if np.all(variance > self.grid.extent**2 / 2):
            return None
        return self.grid.diffusion(np.asarray(variance))


@saved_as("markov")
@dataclass(frozen=True)
class Markov(Dynamics):
    """Any Markov chain.

    Parameters
    ----------
    grid, initial
        As in :class:`Dynamics`.
    transition : ndarray or csr_array of shape (n_states, n_states)
        Over one bin. Each row sums to one.
    longest_gap : float, default=40
        After a gap of more bins than this, the chain starts afresh.
    """

    transition: sparse.csr_array
    longest_gap: float = field(default=40, kw_only=True)

    def factors(self, step: float) -> Factors | None:
        if step > self.longest_gap:
            return None
        if step < 1:
            return [step * self.transition + (1 - step) * sparse.eye_array(len(self.initial))]
        return [self.transition] * round(step)
