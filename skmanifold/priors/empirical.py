"""A Markov chain learned from the labels' own motion."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import ndimage, sparse

from skmanifold.manifolds.grid import Grid
from skmanifold.neighbours import membership, nearest
from skmanifold.options import check_number
from skmanifold.priors.base import Factors, Prior
from skmanifold.timeline import stretches

MAX_STATES = 20_000
# In bins: the smoothing of the velocity, and how far back and ahead a path is seen.
VELOCITY_BINS, PAST_BINS, FUTURE_BINS = 0.8, 8, 4
# The size of the acceleration, the recent path and the coming path, as shares of the velocity's.
PATH_SIZE = 0.75
# Each state also steps to this many of its nearest, with the weight of this many observed steps.
NEIGHBOURS, PSEUDO_STEPS = 8, 0.4
# A state that no row visits counts as this many visits.
UNSEEN_VISITS = 0.05
RAREST_STEP = 1e-3
# A cell's worth of labels that is moved lands in this many pieces.
DITHERS = 4
# After a gap of more bins than this the chain starts afresh.
LONGEST_GAP = 40


class Empirical(Prior):
    """A chain over states that the training labels passed through.

    A state is a label together with how it was moving. Transitions are counted from consecutive
    rows, so they know the walls, the pauses and the momentum. Tuning curves are functions of the
    whole state. Sizes are shares of the labels' own spread, and 0 leaves a part out.

    Parameters
    ----------
    motion : float, optional
        The size of the velocity in the state. Acceleration and the nearby path go with it. The
        default grows with the number of training rows.
    slow_state : float, optional
        The size of two slow components of the activity that the labels do not explain. By default
        it is chosen on held-out blocks of the training rows.
    n_states : int, optional
        The default grows with the number of training rows.
    """

    inferences: ClassVar[tuple[str, ...]] = ("grid",)
    restriction: ClassVar[str] = "its states are discrete, so they have no tangent space."

    def __init__(
        self,
        motion: float | None = None,
        slow_state: float | None = None,
        n_states: int | None = None,
    ) -> None:
        self.motion = motion
        self.slow_state = slow_state
        self.n_states = n_states

    def check(self) -> None:
        for name in ("motion", "slow_state"):
            check_number(f"Empirical's {name}", getattr(self, name), also=[None])
        check_number(
            "Empirical's n_states", self.n_states, 2, MAX_STATES, integer=True, also=[None]
        )

    def kinematics(self, path: np.ndarray, breaks: np.ndarray) -> np.ndarray:
        """The label's coordinates, with those of its motion after them."""
        if not self.motion:
            return path
        velocity = smooth(path, breaks, VELOCITY_BINS, order=1)
        context = [
            smooth(velocity, breaks, VELOCITY_BINS, order=1),
            window(path, breaks, PAST_BINS, -1),
            window(path, breaks, FUTURE_BINS, 1),
        ]
        scaled = [self.motion * PATH_SIZE * unit_size(part) for part in context]
        return np.hstack([path, self.motion * unit_size(velocity), *scaled])


def unit_size(values: np.ndarray) -> np.ndarray:
    """Centred, with a root-mean-square length of one."""
    values = values - values.mean(axis=0)
    return values / max(np.sqrt(values.var(axis=0).sum()), 1e-9)


def _filter(values: np.ndarray, breaks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    parts = (values[rows] for rows in stretches(breaks))
    return np.vstack([ndimage.correlate1d(part, weights, axis=0, mode="nearest") for part in parts])


def smooth(values: np.ndarray, breaks: np.ndarray, bins: float, order: int = 0) -> np.ndarray:
    """A Gaussian average within each stretch, or its slope if `order` is 1."""
    lags = np.arange(-round(4 * bins), round(4 * bins) + 1)
    weights = np.exp(-0.5 * (lags / bins) ** 2)
    weights = np.convolve(weights, [-0.5, 0, 0.5]) if order else weights
    return _filter(values, breaks, weights / np.abs(weights).sum())


def window(values: np.ndarray, breaks: np.ndarray, bins: int, side: int) -> np.ndarray:
    """An exponential average within each stretch, of the rows before (-1) or after (1)."""
    lags = side * np.arange(-4 * bins, 4 * bins + 1)
    weights = np.exp(-np.abs(lags) / bins) * (lags > 0)
    return _filter(values, breaks, weights / weights.sum())


@dataclass(frozen=True)
class Chain:
    """A fitted empirical prior. `readout` is (states, nodes): the labels of each state."""

    grid: Grid
    initial: np.ndarray
    transition: sparse.csr_array
    readout: sparse.csr_array
    temporal: ClassVar[bool] = True

    @classmethod
    def count(
        cls,
        grid: Grid,
        states: np.ndarray,
        homes: np.ndarray,
        members: sparse.csc_array,
        cells: np.ndarray,
        shares: sparse.csr_array,
        linked: np.ndarray,
    ) -> Chain:
        """From `members`, (states, rows), and each row's cell and whether it follows the last.

        A state that no row belongs to stands for the cell that is its home.
        """
        n_states, n_nodes = len(states), len(grid.nodes)
        rows = np.flatnonzero(linked)
        near = nearest(states, states, NEIGHBOURS)[0]
        visits = members.sum(axis=1) + UNSEEN_VISITS
        wander = PSEUDO_STEPS * normalise(membership(near, np.minimum(visits, 1)[near], n_states))
        transition = normalise(shares[rows - 1].T @ shares[rows] + wander)
        transition.data[transition.data < RAREST_STEP] = 0
        transition.eliminate_zeros()
        readout = members @ membership(cells, np.ones(len(cells)), n_nodes)
        readout += membership(homes, np.full(n_states, 1e-3), n_nodes)
        return cls(grid, visits / visits.sum(), normalise(transition), normalise(readout))

    def shifted(self, shifts: np.ndarray) -> Chain:
        """With each state's labels moved by a vector in the embedding."""
        grid, entries = self.grid, self.readout.tocoo()
        manifold, states = grid.manifold, np.repeat(entries.row, DITHERS)
        vectors = manifold.embed(grid.nodes)[np.repeat(entries.col, DITHERS)] + shifts[states]
        cells = grid.dither(manifold.project(vectors))
        readout = sparse.coo_array(
            (np.repeat(entries.data, DITHERS), (states, cells)), entries.shape
        )
        return replace(self, readout=normalise(readout))

    def factors(self, step: float) -> Factors | None:
        """Matrices whose product is the transition, or None if the row starts afresh."""
        if step > LONGEST_GAP:
            return None
        if step < 1:
            return [step * self.transition + (1 - step) * sparse.eye_array(len(self.initial))]
        return [self.transition] * round(step)


def normalise(matrix: sparse.sparray) -> sparse.csr_array:
    """With rows that sum to one, or stay empty."""
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.data /= np.repeat(np.maximum(matrix.sum(axis=1), 1e-300), np.diff(matrix.indptr))
    return matrix
