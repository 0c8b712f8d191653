"""One Gaussian in each row's tangent space, refined from the nodes' answer."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import chdtri

from skmanifold.backend import Backend
from skmanifold.decoder.methods.base import Inference, Model, Run
from skmanifold.decoder.methods.gaussian.follower import GaussianFollower
from skmanifold.decoder.methods.gaussian.refiner import Refiner
from skmanifold.decoder.methods.honesty import Honesty, Reshaped
from skmanifold.decoder.methods.nodes.follower import NodeFollower
from skmanifold.emissions.base import Recording
from skmanifold.inference.gaussian.refine import Refinement
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.calibration import Calibration, Trend
from skmanifold.posteriors.gaussian import GaussianMarginals, radial_score, squared_distances


@saved_as("gaussian_inference")
@dataclass(frozen=True)
class GaussianInference(Inference):
    """`smear` is how much each tuning curve varies within a cell, which the start allows for."""

    smear: np.ndarray
    rule: Refinement = field(default_factory=Refinement)
    honesty: Honesty = field(default_factory=Honesty)
    #: A trend must be this many standard errors from none, as neighbouring rows are alike.
    trend_errors: float = 5.0
    name: ClassVar[str] = "gaussian"

    def _refiner(self, model: Model, backend: Backend) -> Refiner:
        parts = model.emission, model.dynamics, model.calibration
        return Refiner(*parts, self.smear, self.rule, backend)

    def smooth(
        self,
        model: Model,
        recording: Recording,
        steps: np.ndarray,
        lag: int | None,
        backend: Backend,
    ) -> GaussianMarginals:
        if lag is not None and not backend.rough:
            # To equal a stream, each row must start from the very same guess.
            backend = Backend(double=True, device=backend.device, verbose=backend.verbose)
        refiner = self._refiner(model, backend)
        if lag is None or not model.dynamics.temporal:
            return refiner.smooth(recording, steps)
        return refiner.filter(recording, steps, lag)

    def follow(self, model: Model, lag: int, backend: Backend) -> GaussianFollower:
        refiner = self._refiner(model, backend)
        return GaussianFollower(
            refiner, NodeFollower(refiner.start, refiner.readout, 0, []), lag, []
        )

    def widened(self, calibration: Calibration, share: float, variance: np.ndarray) -> Calibration:
        return calibration._replace(power=calibration.power / (1 + share))

    def smeared(self, smear: np.ndarray) -> Self:
        return replace(self, smear=smear)

    def calibrate(self, runs: list[Run], lag: int | None, backend: Backend) -> Calibration:
        parts, dimension = [], runs[0].model.dynamics.grid.dimension
        for model, bins, steps, labels, scored, _ in runs:
            found = self.smooth(model, bins, steps, lag, backend)
            refiner = self._refiner(model, backend)
            points = found.points[scored]
            parts.append((labels[scored], refiner.doubt(points), points, found.spread[scored]))
        labels, doubts, *moments = map(np.concatenate, zip(*parts, strict=True))
        squared = squared_distances(found.grid.manifold, labels, *moments)
        if trend := Trend.fit(doubts, squared, dimension, self.trend_errors):
            moments = [*trend(refiner.label_range, doubts, *moments)]
            squared = squared_distances(found.grid.manifold, labels, *moments)

        def family(width: float, tail: float) -> Reshaped:
            calibration = Calibration(2 ** (-width / dimension**0.5), tail, trend=trend)
            return Reshaped(calibration, 0.0, *radial_score(squared, dimension, calibration))

        # The search starts from the width that fits the median, however far from zero that is.
        scale = max(float(np.median(squared) / chdtri(dimension, 0.5)), 1e-12)
        return self.honesty.search(family, float(np.log2(scale) * dimension**0.5))
