"""The interface of an inference method, and the model that one runs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from skmanifold.backend import Backend
from skmanifold.emissions.base import Bins, Recording
from skmanifold.emissions.emission import Emission
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.base import Marginals
from skmanifold.posteriors.calibration import Calibration
from skmanifold.priors import Dynamics


@saved_as("model")
@dataclass(frozen=True)
class Model:
    """All that decoding needs. It holds numpy arrays alone."""

    emission: Emission
    dynamics: Dynamics
    inference: Inference
    calibration: Calibration = Calibration()  # noqa: RUF009 (a tuple, so it is safe to share)

    def smooth(
        self, recording: Recording, steps: np.ndarray, lag: int | None, backend: Backend
    ) -> Marginals:
        """Each row's distribution given `lag` later rows, or all of them."""
        return self.inference.smooth(self, recording, steps, lag, backend)


class Run(NamedTuple):
    """Rows that a model was not fitted to, their labels, and which of those are known.

    `companions` are models to average it with, each with the bins as it reads them.
    """

    model: Model
    bins: Bins
    steps: np.ndarray
    labels: np.ndarray
    scored: np.ndarray
    companions: tuple[tuple[Model, Bins], ...] = ()

    @property
    def chains(self) -> list[tuple[Model, Bins]]:
        return [(self.model, self.bins), *self.companions]


class Follower(ABC):
    """Inference one bin at a time."""

    @abstractmethod
    def advance(self, bins: Bins, step: float) -> None:
        """Take in one more."""

    @abstractmethod
    def marginals(self, back: int) -> Marginals:
        """Of the bin that many before the latest, up to the lag, given all so far."""


class Inference(ABC):
    """A way from a model and bins to a distribution for each."""

    name: ClassVar[str]
    #: The lag at which the bound is found soonest.
    quickest_lag: ClassVar[int | None] = None

    @abstractmethod
    def smooth(
        self,
        model: Model,
        recording: Recording,
        steps: np.ndarray,
        lag: int | None,
        backend: Backend,
    ) -> Marginals: ...

    @abstractmethod
    def follow(self, model: Model, lag: int, backend: Backend) -> Follower: ...

    @abstractmethod
    def calibrate(self, runs: list[Run], lag: int | None, backend: Backend) -> Calibration:
        """What makes the regions of models like these honest."""

    @abstractmethod
    def widened(self, calibration: Calibration, share: float, variance: np.ndarray) -> Calibration:
        """With more variance: this `share` of a row's own, which on average comes to `variance`."""

    def smeared(self, smear: np.ndarray) -> Self:
        """For tuning curves that vary this much within a cell."""
        return self
