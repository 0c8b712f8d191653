"""Reading the values of a function."""

from __future__ import annotations

from typing import Any

import numpy as np

from skmanifold.manifolds import Euclidean
from skmanifold.manifolds.glitches import isolated
from skmanifold.rows import check_length

# A function may rise far more steeply than an animal moves, so a glitch must be further out.
GLITCH_GAP = 30


def read_targets(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """y as (rows, outputs), which rows are usable, and how many are not for each reason."""
    targets = Euclidean().read(y)
    check_length("y", len(targets), n_rows)
    usable = ~np.isnan(targets[:, 0])
    if not usable.any():
        raise ValueError("Too few labelled rows: y is NaN or infinite in every row.")
    glitches = isolated(targets[usable], GLITCH_GAP)
    counts = {"missing_labels": int((~usable).sum()), "glitched_labels": int(glitches.sum())}
    usable[usable] = ~glitches
    return targets, usable, counts
