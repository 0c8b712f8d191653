"""The interface of a prior."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, Self

from sklearn.base import BaseEstimator, clone

from skmanifold.priors.dynamics import Dynamics, Walk
from skmanifold.priors.motion import Motion, count_visits
from skmanifold.priors.trajectory import Trajectory
from skmanifold.tuning.sites import Sites


class Prior(BaseEstimator, ABC):
    """A prior's settings. A subclass needs only `fit`."""

    #: Whether rows are read as a sequence.
    temporal: ClassVar[bool] = True
    #: The kinds of inference that can serve it, the preferred one first.
    inferences: ClassVar[tuple[str, ...]] = ("grid",)
    #: Why the other kind cannot, if there is one.
    restriction: ClassVar[str] = "its states are discrete, so they have no tangent space."
    #: Whether it has states of its own, which tuning curves are fitted to and settings chosen for.
    learns_states: ClassVar[bool] = False

    @abstractmethod
    def fit(self, trajectory: Trajectory) -> Dynamics:
        """The dynamics of the rows that have weight. The prior itself is not changed."""

    def check(self) -> None:
        """Refuse settings that make no sense."""

    @property
    def key(self) -> str:
        """The same for two priors only if they are alike."""
        return f"{type(self).__name__}{vars(self)}"

    @property
    def n_lags(self) -> int:
        """How many steps before a step it needs to know about."""
        return 0

    def sites(self, trajectory: Trajectory) -> Sites:
        """What tuning curves are functions of, and where each row is in that."""
        return trajectory.sites

    def walk(self, motion: Motion) -> Walk:
        """The walk that is most like it, by which the nodes are spaced."""
        return Walk(motion.grid, motion.flat, motion.step_variance)

    def at_decode_time(self, motion: Motion) -> Dynamics:
        """Its dynamics from a summary of the training labels, which is all that a decoder keeps."""
        raise ValueError(
            f"The {type(self).__name__} prior is learned from the training rows, so it needs a "
            "refit. At decode time prior may be 'uniform', 'occupancy', 'brownian', "
            "'autoregressive' or 'switching'."
        )

    def for_trial(self, n_rows: int) -> Self:
        """With the settings that it is first compared with, given this many labelled rows."""
        return self

    def variations(self, trial: Self) -> list[Self]:
        """Larger forms of `trial` that are worth comparing with it."""
        return []

    def in_full(self, trial: Self, n_rows: int) -> Self:
        """The form to keep, once `trial` has won."""
        return trial

    def companion(self, i: int, trial: Self, n_rows: int) -> list[Prior]:
        """Another form to average with, if it has any: as that is tried, and as it is kept.

        Form 0 is much like `trial`, 1 sees farther along the path, and 2 allows for new paths.
        """
        return []

    def settled(self, dynamics: Dynamics) -> Self:
        """A copy that shows the settings in use."""
        return clone(self)


class LabelPrior(Prior):
    """A prior that is a walk, so that it can replace another without a refit."""

    inferences: ClassVar[tuple[str, ...]] = ("grid", "gaussian")

    @abstractmethod
    def walk(self, motion: Motion) -> Walk:
        """The prior for labels that moved like this."""

    def at_decode_time(self, motion: Motion) -> Walk:
        return self.walk(motion)

    def fit(self, trajectory: Trajectory) -> Dynamics:
        if self.temporal:  # a few numbers, which all folds share
            return trajectory.memo.once(self.key, lambda: self.walk(trajectory.motion))
        visits = count_visits(trajectory.grid, trajectory.labels, trajectory.weights)
        return self.walk(replace(trajectory.motion, visits=visits))
