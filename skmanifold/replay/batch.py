"""Many events at once: their kinds, their weights on the running states, and their shuffles."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp, softmax

from skmanifold.inputs.trials import Trials
from skmanifold.replay.evidence import (
    as_path,
    as_place,
    at_places,
    forward,
    likelihoods,
    rates_in_events,
)
from skmanifold.replay.routes import Routes
from skmanifold.rows import blocks

# The ways' shares are found in this many rounds, starting as if so many events had shown each.
ROUNDS, PRIOR_EVENTS = 20, 2.0
# Shuffling stops for an event once this many shuffles have done as well as it (Besag and Clifford).
ENOUGH_TIES = 10


class Batch:
    """All events, worked through in groups of one length."""

    def __init__(
        self, routes: Routes, counts: np.ndarray, trials: Trials, paces: np.ndarray
    ) -> None:
        self.routes, self.counts, self.starts = routes, counts, trials.starts
        self.lengths = np.diff(self.starts, append=len(counts))
        self.initial = routes.chain.initial.astype(np.float32)
        self.transitions, self.strides = zip(*routes.ways(paces), strict=True)
        self.rates = rates_in_events(routes, counts)

    def _groups(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Some events, their rows, and their likelihoods."""
        for length in np.unique(self.lengths):
            alike = np.flatnonzero(self.lengths == length)
            for part in blocks(len(alike), length * len(self.initial), 2**21):
                events = alike[part]
                rows = self.starts[events, None] + np.arange(length)
                yield events, rows, likelihoods(self.counts[rows], self.rates, self.initial)

    def _as_paths(self, values: np.ndarray, ways: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [forward(values, self.initial, self.transitions[way])[0] for way in ways]
        )

    def classify(self) -> tuple[np.ndarray, np.ndarray]:
        """Each event's probability of each way if it is a path, and of each kind."""
        n_events, n_ways = len(self.starts), len(self.transitions)
        paths, others = np.empty((n_events, n_ways)), np.zeros((n_events, 2))
        for events, _, values in self._groups():
            paths[events] = self._as_paths(values, np.arange(n_ways))
            others[events, 0] = logsumexp(at_places(values, self.routes)[1], axis=1)
        shares = np.full(n_ways, 1 / n_ways)
        for _ in range(ROUNDS):  # the events together say which speeds there are
            joint = softmax(np.column_stack([paths + np.log(shares), others]), axis=1)
            seen = joint[:, :n_ways].sum(axis=0) + PRIOR_EVENTS
            shares = seen / seen.sum()
        kinds = np.column_stack([joint[:, :n_ways].sum(axis=1), joint[:, n_ways:]])
        return softmax(paths + np.log(shares), axis=1), kinds

    def decode(self, ways: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, states): the weights over all kinds. And each event's mean step as a path."""
        result = np.zeros((len(self.counts), len(self.initial)), dtype=np.float32)
        strides = np.zeros(len(self.starts))
        for events, rows, values in self._groups():
            path = np.zeros_like(values)
            for chances, transition in zip(ways[events].T, self.transitions, strict=True):
                some = np.flatnonzero(chances > 0.01)
                path[some] += chances[some, None, None] * as_path(
                    values[some], self.initial, transition
                )
            path /= path.sum(axis=2, keepdims=True)
            each = path, as_place(values, self.routes), values * self.initial
            result[rows] = np.einsum("ek,kebs->ebs", kinds[events].astype(np.float32), each)
            strides[events] = (path.mean(axis=1) * (ways[events] @ self.strides)).sum(axis=1)
        return result, strides

    def p_values(self, n_shuffles: int, rng: np.random.RandomState) -> np.ndarray:
        """The statistic is fixed beforehand, so that the test is exact: the two middle speeds."""
        ways, result = len(self.transitions) // 2 + np.arange(-2, 2), np.ones(len(self.starts))
        for events, _, values in self._groups() if n_shuffles else ():
            own = logsumexp(self._as_paths(values, ways), axis=1)
            ties, tries = np.zeros((2, len(events)))
            while len(open_ := np.flatnonzero((ties < ENOUGH_TIES) & (tries < n_shuffles))):
                order = rng.random((len(open_), values.shape[1])).argsort(axis=1)
                shuffled = logsumexp(self._as_paths(values[open_[:, None], order], ways), axis=1)
                ties[open_] += shuffled >= own[open_] - 1e-4
                tries[open_] += 1
            result[events] = np.where(ties < ENOUGH_TIES, (ties + 1) / (tries + 1), ties / tries)
        return result
