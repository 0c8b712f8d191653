"""Paths that the label might as well have taken: those of training, run backward or moved aside.

A short recording passes each place in only a few ways, and a chain of those alone forces every new
path on to one of them.
"""

from dataclasses import replace

import numpy as np

from skmanifold.memo import Memo
from skmanifold.priors.trajectory import Trajectory

# The way that each copy runs.
DIRECTIONS = -1, 1, -1
# A copy lies this share of the labels' spread to one side, which changes over this many bins.
ASIDE, ASIDE_BINS = 0.18, 300


def with_copies(trajectory: Trajectory) -> Trajectory:
    """Its rows, and then their copies. Each has its row's weight, so it is held out with it."""
    manifold, n_rows = trajectory.grid.manifold, len(trajectory.labels)
    known, rng = trajectory.labels[trajectory.labelled], np.random.default_rng(trajectory.seed)
    spread = np.sqrt((manifold.log(manifold.mean(known), known) ** 2).mean(axis=0))
    rows, steps = [np.arange(n_rows)], [trajectory.steps]
    labels, knots = [trajectory.labels], np.arange(0, n_rows + ASIDE_BINS, ASIDE_BINS)
    for direction in DIRECTIONS:
        sides = rng.normal(size=(len(spread), len(knots)))
        aside = np.column_stack([np.interp(rows[0], knots, side) for side in sides])
        rows.append(rows[0][::direction])
        steps.append(np.r_[np.inf, trajectory.steps[1:][::direction]])
        labels.append(manifold.exp(trajectory.labels[rows[-1]], ASIDE * spread * aside))
    source = np.concatenate(rows)
    return replace(
        trajectory,
        labels=np.vstack(labels),
        steps=np.concatenate(steps),
        weights=trajectory.weights[source],
        labelled=np.flatnonzero(np.isin(source, trajectory.labelled)),
        unsnapped=trajectory.unsnapped[source],
        standardised_activity=lambda: trajectory.standardised_activity()[source],
        memo=trajectory.memo.once("copies", Memo),
    )
