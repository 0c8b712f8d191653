"""The states of the empirical prior: k-means centres of where the training rows were."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from skmanifold.manifolds.grid import Grid
from skmanifold.neighbours import kmeans, membership, nearest
from skmanifold.priors.empirical.kinematics import kinematics, smooth, unit_size
from skmanifold.priors.trajectory import Trajectory
from skmanifold.rows import spread
from skmanifold.tuning.sites import Sites

# The default number of states: one for this many rows, up to a number that decodes quickly.
ROWS_PER_STATE, MOST_STATES = 5, 1150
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


def default_states(n_rows: int) -> int:
    """How many states this many labelled rows can fill."""
    return int(np.clip(n_rows // ROWS_PER_STATE, 2, MOST_STATES))


def make_states(
    trajectory: Trajectory, motion: float, slow_state: float, n_states: int | None, reach: int
) -> States:
    """With the settings of `Empirical`."""
    labelled, rng = trajectory.labelled, np.random.default_rng(trajectory.seed)
    labels, breaks = trajectory.labels[labelled], trajectory.steps > LONGEST_STEP

    def moving(values: np.ndarray) -> np.ndarray:
        path = [np.interp(np.arange(len(breaks)), labelled, column) for column in values.T]
        return kinematics(np.column_stack(path), breaks, motion, reach)

    points = moving(trajectory.coordinates(labels))
    if trajectory.unsnapped.size:
        # A maze has a width: snapping loses the turns of the head, and jumps at junctions.
        points = np.hstack([points, moving(unit_size(trajectory.unsnapped[labelled]))])
    if slow_state:
        scores = np.nan_to_num(trajectory.standardised_activity())
        slow = _slow_components(points, labelled, scores, breaks, rng)
        points = np.hstack([points, slow_state * slow])

    n_states = n_states or default_states(len(labelled))
    sample = points[labelled[spread(len(labelled), KMEANS_ROWS * n_states)]]
    centres = kmeans(sample, n_states, rng, path=True)
    index, squared = nearest(points, centres, SHARED_AMONG)
    shares = np.exp((squared[:, :1] - squared) / (SOFTNESS * squared[:, -1:] + 1e-12))
    homes = np.repeat(labels[:1], len(centres), axis=0)
    homes[index[labelled, 0]] = labels

    places, unseen = _unseen(trajectory, centres, round(UNSEEN_SHARE * n_states) + 2)
    centres, homes = np.vstack([centres, unseen]), np.vstack([homes, places])
    members = membership(index, shares / shares.sum(axis=1, keepdims=True), len(centres))
    return States(Sites(centres, members, index[:, 0]), homes)


def _unseen(trajectory: Trajectory, centres: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Places that no label was near, and for each a state that moves as the nearest one does."""
    labels = trajectory.labels[trajectory.labelled]
    coarse = Grid.cover(trajectory.grid.manifold, labels, n)
    places = np.delete(coarse.nodes, coarse.locate(labels), axis=0)
    points = trajectory.coordinates(places)
    width = points.shape[1]
    return places, np.hstack(
        [points, centres[nearest(points, centres[:, :width])[0][:, 0], width:]]
    )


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
