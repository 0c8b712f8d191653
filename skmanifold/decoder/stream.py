"""Decoding one bin at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.decoder.engine import Engine
from skmanifold.decoder.evidence import Bins
from skmanifold.decoder.node_posterior import NodePosterior
from skmanifold.decoder.posterior import Posterior
from skmanifold.decoder.screen import Screen
from skmanifold.inference.grid import Segment, likelihood
from skmanifold.inference.kalman import Filter
from skmanifold.timeline import Clock, check_times


class Stream:
    """A decoder for closed-loop experiments, made by `ManifoldGPDecoder.stream`.

    It gives what ``predict_posterior(X, causal=True)`` gives, in constant memory.
    """

    def __init__(
        self,
        engine: Engine,
        screen: Screen,
        unit: float | None,
        check: Callable[[ArrayLike], np.ndarray],
    ) -> None:
        self._engine, self._screen, self._unit, self._check = engine, screen, unit, check
        self._kalman = Filter(engine.walk) if engine.model.inference == "gaussian" else None
        correlated = engine.model.emission.correlated
        self._scores = correlated[0] if correlated else None
        self._memory = self._scores.rest() if self._scores else np.empty(0)
        self._filtered = engine.moves.initial[:, None]
        self.reset()

    def reset(self) -> None:
        """Forget the bins so far, as at the start of a trial."""
        self._clock = Clock(self._unit)
        self._timed: bool | None = None

    def _advance(self, time: Any) -> float:
        first, timed = self._timed is None, time is not None
        if not first and timed != self._timed:
            raise ValueError("Give time with every bin or with none, or call reset() in between.")
        step = self._clock.advance(check_times([time], name="time"))[0] if timed else 1.0
        self._timed = timed
        return math.inf if first else float(step)

    def step(self, x: ArrayLike, time: Any = None) -> Posterior:
        """Take in one bin.

        Parameters
        ----------
        x : array-like of shape (n_neurons,)
            The bin's activity.
        time : float, datetime64 or timedelta64, optional
            Its stamp, as in `times`. Without one it is one step after the last bin.

        Returns
        -------
        Posterior
            Of one row, given this bin and those before it.
        """
        engine = self._engine
        activity = self._screen(self._check(x), np.float64, engine.exposure)
        step = self._advance(time)
        scores = self._scores(activity, np.array([step]), self._memory) if self._scores else None
        bins = Bins(activity, scores)

        values, peak = likelihood(engine.at_nodes.weights, engine.at_nodes.features(bins))
        total = values.mul_(engine.moves(step)(self._filtered)).sum()
        self._filtered = filtered = values.div_(total)
        log_base = partial(engine.log_base, bins.take, 1)
        if self._kalman is None:
            segment = Segment(slice(0, 1), filtered, math.log(total) + math.log(2) * float(peak))
            return NodePosterior(engine.readout, 1, engine.flat, lambda: iter([segment]), log_base)
        read = engine.at_points.reader(bins.take, slice(0, 1))
        point, covariance, bounds = self._kalman(np.array([step]), read, *engine.guess(filtered))
        return engine.gaussian(point, covariance, lambda: float(bounds[0]) + log_base())
