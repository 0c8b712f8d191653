"""Holding new activity against what training was like, before any of it is decoded.

Every judgement is made from a row and those before it, so a stream makes the same ones. Where a
row may see later rows, a judgement then also reaches back to where its cause began.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skmanifold.emissions.base import Bins
from skmanifold.inputs.screen import Screen
from skmanifold.monitor.gain import GainLimits, GainWatch
from skmanifold.monitor.misfit import Misfit
from skmanifold.monitor.order import Order
from skmanifold.monitor.scale import Scale
from skmanifold.monitor.silence import SilenceLimits, SilenceWatch
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks, dense, rows_left


@saved_as("norms")
class Norms(NamedTuple):
    """What training was like. A part that is None is not watched for."""

    screen: Screen
    scale: Scale | None = None
    gain: GainLimits | None = None
    silence: SilenceLimits | None = None
    order: Order | None = None
    misfit: Misfit | None = None


@saved_as("monitor")
@dataclass
class Monitor:
    """Takes rows in order, any number at a time."""

    norms: Norms
    exposure: float
    gain: GainWatch | None
    silence: SilenceWatch | None

    @classmethod
    def start(cls, norms: Norms, exposure: float) -> Monitor:
        gain = norms.gain.watch(exposure) if norms.gain else None
        return cls(norms, exposure, gain, norms.silence.watch(exposure) if norms.silence else None)

    def restarted(self) -> Monitor:
        """With nothing seen yet."""
        return self.start(self.norms, self.exposure)

    def judge_rows(
        self, activity: np.ndarray, extreme: np.ndarray, afresh: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each: whether it is an artefact, and over how many rows up to it the gain surged."""
        if self.gain is None:
            return extreme, np.zeros(len(extreme), dtype=int)
        return self.gain.inspect(activity, extreme, afresh)

    def bins(self, activity: np.ndarray, artefacts: np.ndarray, surging: np.ndarray) -> Bins:
        """Takes those rows out of `activity`, in place."""
        surges = None
        if self.gain and np.count_nonzero(surging):
            surges = self.gain.capped(np.where((surging & ~artefacts)[:, None], activity, 0))
        activity[artefacts | surging] = np.nan
        return Bins(activity, surges=surges)

    def step(self, x: np.ndarray, step: float) -> tuple[Bins, dict[str, int]]:
        """One row of the user's X, and what was set aside of it."""
        activity = self.norms.screen.read(x, np.float64, self.exposure)
        extreme = self.norms.screen.extreme(activity, self.exposure)
        afresh = np.array([step == np.inf])
        stopped = self.silence.stopped if self.silence and step < np.inf else ()
        if self.silence:
            self.silence.inspect(activity + np.nan if extreme[0] else activity.copy(), afresh)
        if len(stopped):
            activity[0, stopped] = np.where(activity[0, stopped] == 0, np.nan, activity[0, stopped])
        artefacts, surges = self.judge_rows(activity, extreme, afresh)
        counts = {"artefact_bins": int(artefacts[0]), "silent_units": len(stopped)}
        return self.bins(activity, artefacts, surges > 0), counts


@saved_as("screened")
@dataclass
class Screened:
    """The user's X with what was found in it, read a range at a time and never copied whole.

    Each row of `silences` is a unit, and the range of rows in which its zeros count as missing.
    """

    X: Any
    monitor: Monitor
    double: bool
    artefacts: np.ndarray
    surging: np.ndarray
    silences: np.ndarray

    @classmethod
    def inspect(
        cls, X: Any, steps: np.ndarray, monitor: Monitor, double: bool, causal: bool
    ) -> Screened:
        nothing = np.zeros(len(steps), dtype=bool)
        found = cls(X, monitor.restarted(), double, nothing, nothing, np.empty((0, 3), dtype=int))
        stops = found._go_through(steps, monitor, causal)
        if monitor.silence and len(stops):  # what those units lack is then no fall in the gain
            found.silences = _ranges(stops, monitor.silence.window, steps, causal)
            found._go_through(steps, replace(monitor.restarted(), silence=None), causal)
        return found

    def _go_through(self, steps: np.ndarray, monitor: Monitor, causal: bool) -> np.ndarray:
        """Judges every row, and returns what the watch for silence found."""
        parts, stops, afresh = [], [self.silences[:0]], np.isinf(steps)
        for rows in blocks(len(steps), 1, 64 * (1 + 2**12 // self.X.shape[1])):
            activity = self._read(rows)
            extreme = monitor.norms.screen.extreme(activity, monitor.exposure)
            parts.append(monitor.judge_rows(activity, extreme, afresh[rows]))
            if monitor.silence:
                activity[extreme] = np.nan
                stops.append(monitor.silence.inspect(activity, afresh[rows]))
        self.artefacts, widths = map(np.concatenate, zip(*parts, strict=True))
        self.surging = widths > 0
        if not causal and widths.any():  # each surge covers the rows that it was measured over
            every = np.arange(len(steps))
            self.surging = np.minimum.accumulate((every + 1 - widths)[::-1])[::-1] <= every
        return np.concatenate(stops)

    @property
    def set_aside(self) -> dict[str, int]:
        units = len(np.unique(self.silences[:, 0]))
        return {"artefact_bins": int(self.artefacts.sum()), "silent_units": units}

    def _read(self, rows: slice) -> np.ndarray:
        screen = self.monitor.norms.screen
        dtype = np.float32 if screen.counts and not self.double else np.float64
        activity = screen.read(dense(self.X[rows]), dtype, self.monitor.exposure)
        for unit, start, stop in self.silences - [0, rows.start, rows.start]:
            values = activity[max(start, 0) : max(stop, 0), unit]
            values[values == 0] = np.nan
        return activity

    def take(self, rows: slice) -> Bins:
        return self.monitor.bins(self._read(rows), self.artefacts[rows], self.surging[rows])


def _ranges(stops: np.ndarray, window: int, steps: np.ndarray, causal: bool) -> np.ndarray:
    """One row for each silence. It lasts until the window after the last that found it."""
    stops = stops[np.lexsort(stops.T[::-1])]
    first = np.flatnonzero(np.diff(stops[:, :2], axis=0, prepend=-1).any(axis=1))
    last = stops[np.append(first[1:], len(stops)) - 1, 2]
    ends = last + np.minimum(window, rows_left(np.isinf(steps))[last - 1])
    return np.column_stack([stops[first, 0], stops[first, 2 if causal else 1], ends])
