"""Weights on a model's states: worked out a segment at a time, or kept from a stream."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from tqdm.auto import tqdm

from skmanifold.backend import Backend, own_settings
from skmanifold.emissions.at_states import StateLikelihood
from skmanifold.emissions.base import Bins, Places, Recording
from skmanifold.emissions.emission import Emission
from skmanifold.inference.grid.lag import lagged_marginals
from skmanifold.inference.grid.paths import sample_paths
from skmanifold.inference.grid.smoother import LogLikelihood, Segment
from skmanifold.inference.grid.transition import Moves
from skmanifold.persistence.plain import TRANSIENT, saved_as
from skmanifold.priors import Dynamics


@saved_as("smoother")
@dataclass(frozen=True)
class Smoother:
    """An emission and dynamics, with the tensors that they become on a backend."""

    emission: Emission
    dynamics: Dynamics
    backend: Backend

    @cached_property
    def states(self) -> Places:
        points = self.dynamics.coordinates(self.emission.plain.curves.kernel)
        return Places(self.backend.like.double().new_tensor(points))

    @cached_property
    def likelihood(self) -> StateLikelihood:
        def make() -> tuple[object, StateLikelihood]:  # which keeps the ids in use
            owners = self.emission, self.dynamics
            return owners, StateLikelihood(self.emission, self.states, self.backend.like)

        return self.backend.latest.once((id(self.emission), id(self.dynamics)), make)[1]

    @cached_property
    def moves(self) -> Moves:
        dynamics, backend = self.dynamics, self.backend
        # Moves hold their dynamics, so no other object can take that id.
        return backend.memo.once(id(dynamics), lambda: Moves(dynamics, backend.like, backend.rough))


@dataclass(frozen=True)
class Kept(ABC):
    """Weights that are worked out a segment at a time, and only once if they are few enough."""

    _kept: list[Segment] = field(default_factory=list, kw_only=True, metadata=TRANSIENT)

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @property
    @abstractmethod
    def backend(self) -> Backend: ...

    @abstractmethod
    def run(self) -> Iterator[Segment]:
        """The segments, worked out anew."""

    @abstractmethod
    def log_base(self) -> float:
        """What the segments' log-probabilities lack."""

    @abstractmethod
    def paths(self, n: int, rng: np.random.Generator) -> np.ndarray | None:
        """Drawn states, (rows, draws), if the rows have a joint distribution that couples them."""

    def segments(self) -> Iterator[Segment]:
        """Not to be changed in place."""
        # The settings span the yields, and so cover what a posterior does with each segment.
        with own_settings():
            found: list[Segment] = []
            for segment in self._kept or self.run():
                found += [segment] * (self.n_rows * len(segment.posterior) <= self.backend.kept)
                yield segment
            self._kept[:] = found


@saved_as("smoothed")
@dataclass(frozen=True)
class Smoothed(Kept):
    """The weights of a recording's rows, each given `lag` later rows or all of them."""

    smoother: Smoother
    recording: Recording
    steps: np.ndarray
    lag: int | None

    @property
    def n_rows(self) -> int:
        return len(self.steps)

    @property
    def backend(self) -> Backend:
        return self.smoother.backend

    @property
    def _observed(self) -> LogLikelihood:
        likelihood, take = self.smoother.likelihood, self.recording.take
        return LogLikelihood(likelihood.weights, lambda rows: likelihood.features(take(rows)))

    def run(self) -> Iterator[Segment]:
        moves, verbose = self.smoother.moves, self.smoother.backend.verbose
        with tqdm(total=self.n_rows, desc="decoding", unit="bin", disable=not verbose) as bar:
            for segment in lagged_marginals(self._observed, self.steps, moves, self.lag):
                bar.update(segment.posterior.shape[1])
                yield segment

    def log_base(self) -> float:
        return self.smoother.likelihood.log_base(self.recording, self.n_rows)

    def paths(self, n: int, rng: np.random.Generator) -> np.ndarray | None:
        if self.lag is not None or not self.smoother.dynamics.temporal:
            return None
        with own_settings():
            return sample_paths(self._observed, self.steps, self.smoother.moves, n, rng)


@saved_as("streamed")
@dataclass
class Streamed:
    """The weights of one bin of a stream."""

    smoother: Smoother
    bins: Bins
    segment: Segment
    n_rows = 1

    def segments(self) -> Iterator[Segment]:
        yield self.segment

    def log_base(self) -> float:
        return self.smoother.likelihood.log_base(self.bins, 1)

    def paths(self, n: int, rng: np.random.Generator) -> None:
        return None


@saved_as("stored")
@dataclass
class Stored:
    """Weights that were worked out elsewhere, with nothing of the model behind them."""

    segment: Segment

    @property
    def n_rows(self) -> int:
        return self.segment.posterior.shape[1]

    def segments(self) -> Iterator[Segment]:
        with own_settings():
            yield self.segment

    def log_base(self) -> float:
        return 0.0

    def paths(self, n: int, rng: np.random.Generator) -> None:
        return None
