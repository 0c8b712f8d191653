"""The states of the empirical prior: k-means centres of where the training rows were."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from skmanifold.decoder.training import Training
from skmanifold.manifolds.grid import Grid
from skmanifold.neighbours import kmeans, membership, nearest
from skmanifold.priors.empirical import Chain, Empirical, smooth, unit_size
from skmanifold.rows import spread
from skmanifold.tuning.sites import Sites

# The default number of states: one for this many rows, up to a number that decodes quickly.
ROWS_PER_STATE, MOST_STATES = 5, 1150
# The default size of motion with a thousand rows, from which it grows to a limit.
MOTION, MOST_MOTION = 0.15, 0.5
# A row is shared among this many states, by a softness relative to the farthest of them.
SHARED_AMONG, SOFTNESS = 4, 0.1
# Slow components: how many, over how many bins, and the states that they are a residual of.
N_SLOW, SLOW_BINS, COARSE_STATES = 2, 10.0, 100
# k-means sees at most this many rows for each state.
KMEANS_ROWS = 20
# Places that training never saw get states from a grid of this share of the number of states.
UNSEEN_SHARE = 0.2
# Motion is not smoothed across a gap of more bins than this.
LONGEST_STEP = 4


class States(NamedTuple):
    """The states as sites, and a label that each stands for if no row does."""

    sites: Sites
    homes: np.ndarray

    def chain(self, grid: Grid, cells: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> Chain:
        """The chain of the rows with weight, whose labels are in these cells."""
        sites, kept = self.sites, weights > 0
        # Where tracking was lost briefly, the interpolated path still links the rows around it.
        before, after = (
            np.convolve(kept, side, "same") for side in ([0, 0, 0, 1, 1], [1, 1, 0, 0, 0])
        )
        bridged = kept | (before * after > 0)
        linked = bridged & np.roll(bridged, 1) & (steps == 1)
        members, homes = sites.weighted(weights), grid.locate(self.homes)
        return Chain.count(grid, sites.points, homes, members, cells, sites.shares, linked)


def default_states(n_rows: int) -> int:
    """How many states this many labelled rows can fill."""
    return int(np.clip(n_rows // ROWS_PER_STATE, 2, MOST_STATES))


def default_motion(n_rows: int) -> float:
    """How much motion this many labelled rows can tell apart, as a size in the state."""
    return round(min(MOST_MOTION, MOTION * (n_rows / 1000) ** (1 / 3)), 2)


def make_states(
    prior: Empirical,
    training: Training,
    coordinates: Callable[[np.ndarray], np.ndarray],
    scores: np.ndarray,
    rng: np.random.Generator,
) -> States:
    """`coordinates` maps labels to the kernel's inputs, and `scores` is standardised activity."""
    labelled, breaks = training.labelled, training.steps > LONGEST_STEP
    known = coordinates(training.labels[labelled])
    every = np.arange(len(training.labels))
    path = np.column_stack([np.interp(every, labelled, column) for column in known.T])
    points = prior.kinematics(path, breaks)
    if prior.slow_state:
        slow = _slow_components(points, labelled, np.nan_to_num(scores), breaks, rng)
        points = np.hstack([points, prior.slow_state * slow])

    n_states = prior.n_states or default_states(len(labelled))
    centres = kmeans(points[labelled[spread(len(labelled), KMEANS_ROWS * n_states)]], n_states, rng)
    index, squared = nearest(points, centres, SHARED_AMONG)
    shares = np.exp((squared[:, :1] - squared) / (SOFTNESS * squared[:, -1:] + 1e-12))
    homes = np.repeat(training.labels[labelled[:1]], len(centres), axis=0)
    homes[index[labelled, 0]] = training.labels[labelled]

    coarse = Grid.cover(
        training.manifold, training.labels[labelled], round(UNSEEN_SHARE * n_states) + 2
    )
    unseen = np.delete(coarse.nodes, coarse.locate(training.labels[labelled]), axis=0)
    if len(unseen):  # they move as the nearest state does
        places = coordinates(unseen)
        motion = centres[nearest(places, centres[:, : path.shape[1]])[0][:, 0], path.shape[1] :]
        centres = np.vstack([centres, np.hstack([places, motion])])
        homes = np.vstack([homes, unseen])
    members = membership(index, shares / shares.sum(axis=1, keepdims=True), len(centres))
    return States(Sites(centres, members, index[:, 0]), homes)


def _slow_components(
    points: np.ndarray,
    labelled: np.ndarray,
    scores: np.ndarray,
    breaks: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The directions of residual activity that keep most of their variance when smoothed."""
    sample = points[labelled[spread(len(labelled), KMEANS_ROWS * COARSE_STATES)]]
    centres = kmeans(sample, min(COARSE_STATES, default_states(len(labelled))), rng)
    index = nearest(points, centres)[0]
    members = membership(index, np.ones(len(index), scores.dtype), len(centres))
    means = members.T @ scores / np.maximum(members.sum(axis=0), 1)[:, None]
    residuals = scores - means[index[:, 0]]
    slow = smooth(residuals, breaks, SLOW_BINS)
    noise = residuals.T @ residuals + 0.05 * len(scores) * np.eye(scores.shape[1])
    return unit_size(slow @ linalg.eigh(slow.T @ slow, noise)[1][:, -N_SLOW:])
