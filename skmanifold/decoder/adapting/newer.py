"""Newer rows, with their units matched to those that a decoder knows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skmanifold.inputs.screen import Screen

# Of more rows or values than this, the latest are enough to adapt to.
MOST_ROWS, MOST_VALUES = 12_000, 2**23
# A unit that was not in use is taken on once it has left its commonest value in this many rows.
FEWEST_EVENTS = 10


def latest(labelled: np.ndarray, n_units: int) -> np.ndarray:
    """The rows to adapt to. Of too many, the labelled ones come first, up to half."""
    most = min(MOST_ROWS, MOST_VALUES // n_units)
    first = labelled & (labelled[::-1].cumsum()[::-1] <= most // 2)
    return np.sort(first.argsort(kind="stable")[-most:])


def match_names(known: list[str] | None, names: list[str] | None, n_known: int) -> np.ndarray:
    """For each new column, the old one that it is, or -1."""
    if known is None or names is None or names == known:
        return np.arange(n_known)
    if len(set(names)) < len(names) or len(set(known)) < len(known):
        raise ValueError("Units can come and go only if no two of them have the same name.")
    index = {name: i for i, name in enumerate(known)}
    columns = np.array([index.get(name, -1) for name in names])
    if (columns < 0).all():
        raise ValueError(
            "None of X's feature names was seen in fit, so nothing ties these units to the old "
            "ones. Give the units that last the same names, or call fit."
        )
    return columns


class Newer(NamedTuple):
    """The `activity` of the units that `screen` reads, of which `source` has the old places.

    A source of -1 is a new unit.
    """

    screen: Screen
    activity: np.ndarray
    steps: np.ndarray
    source: np.ndarray

    @classmethod
    def read(cls, old: Screen, columns: np.ndarray, X: np.ndarray, steps: np.ndarray) -> Newer:
        """`columns` is from `match_names`."""
        places = np.full(len(old.constants) + 1, -1)
        places[old.units] = np.arange(len(old.units))
        source = places[columns]
        lowest = np.fmin.reduce(X, axis=0)
        zero = np.where(source < 0, np.nan_to_num(lowest) * old.shifts, old.zero[source])
        quantum = np.where(source < 0, np.median(old.quantum), old.quantum[source])
        screen = replace(Screen.fit(X, np.arange(len(X)), (zero, quantum)), counts=old.counts)
        # A silent cell keeps its curve, as it may be back. A flat sensor has no noise to go by.
        events = (lowest < X).sum(axis=0)
        used = np.where(source < 0, events >= FEWEST_EVENTS, old.counts | (events > 0))
        used |= (source >= 0) & ~used[source >= 0].any()
        screen, source = screen.keeping(np.flatnonzero(used)), source[used]
        # A few rows may not reach as far as training did.
        low = np.fmin(screen.low, np.where(source < 0, np.nan, old.low[source]))
        high = np.fmax(screen.high, np.where(source < 0, np.nan, old.high[source]))
        screen = replace(screen, low=low, high=high)
        activity = screen.read(X)
        activity[screen.extreme(activity)] = np.nan
        return cls(screen, activity, steps, source)

    @property
    def silent(self) -> np.ndarray:
        """The units that never vary."""
        return ~(np.fmax.reduce(self.activity, axis=0) > np.fmin.reduce(self.activity, axis=0))

    def columns(self, n_old: int, trusted: np.ndarray | bool = True) -> np.ndarray:
        """For each old unit, its column of `activity`, or -1 if it has none that is trusted."""
        columns, kept = np.full(n_old, -1), np.flatnonzero((self.source >= 0) & trusted)
        columns[self.source[kept]] = kept
        return columns
