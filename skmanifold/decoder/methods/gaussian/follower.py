"""The Gaussian filter, one bin at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skmanifold.decoder.methods.base import Follower
from skmanifold.decoder.methods.gaussian.refiner import Refiner
from skmanifold.decoder.methods.nodes.follower import NodeFollower
from skmanifold.emissions.base import Bins
from skmanifold.inference.gaussian.kalman import Filter, Filtered, Rows, State
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.gaussian import GaussianMarginals, Joint


@saved_as("gaussian_follower")
@dataclass
class GaussianFollower(Follower):
    """`on_nodes` gives each bin its guess. `recent` holds the latest bin and `lag` before it."""

    refiner: Refiner
    on_nodes: NodeFollower
    lag: int
    recent: list[tuple[Bins, float, Filtered]]
    state: State | None = None

    @cached_property
    def _filter(self) -> Filter:
        return Filter(self.refiner.walk, self.refiner.rule, self.lag)

    def advance(self, bins: Bins, step: float) -> None:
        self.on_nodes.advance(bins, step)
        guess = self.refiner.guess(self.on_nodes.recent[-1].filtered.posterior)
        row = Rows(np.array([step]), self.refiner.likelihood.reader(bins, slice(0, 1)), *guess)
        self.state, found = self._filter(self.state or self._filter.empty, row)
        self.recent.append((bins, step, found))
        del self.recent[: -self.lag - 1]

    def marginals(self, back: int) -> GaussianMarginals:
        bins, steps, found = zip(*self.recent[-1 - back :], strict=True)
        filtered = Filtered(*map(np.concatenate, zip(*found, strict=True)))
        points, covariance = filtered.lagged(np.array(steps))
        joint = Joint(self.refiner.emission, bins[0], covariance[:1], float(filtered.bounds[0]))
        return self.refiner.calibrated(points[:1], joint)
