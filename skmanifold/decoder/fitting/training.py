"""The training rows, cleaned, and the contiguous blocks of them that are held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skmanifold.decoder.fitting.steering import (
    FEWEST_FOLDS,
    FEWEST_TO_VALIDATE,
    MOST_FOR_ALL_FOLDS,
    MOST_FOR_SEPARATE_FOLDS,
    PARTS,
)
from skmanifold.manifolds import Manifold
from skmanifold.rows import steps_of


class Fold(NamedTuple):
    """The weights to fit with, and the rows to decode with the steps that lead to them."""

    name: int
    weights: np.ndarray
    rows: np.ndarray
    steps: np.ndarray


@dataclass(frozen=True)
class Training:
    """A row without a usable label has weight zero, and a stand-in for the label.

    If the rows are `sorted` by their labels, a contiguous part would hold labels that no other has.
    """

    manifold: Manifold
    activity: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    steps: np.ndarray
    unsnapped: np.ndarray
    sorted: bool = False

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.weights)

    @cached_property
    def whole(self) -> Fold:
        """The fold that holds nothing out."""
        return Fold(-1, self.weights, np.empty(0, dtype=int), np.empty(0))

    def parts(self) -> list[np.ndarray]:
        """The labelled rows in contiguous parts or, if they are sorted, whole trials in turn."""
        if not self.sorted:
            return np.array_split(self.labelled, PARTS)
        trial = np.unique(np.cumsum(self.steps != 1)[self.labelled], return_inverse=True)[1]
        return [self.labelled[trial % PARTS == i] for i in range(PARTS)]

    def folds(self, n_rows: int, n_runs: int) -> list[Fold]:
        """Folds that each hold out one contiguous part, of which about `n_rows` in all are decoded.

        Parts are long, since a recording drifts and new rows will be far from the training rows.
        Of a part that is too long to decode, `n_runs` runs are. A lone run is its middle.
        """
        labelled = self.labelled
        if len(labelled) < FEWEST_TO_VALIDATE:
            return []
        n_folds = PARTS if len(labelled) <= MOST_FOR_ALL_FOLDS else FEWEST_FOLDS
        parts, folds = self.parts(), []
        for i in range(n_folds):
            held = parts[(2 * i + 1) * PARTS // (2 * n_folds)]
            weights = self.weights.copy()
            weights[held] = 0
            runs = [held]
            if len(held) > n_rows / n_folds:
                length = n_rows // (n_folds * n_runs)
                start = (len(held) - length) // 2 if n_runs == 1 else 0
                runs = [run[start : start + length] for run in np.array_split(held, n_runs)]
            # Unlabelled rows within a run are decoded too, unless they would swamp it.
            runs = [np.arange(r[0], r[-1] + 1) if np.ptp(r) < 4 * len(r) else r for r in runs]
            rows = np.concatenate(runs)
            folds.append(Fold(i, weights, rows, steps_of(rows, self.steps)))
        return folds

    def joined(self, folds: list[Fold]) -> list[Fold]:
        """One fold that holds out all that these do, if enough rows are then left."""
        if len(self.labelled) <= MOST_FOR_SEPARATE_FOLDS:
            return folds
        rows = np.concatenate([fold.rows for fold in folds])
        weights = np.min([fold.weights for fold in folds], axis=0)
        return [Fold(PARTS, weights, rows, steps_of(rows, self.steps))]
