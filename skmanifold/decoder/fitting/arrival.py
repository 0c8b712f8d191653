"""What the training labels show of how the rows were put together."""

import numpy as np

from skmanifold.decoder.fitting.steering import INDEPENDENT
from skmanifold.decoder.fitting.training import Training
from skmanifold.priors.motion import Motion
from skmanifold.rows import spread

# Gaps of at least this many bins are looked at, if there are this many of them.
SHORTEST_GAP, FEWEST_GAPS = 4, 10
# Even a random walk goes as the square root of the time. Labels that go by less than this power of
# it, counting no gap as longer than this, were waiting.
WAITING, LONGEST_GAP = 0.25, 16
# Sorted conditions have at least this many rows each, and come round at most this many times.
ROWS_PER_CONDITION, ROUNDS = 3, 2


def gaps_are_pauses(training: Training) -> bool:
    """Whether the label hardly moves in the time left out, as after a filter on its speed."""
    steps, known = training.steps[1:], training.weights > 0
    known = known[1:] & known[:-1]
    gaps = known & (steps >= SHORTEST_GAP) & np.isfinite(steps)
    if gaps.sum() < FEWEST_GAPS or (known & (steps == 1)).sum() < FEWEST_GAPS:
        return False
    moved = training.manifold.distance(training.labels[1:], training.labels[:-1])
    reach = np.median(moved[known & (steps == 1)]) * np.minimum(steps, LONGEST_GAP) ** WAITING
    return bool((moved < reach)[gaps].mean() > 0.5)


def is_sorted(training: Training) -> bool:
    """Whether each condition's rows are together, or a column of the labels only rises or falls."""
    labels = training.labels[training.labelled]
    changes = np.diff(labels, axis=0)
    starts = np.flatnonzero(np.r_[True, changes.any(axis=1)])
    if ROWS_PER_CONDITION * len(starts) <= len(labels):
        return 1 < len(starts) <= ROUNDS * len(np.unique(labels[starts], axis=0)) and not _glides(
            training, labels[starts]
        )
    return bool(((changes > 0).any(axis=0) != (changes < 0).any(axis=0)).any())


def _glides(training: Training, labels: np.ndarray) -> bool:
    """Whether these are the samples of a slow tracker, which come back to where they have been."""
    steps = training.manifold.distance(labels[1:], labels[:-1])
    farthest = training.manifold.distance(labels[0], labels).max()
    return bool(np.median(steps) < 0.1 * farthest and steps.sum() > 4 * farthest)


def are_independent(training: Training, motion: Motion) -> bool:
    """Whether labels are no nearer to their neighbours than shuffled ones would be."""
    rows, manifold = training.labelled[spread(len(training.labelled), 3000)], training.manifold
    labels = training.labels[rows]
    shuffled = manifold.log(labels, np.random.default_rng(0).permutation(labels)) ** 2
    return bool((motion.step_variance >= INDEPENDENT * manifold.pool(shuffled.mean(axis=0))).all())
