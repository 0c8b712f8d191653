"""The bounded state that `partial_fit` keeps from one call to the next."""

from typing import NamedTuple

import numpy as np

from skmanifold.decoder.adapting.frame import Frame
from skmanifold.decoder.fitted import Fitted
from skmanifold.inputs.activity import Rows, snapshot
from skmanifold.inputs.screen import Screen
from skmanifold.inputs.trials import Trials
from skmanifold.monitor import Norms
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import picked, rows_left, run_lengths, steps_of

# The most labelled rows, and values, that are kept to refit on.
LABELLED_ROWS, LABELLED_VALUES = 20_000, 2**23
# Unlabelled rows link the labels on either side if they are fewer than this.
LONGEST_LAPSE = 20


@saved_as("kept_rows")
class Kept(NamedTuple):
    """Rows of the user's X, the steps that lead to them, and labels that may be NaN."""

    X: np.ndarray
    steps: np.ndarray
    labels: np.ndarray

    @classmethod
    def of_reserve(cls, fitted: Fitted, screen: Screen) -> Kept | None:
        """Its rows, unless it has none or the population has changed since."""
        if fitted.renewal or not fitted.reserve:
            return None
        parts = zip(*(held.rows for held in fitted.reserve), strict=True)
        activity, steps, labels, known = map(np.concatenate, parts)
        X = np.tile(screen.constants, (len(steps), 1))
        X[:, screen.units] = activity * screen.quantum + screen.zero
        return cls(X, steps, np.where(known[:, None], labels, np.nan))

    @staticmethod
    def most(n_units: int) -> int:
        """How many labelled rows are kept."""
        return min(LABELLED_ROWS, LABELLED_VALUES // n_units)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.labels[:, 0])

    def take(self, rows: np.ndarray) -> Kept:
        return Kept(snapshot(self.X[rows]), steps_of(rows, self.steps), self.labels[rows])

    def after(self, earlier: Kept | None) -> Kept:
        return Kept._make(map(np.concatenate, zip(earlier, self, strict=True))) if earlier else self

    def labelled(self) -> Kept | None:
        """The latest rows that have labels, with any short run between two of them."""
        most = self.most(self.X.shape[1])
        near = run_lengths(self.known) + rows_left(self.known) < LONGEST_LAPSE
        rows = np.flatnonzero(self.known | near)[-most:]
        return self.take(rows) if self.known[rows].any() else None

    def in_frame(self, frame: Frame, n_new: int) -> Kept:
        """With its labels moved to this frame, but for the last `n_new`, which are in it."""
        labels, old = self.labels.copy(), np.flatnonzero(self.known)[:-n_new]
        if len(old):
            labels[old] = frame.moved(labels[old])
        return self._replace(labels=labels)

    def with_columns(self, columns: np.ndarray) -> Kept:
        return self._replace(X=picked(self.X.astype(float), columns))

    def as_rows(self, unit: float | None) -> Rows:
        """As `fit` reads them, with stamps if its clock had this unit."""
        afresh = np.isinf(self.steps) if unit else self.steps != 1
        lengths = np.diff(np.flatnonzero(np.r_[True, afresh[1:], True]))
        stamps = unit * np.where(afresh, 1, self.steps).cumsum() if unit else None
        return Rows(self.X, stamps, Trials(lengths))


@saved_as("memory")
class Memory(NamedTuple):
    """`labelled` rows, of which `unfitted` are new to the model, and the stamp of the `last` row.

    `waiting` are the latest rows, while they are too few to settle on. Of them `judged` have been
    looked at, and if that led to a change, `anchor` is the model from before it.
    """

    labelled: Kept | None = None
    unfitted: int = 0
    last: float = np.inf
    waiting: Kept | None = None
    judged: int = 0
    anchor: tuple[Fitted, Norms] | None = None

    def settled(self) -> Memory:
        return Memory(self.labelled, self.unfitted, self.last)
