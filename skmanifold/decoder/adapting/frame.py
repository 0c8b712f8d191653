"""What a few labels say of the frame as a whole: a tracker's new zero, a turn, or a warp."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skmanifold.decoder.adapting.bias import Errors, fit_bias
from skmanifold.manifolds.grid import Grid
from skmanifold.neighbours import farthest_points, nearest
from skmanifold.priors import Dynamics
from skmanifold.priors.motion import Motion

# Fewer labels than this say nothing. Within a run of this many rows, their errors count as one.
FEWEST_LABELS, RUN_ROWS = 20, 10
# The frame stays unless moving it leaves under this share of the error.
GAIN = 0.98
# Labels with under this share of training's spread show the error at one place, and not the frame,
# unless it is over this share of that spread, in as many runs as the fewest labels.
WIDE, FAR_OFF = 0.5, 0.4
# A smaller error is mended only within about this share of that spread from the labels.
REACH = 0.25
# A warp is a sum of this many bumps, as wide as this share of training's spread.
BUMPS, BUMP_WIDTH = 80, 0.5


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
        unmoved = cls(grid, np.zeros_like(nodes))
        if len(known) < FEWEST_LABELS:
            return unmoved
        shares, truth = shares[known], labels[known]
        points, wide = manifold.project(shares @ nodes), are_wide(motion, labels)
        before = manifold.distance(points, truth).mean()
        n_runs = len(np.unique(known // RUN_ROWS))
        slight = before < FAR_OFF * _trained_spread(motion)
        if not wide and (slight or n_runs < FEWEST_LABELS):
            return unmoved
        size = manifold.size(grid.nodes)
        parts = _maps(motion, wide, manifold.embed(truth) / size if slight else None)
        scaled = (nodes - nodes.mean(axis=0)) / size
        doubts = np.sqrt((shares @ scaled**2 - (shares @ scaled) ** 2).sum(axis=1).clip(0))
        vectors = (manifold.embed(truth) - manifold.embed(points)) / size
        errors = Errors(vectors, doubts, n_runs, grid.dimension)
        weights = fit_bias([shares @ part for part in parts], errors)
        moves = np.hstack(parts) @ weights * size
        moved = manifold.project(manifold.embed(points) + shares @ moves)
        after = manifold.distance(moved, truth).mean()
        return cls(grid, moves, after / before) if after < GAIN * before else unmoved

    @property
    def is_identity(self) -> bool:
        return not self.moves.any()

    @property
    def nodes(self) -> np.ndarray:
        """Where the labels now have them."""
        return self.moved(self.grid.nodes)

    def moved(self, labels: np.ndarray) -> np.ndarray:
        """From the old frame to this one."""
        grid = self.grid
        vectors = grid.manifold.embed(labels) + self.moves[grid.locate(labels)]
        return grid.manifold.express(grid.manifold.project(vectors), grid.convention)

    def applied_to(self, dynamics: Dynamics) -> Dynamics:
        """With the labels that its states stand for moved, if it has states of its own."""
        if self.is_identity:
            return dynamics
        manifold = self.grid.manifold
        shifts = manifold.embed(self.nodes) - manifold.embed(self.grid.nodes)
        return dynamics.shifted(dynamics.at_states(shifts))


def _maps(motion: Motion, wide: bool, near: np.ndarray | None) -> list[np.ndarray]:
    """The nodes' features for a shift and, if labels are wide, any linear map and a smooth warp.

    Each part has unit length on average over training, and then fades away from any points `near`.
    """
    manifold, visits = motion.grid.manifold, motion.visits.sum(axis=0)
    nodes = manifold.embed(motion.grid.nodes) / manifold.size(motion.grid.nodes)
    centred = nodes - np.average(nodes, 0, visits)

    def mean_square(part: np.ndarray) -> float:
        return float(np.average((part**2).sum(axis=1), 0, visits)) + 1e-300

    parts, variance = [np.ones((len(nodes), 1))], mean_square(centred)
    if wide:
        centres = nodes[visits > 0][farthest_points(nodes[visits > 0], BUMPS)[0]]
        parts += [centred, np.exp(-cdist(nodes, centres, "sqeuclidean") / BUMP_WIDTH**2 / variance)]
    fade = 1 if near is None else np.exp(-nearest(nodes, near)[1] / REACH**2 / variance)
    return [fade * part / np.sqrt(mean_square(part)) for part in parts]
