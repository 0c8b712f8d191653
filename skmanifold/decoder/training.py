"""The training rows, cleaned, and the contiguous blocks of them that are held out."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skmanifold.manifolds import Manifold

# A fold holds out one part in this many.
PARTS = 5
# With fewer labelled rows than this, held-out blocks say too little to act on.
FEWEST_TO_VALIDATE = 30
# Held-out rows come from at least this many places in the recording.
FEWEST_BLOCKS = 8


class Fold(NamedTuple):
    """The weights to fit with, and the rows to decode with the steps that lead to them."""

    name: int
    weights: np.ndarray
    rows: np.ndarray
    steps: np.ndarray


@dataclass(frozen=True)
class Training:
    """A row without a usable label has weight zero, and a stand-in for the label."""

    manifold: Manifold
    activity: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    steps: np.ndarray

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.weights)

    @cached_property
    def whole(self) -> Fold:
        """The fold that holds nothing out."""
        return Fold(-1, self.weights, np.empty(0, dtype=int), np.empty(0))

    def steps_of(self, rows: np.ndarray) -> np.ndarray:
        """The steps of these rows as a sequence of their own, which restarts where it skips."""
        return np.where(np.diff(rows, prepend=-2) == 1, self.steps[rows], np.inf)

    def folds(self, n_rows: int) -> list[Fold]:
        """As few folds as it takes to hold out about `n_rows` rows, or every row if fewer."""
        labelled = self.labelled
        if len(labelled) < FEWEST_TO_VALIDATE:
            return []
        n_folds = min(PARTS, math.ceil(0.8 * n_rows * PARTS / len(labelled)))
        per_fold = 1 if n_folds == PARTS else math.ceil(FEWEST_BLOCKS / n_folds)
        blocks = np.array_split(labelled, PARTS * per_fold)
        longest = math.ceil(n_rows / (n_folds * per_fold))
        folds = []
        for i in range(n_folds):
            held = blocks[(2 * i + 1) * PARTS // (2 * n_folds) :: PARTS]
            weights = self.weights.copy()
            weights[np.concatenate(held)] = 0
            middles = [block[max(0, (len(block) - longest) // 2) :][:longest] for block in held]
            # Unlabelled rows within a block are decoded too, unless they would swamp it.
            runs = [np.arange(m[0], m[-1] + 1) if np.ptp(m) < 4 * len(m) else m for m in middles]
            rows = np.concatenate(runs)
            folds.append(Fold(i, weights, rows, self.steps_of(rows)))
        return folds
