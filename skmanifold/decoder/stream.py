"""Decoding one bin at a time."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.decoder.checks import check_counts
from skmanifold.decoder.methods.base import Follower
from skmanifold.decoder.modes import check_pace, find_exposure
from skmanifold.emissions.emission import Emission
from skmanifold.inputs.activity import read_bin
from skmanifold.inputs.labels import REASONS, warn_set_aside
from skmanifold.inputs.timeline import Clock, check_times
from skmanifold.monitor import Monitor
from skmanifold.persistence import Versioned
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.posterior import Posterior
from skmanifold.rows import run_lengths

# The units of the stamps and of the activity are checked once, on this many bins.
CHECKED_STAMPS, CHECKED_BINS = 10, 50
# A stream adapts after this many bins unless it is told. A new model then catches up on this many.
ADAPT_EVERY, CATCH_UP = 1000, 300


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


@saved_as("learner")
class Learner(NamedTuple):
    """A stream's own decoder, and the bins that it has yet to see, with their stamps and steps."""

    decoder: Any
    prior: Any
    every: int
    bins: list[np.ndarray]
    stamps: list[Any]
    steps: list[float]

    def learn(self) -> bool:
        """Pass on the bins so far. Returns whether the model changed."""
        starts, before = 1 + np.flatnonzero(np.isinf(self.steps[1:])), self.decoder._fitted
        X: Any = np.vstack(self.bins)
        times: Any = None
        if all(stamp is not None for stamp in self.stamps):
            times = check_times(self.stamps)
        if len(starts):
            X, times = np.split(X, starts), None if times is None else np.split(times, starts)
        with warnings.catch_warnings():  # `step` has held each bin to the units' names
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return self.decoder.partial_fit(X, times=times)._fitted is not before


class Stream(Versioned):
    """A decoder for closed-loop experiments, made by `ManifoldGPDecoder.stream`.

    In constant memory it gives what `predict_posterior` gives with the decoder's `lag`, or with
    ``causal=True`` if it has none.
    """

    def __init__(
        self,
        setup: Setup,
        monitor: Monitor,
        followers: tuple[Follower, Follower],
        learner: Learner | None = None,
    ) -> None:
        # In bins of another length, steps and so regions differ without stamps and with them.
        self._setup, self._monitor, self._followers = setup, monitor, followers
        history = setup.emission.history
        self._memory = history.rest() if history else None
        self._first_bins: list[np.ndarray] = []
        self._warned: list[str] = []
        self._learner = learner
        self.reset()

    @property
    def decoder(self) -> Any:
        """With ``adapt``, the `ManifoldGPDecoder` as the stream has adapted it so far."""
        if self._learner is None:
            raise AttributeError("Only a stream that was made with adapt has a decoder of its own.")
        return self._learner.decoder._copy()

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
        if self._learner:
            self._adapt(self._learner, row, time, step)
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

    def _adapt(self, learner: Learner, row: np.ndarray, time: Any, step: float) -> None:
        learner.bins.append(row.copy())
        learner.stamps.append(time)
        learner.steps.append(step)
        if len(learner.bins) < max(learner.every, self._setup.lag + 1):
            return
        self._learner = learner._replace(bins=[], stamps=[], steps=[])
        if not learner.learn():
            return
        fresh = learner.decoder.stream(learner.prior)
        fresh._warned, n_bins = (
            [*REASONS],
            min(CATCH_UP, run_lengths(np.isinf(learner.steps))[-1] + 1),
        )
        for x, stamp in zip(learner.bins[-n_bins:], learner.stamps[-n_bins:], strict=True):
            fresh.step(x, stamp)
        for name in ("_setup", "_monitor", "_followers", "_memory"):
            setattr(self, name, getattr(fresh, name))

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
