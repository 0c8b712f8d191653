"""From what the user gives `fit` to the rows that are trained on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from skmanifold.decoder.screen import Screen
from skmanifold.decoder.training import Training
from skmanifold.manifolds import Manifold
from skmanifold.rows import check_length, check_weights
from skmanifold.timeline import read_steps

FEWEST_ROWS = 5


class Cleaned(NamedTuple):
    """The rows, the screen for later ones, the usual step, and how much was set aside."""

    training: Training
    screen: Screen
    time_step: float | None
    set_aside: dict[str, int]


def clean(manifold: Manifold, X: np.ndarray, y: Any, times: Any, sample_weight: Any) -> Cleaned:
    """None of the arguments is changed."""
    labels, set_aside = manifold.read_training(y)
    check_length("y", len(labels), len(X))
    weights = check_weights(sample_weight, len(X))
    steps, time_step = read_steps(times, len(X))
    weights[np.isnan(labels[:, 0])] = 0
    _check_enough(weights)

    screen = Screen.fit(X, weights > 0)
    activity = screen(X, np.float64)
    missing = np.isnan(activity)
    empty = missing.all(axis=1) if missing.any() else np.zeros(len(X), dtype=bool)
    weights[empty] = 0
    _check_enough(weights)
    set_aside |= {
        "artefact_bins": int((~np.isnan(X[empty]).all(axis=1)).sum()),
        "constant_units": X.shape[1] - activity.shape[1],
        "missing_values": int(np.isnan(X).sum()) if X.dtype.kind == "f" else 0,
    }
    # Weights count rows, unless they are so small that they can only be relative.
    weights /= min(1.0, weights.sum() / np.count_nonzero(weights))
    labels[weights == 0] = labels[weights.argmax()]
    return Cleaned(
        Training(manifold, activity, labels, weights, steps), screen, time_step, set_aside
    )


def _check_enough(weights: np.ndarray) -> None:
    if (n := np.count_nonzero(weights)) < FEWEST_ROWS:
        raise ValueError(
            f"Too few labelled rows: {n} sample(s) have a finite label, some activity that is not "
            f"NaN, and a weight above zero. Give at least {FEWEST_ROWS}; tuning curves want a "
            "hundred or more."
        )
