"""From what the user gives `fit` to the rows that are trained on."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skmanifold.decoder.checks import Parameters, check_units, negative_counts
from skmanifold.decoder.fitting.arrival import gaps_are_pauses, is_sorted
from skmanifold.decoder.fitting.noise import are_counts
from skmanifold.decoder.fitting.steering import PARTS
from skmanifold.decoder.fitting.training import Training
from skmanifold.inputs.activity import Rows
from skmanifold.inputs.artefacts import judge
from skmanifold.inputs.labels import join_labels, read_labels
from skmanifold.inputs.lattice import find_lattice
from skmanifold.inputs.screen import Screen
from skmanifold.inputs.timeline import Clock
from skmanifold.likelihoods import LIKELIHOODS
from skmanifold.manifolds import Manifold
from skmanifold.rows import check_weights, dense, spread

FEWEST_ROWS = 5
# Where gaps are pauses, one of up to this many bins is. A longer one is between sessions.
LONGEST_PAUSE = 1000
# Sorted trials are told apart by their times if there are this many for each fold.
TRIALS_PER_PART = 5


class Cleaned(NamedTuple):
    """The rows, how later ones are to be read, whether y is flat, and how much was set aside."""

    training: Training
    screen: Screen
    clock: Clock
    flat: bool
    set_aside: dict[str, int]


def clean(
    manifold: Manifold, rows: Rows, y: Any, sample_weight: Any, parameters: Parameters
) -> Cleaned:
    """None of the arguments is changed."""
    check_units(rows.X)
    X = dense(rows.X)
    y = join_labels(manifold, y, rows.trials)
    labels, flat, set_aside = read_labels(manifold, y, X)
    weights = check_weights(rows.trials.join_weights(sample_weight), len(X))
    weights[np.isnan(labels[:, 0])] = 0
    _check_enough(weights)
    labels[weights == 0] = labels[weights.argmax()]

    screen = _read_as(X, np.flatnonzero(weights), parameters.likelihood)
    screen, activity, artefacts = _screened(screen, X, manifold, labels, np.flatnonzero(weights))
    if artefacts.any() or (X.dtype.kind == "f" and np.isnan(X).any()):
        weights[np.isnan(activity).all(axis=1)] = 0
    _check_enough(weights)
    set_aside |= {
        "artefact_bins": int(artefacts.sum()),
        "constant_units": X.shape[1] - activity.shape[1],
        "missing_values": int(np.isnan(X).sum()) if X.dtype.kind == "f" else 0,
    }
    # Weights count rows, unless they are so small that they can only be relative.
    weights /= min(1.0, weights.sum() / np.count_nonzero(weights))

    clock = Clock.fit(rows.stamps)
    unsnapped = manifold.unsnapped(manifold.columns(y)).copy()
    training = Training(manifold, activity, labels, weights, rows.steps(clock), unsnapped)
    if gaps_are_pauses(training):
        clock = replace(clock, longest_pause=LONGEST_PAUSE)
        training = replace(training, steps=rows.steps(clock))
    if (parameters.prior is None or not parameters.prior.temporal) and is_sorted(training):
        in_trials = (training.steps != 1)[training.labelled].sum() >= TRIALS_PER_PART * PARTS
        steps = training.steps if in_trials else np.full(len(X), np.inf)
        training = replace(training, steps=steps, sorted=True)
    return Cleaned(training, screen, clock, flat, set_aside)


def screen_unlabelled(X: np.ndarray, likelihood: str) -> tuple[np.ndarray, bool]:
    """The activity of the units that vary, with extreme rows as NaN, and whether it is counts."""
    if len(X) < FEWEST_ROWS:
        raise ValueError(f"Too few rows: {len(X)} sample(s). Give at least {FEWEST_ROWS}.")
    screen = _read_as(X, np.arange(len(X)), likelihood)
    activity = screen.read(X)
    activity[screen.extreme(activity)] = np.nan
    kept = _varies(activity)
    counts = are_counts(activity) if likelihood == "auto" else LIKELIHOODS[likelihood].counts
    return activity[:, kept] if kept.any() else activity[:, :1], counts


def _varies(values: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)


def _read_as(X: np.ndarray, labelled: np.ndarray, likelihood: str) -> Screen:
    """For all units, as the counts behind them if there may be any."""
    counts = likelihood == "auto" or LIKELIHOODS[likelihood].counts
    if counts and likelihood != "auto" and (X < 0).any():
        raise ValueError(negative_counts(likelihood))
    return Screen.fit(X, labelled, find_lattice(X, likelihood == "auto") if counts else None)


def _screened(
    screen: Screen, X: np.ndarray, manifold: Manifold, labels: np.ndarray, labelled: np.ndarray
) -> tuple[Screen, np.ndarray, np.ndarray]:
    """The screen of the units that vary, their activity with artefacts as NaN, and those rows."""
    activity = screen.read(X)
    artefacts = screen.extreme(activity)
    if artefacts.any():
        places = manifold.embed(labels) / manifold.size(labels[labelled])
        responses, bursts = judge(activity, places, labelled, artefacts)
        screen = screen.admitting(activity[responses]) if len(responses) else screen
        artefacts = screen.extreme(activity)
        artefacts[bursts] = False
        activity[artefacts] = np.nan

    # Only units that did not vary in a sample need a look at every row.
    kept = _varies(activity[labelled[spread(len(labelled), 200)]])
    if kept.all():
        return screen, activity, artefacts
    kept[~kept] = _varies(activity[:, ~kept][labelled])
    units = np.flatnonzero(kept) if kept.any() else np.arange(1)
    return screen.keeping(units), activity if kept.all() else activity[:, units], artefacts


def _check_enough(weights: np.ndarray) -> None:
    if (n := np.count_nonzero(weights)) < FEWEST_ROWS:
        raise ValueError(
            f"Too few labelled rows: {n} sample(s) have a finite label, some activity that is not "
            f"NaN, and a weight above zero. Give at least {FEWEST_ROWS}; tuning curves want a "
            "hundred or more."
        )
