"""Steps, gaps and stretches from `times`.

A *step* is the time from the row before, in units of the usual bin. An infinite step starts a new
stretch: the first row, and any row whose stamp is earlier than the one before it.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.inputs.containers import is_pynapple
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import check_length, unmasked

# Regular rows this many times longer or shorter than in training are seconds for milliseconds.
OTHER_UNIT = 700
# Rows are regular if this share of their steps is within this factor of the median.
REGULAR_SHARE, REGULAR_FACTOR = 0.8, 1.5


def check_times(times: ArrayLike, n_rows: int | None = None, name: str = "times") -> np.ndarray:
    """Stamps as floats. Dates and durations become seconds."""
    given: Any = times
    stamps = np.asarray(unmasked(given.t if is_pynapple(given) else given))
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


def regular_step(stamps: np.ndarray) -> float | None:
    """The usual step, if nearly all rows that follow another do so by about that much."""
    usual, elapsed = usual_step(stamps), np.diff(stamps)
    if usual is None:
        return None
    # A clock slower than the bins repeats itself, and is regular only on average.
    if (elapsed == 0).mean() > 1 - REGULAR_SHARE:
        return usual
    near = np.abs(np.log(elapsed[elapsed > 0] / usual)) < np.log(REGULAR_FACTOR)
    return usual if near.mean() >= REGULAR_SHARE else None


@saved_as("clock")
@dataclass
class Clock:
    """Turns stamps into steps, in as many calls as they arrive in. It never looks ahead.

    Without a `unit`, the first advance of the clock is the unit.
    """

    unit: float | None
    #: Steps in this range are one bin on a clock that jitters.
    jitter: tuple[float, float] = (0.6, 1.5)
    #: A gap of up to this many bins is a pause, in which the label waits for the next row.
    longest_pause: float = 0.0
    last: float = np.inf
    repeats: int = 0

    @classmethod
    def fit(cls, stamps: np.ndarray | None) -> Clock:
        """One whose unit is the usual step of these stamps."""
        return cls(None if stamps is None else usual_step(stamps))

    def read(self, stamps: np.ndarray | None, n_rows: int) -> np.ndarray:
        """The steps of a whole recording, which leave this clock as it is."""
        if stamps is None:
            return np.concatenate([[np.inf], np.ones(n_rows - 1)])
        pace = self.pace(stamps) if n_rows > 20 else None
        if pace and max(pace, 1 / pace) > OTHER_UNIT:
            raise ValueError(f"{self.describe(pace)} Give both in the same unit.")
        return replace(self, unit=self.unit or usual_step(stamps)).advance(stamps)

    def pace(self, stamps: np.ndarray | None) -> float | None:
        """How many units apart these rows are, if they are regular."""
        step = None if stamps is None or self.unit is None else regular_step(stamps)
        return step / self.unit if step and self.unit else None

    def describe(self, pace: float) -> str:
        unit = self.unit or 1.0
        return f"times advance by {pace * unit:.3g} a row, and in fit by {unit:.3g}."

    def advance(self, stamps: np.ndarray) -> np.ndarray:
        """The step that leads to each stamp."""
        elapsed = stamps - np.concatenate([[self.last], stamps[:-1]])
        self.last = float(stamps[-1])
        if self.unit is None and (elapsed > 0).any():
            self.unit = float(elapsed[elapsed > 0][0])
        steps = elapsed / (self.unit or 1.0)
        result = np.ones(len(steps))
        odd = (steps < self.jitter[0]) | (steps >= self.jitter[1])
        if not odd.any():
            self.repeats = 0
            return result
        # A repeated stamp is still the next bin, and that bin is taken off the step after it.
        rows = np.arange(len(steps))
        repeats = rows - np.maximum.accumulate(np.where(steps != 0, rows, -1 - self.repeats))
        owed = np.concatenate([[self.repeats], repeats[:-1]])
        self.repeats = int(repeats[-1])
        steps = np.where(owed > 0, np.maximum(1, np.floor(steps - owed + 0.25)), steps)
        later = odd & (elapsed > 0)
        result[later] = self.rounded(steps[later])
        result[(result > 1) & (result <= self.longest_pause)] = 1
        result[elapsed < 0] = np.inf
        return result

    def rounded(self, steps: np.ndarray) -> np.ndarray:
        """Few distinct values, since each needs a transition of its own."""
        geometric = 2 ** (np.round(2 * np.log2(steps)).clip(-20, 40) / 2)
        return np.where((steps >= self.jitter[0]) & (steps < 4.5), np.round(steps), geometric)
