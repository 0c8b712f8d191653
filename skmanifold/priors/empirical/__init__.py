"""A Markov chain learned from the labels' own motion."""

import math
from typing import ClassVar, Self

import numpy as np
from sklearn.base import clone

from skmanifold.options import check_number
from skmanifold.priors.base import Prior
from skmanifold.priors.empirical.chain import Chain
from skmanifold.priors.empirical.roaming import with_copies
from skmanifold.priors.empirical.states import States, default_states, make_states
from skmanifold.priors.trajectory import Trajectory
from skmanifold.tuning.sites import Sites

MAX_STATES = 20_000
# The default size of motion with a thousand rows, from which it grows to a limit.
MOTION, MOST_MOTION = 0.15, 0.5
# The size of the slow components, where they are tried.
SLOW_STATE = 0.25
# Chains are compared with at most this many states, at a fraction of the cost.
TRIAL_STATES = 400
# Short of this many, twice the states and the motion are tried. Rows that are few but sharp, as
# long bins of many units are, can fill them.
FEW_STATES = 300
# Each companion has this share more states than the chain before, and so other ones.
MORE_STATES = 0.125


class Empirical(Prior):
    """A chain over states that the training labels passed through.

    A state is a label together with how it was moving. Transitions are counted from consecutive
    rows, so they know the walls, the pauses and the momentum. Tuning curves are functions of the
    whole state. Sizes are shares of the labels' own spread, and 0 leaves a part out.

    Parameters
    ----------
    motion : float, optional
        The size of the velocity in the state. Acceleration and the nearby path go with it. The
        default grows with the number of training rows.
    slow_state : float, optional
        The size of two slow components of the activity that the labels do not explain. By default
        it is chosen on held-out blocks of the training rows.
    n_states : int, optional
        The default grows with the number of training rows, and a decoder then averages up to
        four chains. Given a number, it fits one.
    """

    learns_states: ClassVar[bool] = True
    #: How far along the path a state sees, as a multiple of the usual.
    _reach: ClassVar[int] = 1

    def __init__(
        self,
        motion: float | None = None,
        slow_state: float | None = None,
        n_states: int | None = None,
    ) -> None:
        self.motion = motion
        self.slow_state = slow_state
        self.n_states = n_states

    def check(self) -> None:
        for name in ("motion", "slow_state"):
            check_number(f"Empirical's {name}", getattr(self, name), also=[None])
        check_number(
            "Empirical's n_states", self.n_states, 2, MAX_STATES, integer=True, also=[None]
        )

    def _states(self, trajectory: Trajectory) -> States:
        settings = self.motion or 0, self.slow_state or 0, self.n_states, self._reach
        return trajectory.memo.once(self.key, lambda: make_states(trajectory, *settings))

    def sites(self, trajectory: Trajectory) -> Sites:
        return self._states(trajectory).sites

    def fit(self, trajectory: Trajectory) -> Chain:
        return Chain.count(self._states(trajectory), trajectory)

    def for_trial(self, n_rows: int) -> Self:
        first = {
            "motion": round(float(np.minimum(MOST_MOTION, MOTION * np.cbrt(n_rows / 1000))), 2),
            "n_states": min(TRIAL_STATES, default_states(n_rows)),
            "slow_state": 0.0,
        }
        unset = {name: value for name, value in first.items() if getattr(self, name) is None}
        return clone(self).set_params(**unset)

    def variations(self, trial: Self) -> list[Self]:
        found = [clone(trial).set_params(slow_state=SLOW_STATE)] * (self.slow_state is None)
        if self.motion is None and self.n_states is None and (trial.n_states or 0) < FEW_STATES:
            finer = {"motion": 2 * (trial.motion or 0), "n_states": 2 * (trial.n_states or 0)}
            found.append(clone(trial).set_params(**finer))
        return found

    def in_full(self, trial: Self, n_rows: int) -> Self:
        n_states = self.n_states or max(trial.n_states or 0, default_states(n_rows))
        return clone(trial).set_params(n_states=n_states)

    def companion(self, i: int, trial: Self, n_rows: int) -> list[Prior]:
        kind, more = (Empirical, Farsighted, Roaming)[i], 1 + MORE_STATES * (i + 1)
        sizes = [] if self.n_states else [trial.n_states, self.in_full(trial, n_rows).n_states]
        return [kind(trial.motion, trial.slow_state, math.ceil(more * (n or 0))) for n in sizes]


class Farsighted(Empirical):
    """With states that know more of where the label came from and is going, as a maze asks."""

    _reach: ClassVar[int] = 3


class Roaming(Empirical):
    """Learned from copies of the training path too, so that it allows paths that are new."""

    def sites(self, trajectory: Trajectory) -> Sites:
        points, shares, nearest = super().sites(with_copies(trajectory))
        return Sites(points, shares[: len(trajectory.labels)], nearest[: len(trajectory.labels)])

    def fit(self, trajectory: Trajectory) -> Chain:
        return super().fit(with_copies(trajectory))
