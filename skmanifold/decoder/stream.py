"""Decoding one bin at a time."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.decoder.checks import check_counts
from skmanifold.decoder.methods.base import Follower
from skmanifold.decoder.modes import check_pace, find_exposure
from skmanifold.emissions.emission import Emission
from skmanifold.inputs.activity import read_bin
from skmanifold.inputs.labels import warn_set_aside
from skmanifold.inputs.timeline import Clock, check_times
from skmanifold.monitor import Monitor
from skmanifold.persistence import Versioned
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.posterior import Posterior

# The units of the stamps and of the activity are checked once, on this many bins.
CHECKED_STAMPS, CHECKED_BINS = 10, 50


@saved_as("stream_setup")
class Setup(NamedTuple):
    """What does not change as a stream goes. `told_exposure` is whether the user gave one."""

    emission: Emission
    clock: Clock
    lag: int
    flat: bool
    n_units: int
    unit_names: list[str] | None
    likelihood: str
    told_exposure: bool


class Stream(Versioned):
    """A decoder for closed-loop experiments, made by `ManifoldGPDecoder.stream`.

    In constant memory it gives what `predict_posterior` gives with the decoder's `lag`, or with
    ``causal=True`` if it has none.
    """

    def __init__(
        self, setup: Setup, monitor: Monitor, followers: tuple[Follower, Follower]
    ) -> None:
        # In bins of another length, steps and so regions differ without stamps and with them.
        self._setup, self._monitor, self._followers = setup, monitor, followers
        history = setup.emission.history
        self._memory = history.rest() if history else None
        self._first_bins: list[np.ndarray] = []
        self._warned: list[str] = []
        self.reset()

    def reset(self) -> None:
        """Forget the bins so far, as at the start of a trial."""
        self._clock = replace(self._setup.clock)
        self._monitor = self._monitor.restarted()
        self._timed: bool | None = None
        self._first_stamps: list[float] = []
        self._unanswered = 0

    def step(self, x: ArrayLike, time: Any = None) -> Posterior | None:
        """Take in one bin.

        Parameters
        ----------
        x : array-like of shape (n_neurons,)
            The bin's activity.
        time : float, datetime64 or timedelta64, optional
            Its stamp, as in `times`. Without one it is one step after the last bin.

        Returns
        -------
        Posterior or None
            Of one row, given this bin and those before it. With ``lag=k`` it is that of the bin k
            back, and None for the first k.
        """
        setup, row = self._setup, self._read(x)
        step = self._advance(time)
        bins, set_aside = self._monitor.step(row, step)
        if fresh := {name: n for name, n in set_aside.items() if n and name not in self._warned}:
            self._warned += fresh
            warn_set_aside(fresh)
        self._follower.advance(setup.emission.read(bins, np.array([step]), 0, self._memory), step)
        if self._unanswered < setup.lag:
            self._unanswered += 1
            return None
        return Posterior(self._follower.marginals(setup.lag), setup.flat)

    def flush(self) -> list[Posterior]:
        """End a trial: give the posteriors of its last `lag` bins in order, and reset."""
        backs = reversed(range(self._unanswered))
        posteriors = [Posterior(self._follower.marginals(k), self._setup.flat) for k in backs]
        self.reset()
        return posteriors

    @property
    def _follower(self) -> Follower:
        return self._followers[bool(self._timed)]

    def _read(self, x: ArrayLike) -> np.ndarray:
        setup = self._setup
        screen, scale, *_ = self._monitor.norms
        exposure = self._monitor.exposure
        row = read_bin(x, setup.n_units, setup.unit_names)
        check_counts(row, screen, setup.likelihood)
        if scale and len(self._first_bins) < CHECKED_BINS:
            self._first_bins.append(screen.read(row, exposure=exposure))
            if len(self._first_bins) == CHECKED_BINS:
                scale.check(np.vstack(self._first_bins), exposure)
        return row

    def _advance(self, time: Any) -> float:
        first, timed = self._timed is None, time is not None
        if not first and timed != self._timed:
            raise ValueError("Give time with every bin or with none, or call reset() in between.")
        step = 1.0
        if timed:
            stamp = check_times([time], name="time")
            if len(self._first_stamps) < CHECKED_STAMPS:
                self._check_pace([*self._first_stamps, float(stamp[0])])
            step = self._clock.advance(stamp)[0]
        self._timed = timed
        return math.inf if first else float(step)

    def _check_pace(self, stamps: list[float]) -> None:
        clock = self._setup.clock
        pace = clock.pace(np.array(stamps)) if len(stamps) == CHECKED_STAMPS else None
        if self._setup.told_exposure:
            check_pace(clock, pace, self._monitor.exposure)
        else:
            find_exposure(clock, pace)
        self._first_stamps = stamps
