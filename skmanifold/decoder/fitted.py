"""What a fit leaves behind, and the calibrated model that it gives for any prior and mode."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from skmanifold.backend import Backend
from skmanifold.decoder.methods.base import Inference, Model, Run
from skmanifold.decoder.modes import Mode
from skmanifold.decoder.reserve import HeldOut, Resampling
from skmanifold.decoder.resolution import Resolution
from skmanifold.emissions.base import Bins
from skmanifold.emissions.emission import Emission
from skmanifold.memo import Memo
from skmanifold.persistence.plain import saved_as, transient
from skmanifold.posteriors.calibration import Calibration
from skmanifold.priors import Occupancy, Prior
from skmanifold.priors.motion import Motion
from skmanifold.tuning.curves import TuningCurves

MOST_REMEMBERED = 32


@saved_as("renewal")
class Renewal(NamedTuple):
    """What an adapted fit keeps of the first: the reserve's inferences, and its calibration.

    Every calibration is then widened by a `share` of the posterior's variance, which comes to
    `variance` along each tangent coordinate.
    """

    inferences: dict[str, Inference]
    calibration: Calibration
    share: float
    variance: np.ndarray

    def widened(self, inference: Inference, calibration: Calibration) -> Calibration:
        return inference.widened(calibration, self.share, self.variance)


@saved_as("fitted")
@dataclass(frozen=True)
class Fitted:
    """`model` is calibrated for `lag`. `on_labels` is the emission for any walk on the labels."""

    model: Model
    lag: int | None
    on_labels: Emission
    motion: Motion
    resolution: Resolution
    inferences: dict[str, Inference]
    reserve: list[HeldOut]
    resampling: Resampling
    renewal: Renewal | None = None
    #: Chains, which are averaged with `model` wherever rows arrive as they did in training.
    companions: tuple[Model, ...] = ()
    #: What has been worked out from the reserve.
    memo: Memo = transient(default_factory=lambda: Memo(MOST_REMEMBERED))

    @property
    def curves(self) -> TuningCurves:
        """Of the labels, on all rows."""
        return cast(TuningCurves, self.on_labels.plain.curves)

    def backend(self, device: str) -> Backend:
        """To decode the reserve on."""
        return Backend(rough=self.resampling.rough, device=device)

    def under(self, prior: Prior | None, inference: str, mode: Mode, device: str) -> Model:
        """With this prior in place of its own, unless it is None, and calibrated for this mode."""
        if prior is None and mode == Mode(self.lag):
            return self.model
        key = prior and prior.key, inference, mode
        return self.memo.once(key, lambda: self._calibrated(prior, inference, mode, device))

    def _calibrated(self, prior: Prior | None, inference: str, mode: Mode, device: str) -> Model:
        model, own = self._with_prior(prior, inference), self.model
        if runs := self.runs(None if prior is None else model, mode):
            calibration = runs[0].model.inference.calibrate(runs, mode.lag, self.backend(device))
            if self.renewal:
                calibration = self.renewal.widened(model.inference, calibration)
        else:  # nothing to go by but the fit's own
            alike = model.emission is own.emission and model.inference is own.inference
            calibration = own.calibration if alike else Calibration()
        return replace(_adapted(model, mode), calibration=calibration)

    def safest(self, inference: str, mode: Mode, device: str) -> Model:
        """For rows that are far apart: its own dynamics, unless independent rows do as well."""
        prior, alone = Occupancy(), Mode(self.lag, mode.exposure)

        def order_helps() -> bool:
            backend, walk = self.backend(device), self._with_prior(prior, inference)
            to_beat = self.resampling.worthwhile * _error(self.runs(walk, alone), backend)
            return _error(self.runs(None, mode), backend) < to_beat

        near = mode.stride <= self.resampling.longest_stride
        if near and self.memo.once(("order helps", inference, mode), order_helps):
            return self.under(None, inference, mode, device)
        return self.under(prior, inference, alone, device)

    def _with_prior(self, prior: Prior | None, inference: str) -> Model:
        if prior is None:
            return self.model
        walk = replace(prior.at_decode_time(self.motion), jump=self.model.dynamics.jump)
        if inference not in prior.inferences or not walk.grid.covers_manifold:
            inference = self.resolution.inference(prior, walk, self.on_labels.plain.weight)
        return Model(self.on_labels, walk, self.inferences[inference])

    def runs(self, walking: Model | None, mode: Mode) -> list[Run]:
        """The reserve as it would arrive in this mode, for the fitted model or for another walk."""
        runs, space = [], self.motion.grid.manifold
        if walking and self.renewal:
            walking = replace(walking, inference=self.renewal.inferences[walking.inference.name])
        for rows, model, on_labels in self.reserve:
            model = model if walking is None else replace(walking, emission=on_labels)
            exposure = self.resampling.exposure(mode.exposure, len(rows.steps))
            activity, steps, labels, known = self.resampling(
                rows, mode, exposure, on_labels.plain.likelihood, space
            )
            if known.any():
                model = _adapted(model, mode._replace(exposure=float(exposure)))
                bins = model.emission.read(Bins(activity), steps, mode.lag)
                runs.append(Run(model, bins, steps, labels, np.flatnonzero(known)))
        return runs


def _adapted(model: Model, mode: Mode) -> Model:
    return replace(model, emission=model.emission.adapted(mode.exposure, mode.stride == 1))


def _error(runs: list[Run], backend: Backend) -> float:
    total = 0.0
    for model, bins, steps, labels, scored, _ in runs:
        mean = model.smooth(bins, steps, None, backend).mean
        total += model.dynamics.grid.manifold.distance(mean[scored], labels[scored]).sum()
    return total
