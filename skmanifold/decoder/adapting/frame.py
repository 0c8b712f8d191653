"""What a few labels say of the frame as a whole: a tracker's new zero, a turn, or a warp."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skmanifold.manifolds.grid import Grid
from skmanifold.neighbours import farthest_points
from skmanifold.priors import Dynamics
from skmanifold.priors.motion import Motion

# Fewer labels than this say nothing. They are held out in this many folds, of alternate blocks of
# about this many rows where there are enough.
FEWEST_LABELS, FOLDS, BLOCK_ROWS = 20, 5, 80
# A simpler map is kept unless one with more freedom has under this share of its held-out error.
# A warp needs labels nearby, so held-out blocks understate it, and it may have the second share.
GAIN, WARP_GAIN = 0.98, 1.03
# Rounds of reweighting, after which errors count by their length and not its square.
ROUNDS = 5
# Labels with under this share of training's spread show the error at one place, and not the frame,
# unless it is over this share of that spread.
WIDE, FAR_OFF = 0.5, 0.4
# A warp is a sum of this many bumps, as wide as this share of training's spread. Its prior is worth
# this many rows.
BUMPS, BUMP_WIDTH, WARP_ROWS = 80, 0.5, 30.0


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
    """Each node's embedding `moves`, which leaves `left` of the error."""

    grid: Grid
    moves: np.ndarray
    left: float = 1.0

    @classmethod
    def fit(cls, motion: Motion, shares: sparse.csr_array, labels: np.ndarray) -> Frame:
        """From where rows were decoded, as shares of the nodes, to their labels, or NaN."""
        grid = motion.grid
        manifold, known = grid.manifold, np.flatnonzero(~np.isnan(labels[:, 0]))
        nodes = manifold.embed(grid.nodes)
        best = cls(grid, np.zeros_like(nodes))
        if len(known) < FEWEST_LABELS:
            return best
        shares, truth = shares[known], labels[known]
        points, wide = manifold.project(shares @ nodes), are_wide(motion, labels)
        first = least = manifold.distance(points, truth).mean() + 1e-300
        if not wide and least < FAR_OFF * _trained_spread(motion):
            return best
        n_blocks = max(FOLDS, len(known) // BLOCK_ROWS)
        vectors, fold = (
            manifold.embed(points),
            np.arange(len(known)) * n_blocks // len(known) % FOLDS,
        )
        wanted, moved = manifold.embed(truth) - vectors, np.empty_like(vectors)
        maps = _maps(motion, shares, vectors, wide)
        for (in_rows, at_nodes, ridge), gain in zip(maps, (GAIN, GAIN, WARP_GAIN), strict=False):
            for held in fold == np.arange(FOLDS)[:, None]:
                moved[held] = in_rows[held] @ _regress(in_rows[~held], wanted[~held], ridge)
            error = manifold.distance(manifold.project(vectors + moved), truth).mean()
            if error < min(gain * least, GAIN * first):
                best, least = cls(grid, at_nodes @ _regress(in_rows, wanted, ridge)), error
        return best._replace(left=least / first)

    @property
    def is_identity(self) -> bool:
        return not self.moves.any()

    @property
    def nodes(self) -> np.ndarray:
        """Where the labels now have them."""
        return self.grid.manifold.project(self.grid.manifold.embed(self.grid.nodes) + self.moves)

    def applied_to(self, dynamics: Dynamics) -> Dynamics:
        """With the labels that its states stand for moved, if it has states of its own."""
        if self.is_identity:
            return dynamics
        manifold = self.grid.manifold
        shifts = manifold.embed(self.nodes) - manifold.embed(self.grid.nodes)
        for factor in dynamics.to_nodes[::-1]:
            shifts = factor @ shifts
        return dynamics.shifted(shifts)


def _maps(
    motion: Motion, shares: sparse.csr_array, vectors: np.ndarray, wide: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A shift, any linear map, and a smooth warp: features of rows and of nodes, and a ridge."""
    manifold, visits = motion.grid.manifold, motion.visits.sum(axis=0)
    nodes, size = manifold.embed(motion.grid.nodes), manifold.size(motion.grid.nodes)
    centre = np.average(nodes, 0, visits)
    vectors, nodes = (vectors - centre) / size, (nodes - centre) / size
    yield np.ones((len(vectors), 1)), np.ones((len(nodes), 1)), np.zeros(1)
    if not wide:
        return
    in_rows, at_nodes = (np.column_stack([each, np.ones(len(each))]) for each in (vectors, nodes))
    yield in_rows, at_nodes, (ridge := np.append(np.full(len(centre), 0.01), 0))
    centres = nodes[visits > 0][farthest_points(nodes[visits > 0], BUMPS)[0]]
    width = BUMP_WIDTH**2 * np.average((nodes**2).sum(axis=1), 0, visits) + 1e-300
    bumps = np.exp(-cdist(nodes, centres, "sqeuclidean") / width)
    bumps /= np.sqrt(np.average((bumps**2).sum(axis=1), 0, visits))
    ridge = np.append(ridge, np.full(len(centres), WARP_ROWS / len(vectors)))
    yield np.hstack([in_rows, shares @ bumps]), np.hstack([at_nodes, bumps]), ridge


def _regress(design: np.ndarray, wanted: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    trust = np.ones(len(design))
    for _ in range(ROUNDS):
        weighted = design.T * trust / trust.sum()
        weights = np.linalg.solve(weighted @ design + np.diag(ridge), weighted @ wanted)
        left = np.linalg.norm(wanted - design @ weights, axis=1)
        trust = 1 / (left + 0.3 * left.mean() + 1e-300)
    return weights
