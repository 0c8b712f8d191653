"""What a few labels say of the frame as a whole: a tracker's new zero, or a turn of the map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Dynamics
from skmanifold.priors.motion import Motion

# Fewer labels than this say nothing. Blocks of them, this many, are held out in turn.
FEWEST_LABELS, BLOCKS = 20, 5
# A simpler map is kept unless one with more freedom has under this share of its held-out error.
GAIN = 0.98
# Rounds of reweighting, after which errors count by their length and not its square.
ROUNDS = 5
# Labels with under this share of training's spread show the error at one place, and not the frame,
# unless it is over this share of that spread.
WIDE, FAR_OFF = 0.5, 0.4


def are_wide(motion: Motion, labels: np.ndarray) -> bool:
    """Whether those that are not NaN spread over enough of where training went to speak for it."""
    known = labels[~np.isnan(labels[:, 0])]
    return len(known) > 0 and _spread(motion.grid, known) > WIDE * _trained_spread(motion)


def _spread(grid: Grid, points: np.ndarray, weights: np.ndarray | None = None) -> float:
    centre = grid.manifold.mean(points, weights)
    return float(np.average(grid.manifold.distance(points, centre), weights=weights))


def _trained_spread(motion: Motion) -> float:
    return _spread(motion.grid, motion.grid.nodes, motion.visits.sum(axis=0))


class Frame(NamedTuple):
    """Embeddings move by [embedding - origin, 1] @ `weights`, which leaves `left` of the error."""

    grid: Grid
    origin: np.ndarray
    weights: np.ndarray
    left: float = 1.0

    @classmethod
    def fit(cls, motion: Motion, shares: sparse.csr_array, labels: np.ndarray) -> Frame:
        """From where rows were decoded, as shares of the nodes, to their labels, or NaN."""
        grid = motion.grid
        manifold, known = grid.manifold, np.flatnonzero(~np.isnan(labels[:, 0]))
        vectors = manifold.embed(grid.nodes)
        best = cls(grid, vectors.mean(axis=0), np.zeros((vectors.shape[1] + 1, vectors.shape[1])))
        if len(known) < FEWEST_LABELS:
            return best
        points, truth = manifold.project(shares[known] @ vectors), labels[known]
        least, size = manifold.distance(points, truth).mean(), manifold.size(grid.nodes)
        first, block = least + 1e-300, np.arange(len(known)) * BLOCKS // len(known)
        wide = are_wide(motion, labels)
        if not wide and least < FAR_OFF * _trained_spread(motion):
            return best
        for stiffness in (1e6, 0.01)[: 1 + wide]:  # a shift alone, and then any linear map
            ridge = np.diag(np.r_[stiffness * size**2, 1e-9])
            errors = np.empty(len(known))
            for held in block == np.arange(BLOCKS)[:, None]:
                trial = best._through(points[~held], truth[~held], ridge)
                errors[held] = manifold.distance(trial(points[held]), truth[held])
            if errors.mean() < GAIN * least:
                best, least = best._through(points, truth, ridge), errors.mean()
        return best._replace(left=least / first)

    def _design(self, vectors: np.ndarray) -> np.ndarray:
        return np.column_stack([vectors - self.origin, np.ones(len(vectors))])

    def _through(self, points: np.ndarray, truth: np.ndarray, ridge: np.ndarray) -> Frame:
        vectors = self.grid.manifold.embed(points)
        design, moves = self._design(vectors), self.grid.manifold.embed(truth) - vectors
        trust = np.ones(len(design))
        for _ in range(ROUNDS):
            weighted = design.T * trust / trust.sum()
            weights = np.linalg.solve(weighted @ design + ridge, weighted @ moves)
            left = np.linalg.norm(moves - design @ weights, axis=1)
            trust = 1 / (left + 0.3 * left.mean() + 1e-300)
        return self._replace(weights=weights)

    @property
    def is_identity(self) -> bool:
        return not self.weights.any()

    def __call__(self, points: np.ndarray) -> np.ndarray:
        vectors = self.grid.manifold.embed(points)
        return self.grid.manifold.project(vectors + self._design(vectors) @ self.weights)

    def applied_to(self, dynamics: Dynamics) -> Dynamics:
        """With the labels that its states stand for moved, if it has states of its own."""
        if self.is_identity:
            return dynamics
        manifold = self.grid.manifold
        shifts = manifold.embed(self(self.grid.nodes)) - manifold.embed(self.grid.nodes)
        for factor in dynamics.to_nodes[::-1]:
            shifts = factor @ shifts
        return dynamics.shifted(shifts)
