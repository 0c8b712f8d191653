"""The empirical prior once it is fitted: transitions counted between its states."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from skmanifold.manifolds.grid import Factors
from skmanifold.neighbours import membership, nearest
from skmanifold.persistence.plain import saved_as
from skmanifold.priors.dynamics import Markov
from skmanifold.priors.empirical.states import States
from skmanifold.priors.trajectory import Trajectory
from skmanifold.tuning.kernels import Kernel

# Each state also steps to this many of its nearest, with the weight of this many observed steps.
NEIGHBOURS, PSEUDO_STEPS = 8, 0.4
# A state that no row visits counts as this many visits, and one that is held out as next to none.
UNSEEN_VISITS, HELD_VISITS = 0.05, 1e-9
RAREST_STEP = 1e-3
# A cell's worth of labels that is moved lands in this many pieces.
DITHERS = 4


@saved_as("chain")
@dataclass(frozen=True)
class Chain(Markov):
    """`states` are the kernel's inputs, and `labels` is (states, nodes): where each state is."""

    states: np.ndarray
    labels: sparse.csr_array
    on_nodes: ClassVar[bool] = False

    @classmethod
    def count(cls, states: States, trajectory: Trajectory) -> Chain:
        """From the rows that have weight. A state that none belongs to stands for its home."""
        grid, sites = trajectory.grid, states.sites
        n_states, n_nodes = len(sites.points), len(grid.nodes)
        members, rows = sites.weighted(trajectory.weights), _linked(trajectory)
        held = _held_out(sites.nearest, trajectory, n_states)
        near = np.flatnonzero(~held)[nearest(sites.points, sites.points[~held], NEIGHBOURS)[0]]
        visits = np.where(held, HELD_VISITS, members.sum(axis=1) + UNSEEN_VISITS)
        wander = PSEUDO_STEPS * normalise(membership(near, np.minimum(visits, 1)[near], n_states))
        transition = normalise(sites.shares[rows - 1].T @ sites.shares[rows] + wander)
        transition.data[transition.data < RAREST_STEP] = 0
        transition.eliminate_zeros()
        cells = trajectory.memo.once("cells", lambda: grid.dither(trajectory.labels))
        labels = members @ membership(cells, np.ones(len(cells)), n_nodes)
        labels += membership(grid.locate(states.homes), np.full(n_states, 1e-3), n_nodes)
        initial = visits / visits.sum()
        return cls(grid, initial, normalise(transition), sites.points, normalise(labels))

    def coordinates(self, kernel: Kernel) -> np.ndarray:
        return self.states

    @property
    def to_nodes(self) -> Factors:
        return [self.labels]

    def shifted(self, shifts: np.ndarray) -> Self:
        grid, entries = self.grid, self.labels.tocoo()
        manifold, states = grid.manifold, np.repeat(entries.row, DITHERS)
        vectors = manifold.embed(grid.nodes)[np.repeat(entries.col, DITHERS)] + shifts[states]
        cells = grid.dither(manifold.project(vectors))
        moved = sparse.coo_array((np.repeat(entries.data, DITHERS), (states, cells)), entries.shape)
        return replace(self, labels=normalise(moved))


def _held_out(nearest_state: np.ndarray, trajectory: Trajectory, n_states: int) -> np.ndarray:
    """The states that only held-out rows are at.

    Folds share their states. Where paths seldom cross, these would give a fold's own path away.
    """
    held = np.zeros(n_states, dtype=bool)
    held[nearest_state[trajectory.labelled]] = True
    held[nearest_state[trajectory.weights > 0]] = False
    return held


def _linked(trajectory: Trajectory) -> np.ndarray:
    """Where tracking was lost briefly, the interpolated path still links the rows around it."""
    kept = trajectory.weights > 0
    before, after = (np.convolve(kept, side, "same") for side in ([0, 0, 0, 1, 1], [1, 1, 0, 0, 0]))
    return replace(trajectory, weights=kept | (before * after > 0)).linked


def normalise(matrix: sparse.sparray) -> sparse.csr_array:
    """With rows that sum to one, or stay empty."""
    matrix = sparse.csr_array(matrix, copy=True)
    matrix.data /= np.repeat(np.maximum(matrix.sum(axis=1), 1e-300), np.diff(matrix.indptr))
    return matrix
