"""Steps, gaps and stretches from `times`.

A *step* is the time from the row before, in units of the usual bin. An infinite step starts a new
stretch: the first row, and any row whose stamp is earlier than the one before it.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.rows import check_length

# Steps in this range are one bin on a clock that jitters.
JITTER = (0.6, 1.5)
# Regular rows this many times longer or shorter than in training are seconds for milliseconds.
OTHER_UNIT = 700


def check_times(times: ArrayLike, n_rows: int | None = None, name: str = "times") -> np.ndarray:
    """Stamps as floats. Dates and durations become seconds."""
    stamps = np.asarray(times)
    if stamps.ndim == 2 and stamps.shape[1] == 1:
        stamps = stamps[:, 0]
    if stamps.ndim != 1:
        raise ValueError(f"{name} must hold one stamp for each row; got shape {stamps.shape}.")
    if n_rows is not None:
        check_length(name, len(stamps), n_rows)
    if stamps.dtype == object and len(stamps):  # dates with a time zone, or Python's own
        if isinstance(stamps[0], datetime):
            stamps = np.array([stamp.timestamp() for stamp in stamps])
        elif isinstance(stamps[0], timedelta):
            stamps = stamps.astype("timedelta64[us]")
    if stamps.dtype.kind == "M":
        stamps = stamps - np.datetime64(0, "s")
    if stamps.dtype.kind == "m":
        stamps = stamps / np.timedelta64(1, "s")
    if stamps.dtype.kind in "SU" or not np.isfinite(stamps := stamps.astype(float)).all():
        raise ValueError(f"{name} must be finite numbers, datetime64 or timedelta64 in every row.")
    return stamps


def usual_step(stamps: np.ndarray) -> float | None:
    """The median time from one row to the next, or None if the clock never advances."""
    elapsed = np.diff(stamps)
    ticks = np.flatnonzero(elapsed)
    rows = np.diff(ticks, prepend=-1)[elapsed[ticks] > 0]
    elapsed = elapsed[elapsed > 0]
    if not len(elapsed):
        return None
    median = np.median(elapsed / rows)
    if rows.mean() < 1.1:
        return float(median)
    # A clock slower than the bins shares each tick among a varying number of rows.
    regular = elapsed / rows < 2 * median
    return float(elapsed[regular].sum() / rows[regular].sum())


class Clock:
    """Turns stamps into steps, in as many calls as they arrive in. It never looks ahead.

    Without a `unit`, the first advance of the clock is the unit.
    """

    def __init__(self, unit: float | None) -> None:
        self.unit = unit
        self._last = np.inf
        self._repeats = 0

    def advance(self, stamps: np.ndarray) -> np.ndarray:
        """The step that leads to each stamp."""
        elapsed = stamps - np.concatenate([[self._last], stamps[:-1]])
        self._last = stamps[-1]
        if self.unit is None and (elapsed > 0).any():
            self.unit = float(elapsed[elapsed > 0][0])
        steps = elapsed / (self.unit or 1.0)
        result = np.ones(len(steps))
        odd = (steps < JITTER[0]) | (steps >= JITTER[1])
        if not odd.any():
            self._repeats = 0
            return result
        # A repeated stamp is still the next bin, and that bin is taken off the step after it.
        rows = np.arange(len(steps))
        repeats = rows - np.maximum.accumulate(np.where(steps != 0, rows, -1 - self._repeats))
        owed = np.concatenate([[self._repeats], repeats[:-1]])
        self._repeats = int(repeats[-1])
        steps = np.where(owed > 0, np.maximum(1, np.floor(steps - owed + 0.25)), steps)
        later = odd & (elapsed > 0)
        result[later] = _round(steps[later])
        result[elapsed < 0] = np.inf
        return result


def _round(steps: np.ndarray) -> np.ndarray:
    """Few distinct values, since each needs a transition of its own."""
    geometric = 2 ** (np.round(2 * np.log2(steps)).clip(-20, 40) / 2)
    return np.where((steps >= JITTER[0]) & (steps < 4.5), np.round(steps), geometric)


def read_steps(
    times: ArrayLike | None, n_rows: int, unit: float | None = None
) -> tuple[np.ndarray, float | None]:
    """The step that leads to each row, and the unit: the median step unless one is given."""
    if times is None:
        return np.concatenate([[np.inf], np.ones(n_rows - 1)]), unit
    stamps = check_times(times, n_rows)
    steps = Clock(unit := unit or usual_step(stamps)).advance(stamps)
    middle = steps[len(steps) // 2]
    if (
        len(steps) > 20
        and OTHER_UNIT < max(middle, 1 / middle) < np.inf
        and (steps == middle).mean() > 0.9
    ):
        raise ValueError(
            f"times advance by {usual_step(stamps):.3g} a row, and in fit by {unit:.3g}. Give "
            "both in the same unit."
        )
    return steps, unit


def stretches(breaks: np.ndarray) -> Iterator[slice]:
    """The runs of rows that start at row 0 and wherever `breaks` is true."""
    edges = [0, *(np.flatnonzero(breaks[1:]) + 1).tolist(), len(breaks)]
    return (slice(start, stop) for start, stop in pairwise(edges))


def run_lengths(breaks: np.ndarray) -> np.ndarray:
    """How many rows of its own run come before each row."""
    rows = np.arange(len(breaks))
    return rows - np.maximum.accumulate(np.where(breaks, rows, 0))
