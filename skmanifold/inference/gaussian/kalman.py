"""The Gaussian over each row given the rows before it: an iterated filter in the tangent space."""

from typing import NamedTuple

import numpy as np

from skmanifold.inference.gaussian.refine import (
    Quadratic,
    Reader,
    Refinement,
    apply,
    refine,
    rotate,
    turn,
)
from skmanifold.inference.gaussian.walk import Start, TangentWalk, start_density
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import rows_left

# A sequence is cut into at most this many chunks, of at least this many rows.
MOST_CHUNKS, FEWEST_ROWS = 128, 60
# A rerun has rejoined the first run when they differ by this many standard deviations.
TOLERANCE = 1e-6


@saved_as("filter_state")
class State(NamedTuple):
    """For each sequence: the label and then its latest steps, as tangents at `point`.

    `depth` is how many regular steps came last.
    """

    point: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    depth: np.ndarray


@saved_as("filtered")
class Filtered(NamedTuple):
    """As each row left them: the mean and covariance of itself and of the `lag` rows before it.

    They are (rows, lag + 1, ...), the latest first. `bounds` is each row's term of the bound.
    """

    points: np.ndarray
    covariance: np.ndarray
    bounds: np.ndarray

    def lagged(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's moments given as many later rows as the lag and its stretch allow."""
        back = np.minimum(rows_left(np.isinf(steps)), self.points.shape[1] - 1)
        index = np.arange(len(steps)) + back, back
        return self.points[index], self.covariance[index]


class Rows(NamedTuple):
    """The step that leads to each row, its likelihood, and a first guess at its moments."""

    steps: np.ndarray
    read: Reader
    guess: np.ndarray
    variance: np.ndarray


class Filter:
    """Takes rows in order, any number at a time, from a state that the caller keeps."""

    def __init__(
        self, walk: TangentWalk, rule: Refinement, lag: int = 0, rough: bool = False
    ) -> None:
        self._fewest_rows, self._tolerance = rule.rough if rough else (FEWEST_ROWS, TOLERANCE)
        self.walk, self.rule, self.start = walk, rule, Start.of(walk)
        self.d, self.order = d, order = walk.grid.dimension, len(walk.coefficients)
        # An earlier label is the present one less the steps since, so a lag only keeps more steps.
        self.lag = lag * walk.temporal
        self.kept = max(order, self.lag)
        size = (self.kept + 1) * d
        signs = np.tril(-np.ones((self.lag + 1, self.kept + 1)))
        signs[:, 0] = 1
        self._earlier = np.kron(signs, np.eye(d)).reshape(self.lag + 1, d, size)[1:]
        # A new step adds to the label and becomes the latest step; the others grow older.
        self._enters = np.eye(size, d) + np.eye(size, d, -d)
        self._dynamics = np.tile(np.eye(size, k=-d), (order + 1, 1, 1))
        self._dynamics[:, :, :d] = np.eye(size, d)
        for depth, coefficients in enumerate(walk.coefficients, 1):
            for j, weights in enumerate(coefficients, 1):
                self._dynamics[depth, :, j * d : (j + 1) * d] += self._enters * weights
        variance = np.ones(d) if walk.step_variance is None else walk.step_variance
        self._noise = np.array([variance, *walk.innovations])
        self.empty = State(
            self.start.centre[None],
            np.zeros((1, size)),
            np.zeros((1, size, size)),
            np.zeros(1, dtype=int),
        )

    def _move(self, state: State, point: np.ndarray) -> State:
        """Make `point` the label's mean, and the base of the tangent space."""
        frame = turn(self.start.manifold, state.point, point, self.d)
        frames = np.einsum("ij,...ab->...iajb", np.eye(self.kept + 1), frame)
        frames = frames.reshape(-1, *state.covariance.shape[1:])
        mean = apply(frames.mT, state.mean)
        mean[:, : self.d] = 0
        return State(point, mean, rotate(state.covariance, frames), state.depth)

    def _predict(self, state: State, steps: np.ndarray) -> State:
        depth = np.minimum(state.depth, self.order) * (steps == 1)
        dynamics, noise = self._dynamics[depth], self._noise[depth] * steps[:, None]
        mean = apply(dynamics, state.mean)
        covariance = (
            rotate(state.covariance, dynamics.mT) + self._enters * noise[:, None] @ self._enters.T
        )
        predicted = State(state.point, mean, covariance, (depth + 1) * (steps == 1))
        return self._move(predicted, self.start.manifold.exp(state.point, mean[:, : self.d]))

    def _update(
        self, state: State, steps: np.ndarray, read: Reader, guess: np.ndarray, variance: np.ndarray
    ) -> tuple[State, Filtered]:
        """One row of each sequence."""
        manifold, d = self.start.manifold, self.d
        afresh = np.isinf(steps) | (not self.walk.temporal)
        state = self._predict(state, np.where(afresh, 2, steps))  # any irregular step will do
        precision = np.linalg.inv(state.covariance[:, :d, :d])

        def prior(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            offset = manifold.log(points, state.point)
            weight = rotate(precision, turn(manifold, state.point, points, d))
            if afresh.any():
                offset[afresh] = self.start.offset(points[afresh])
                weight[afresh] = np.diag(1 / self.start.variance)
            return offset, weight

        def solve(points: np.ndarray, site: Quadratic) -> tuple[np.ndarray, np.ndarray]:
            offset, weight = prior(points)
            covariance = np.linalg.inv(site.precision + weight)
            return apply(covariance, site.gradient + apply(weight, offset)), covariance

        points, covariance, site = refine(
            self.rule, self.start, read, solve, guess, variance, coupled=False
        )
        offset, weight = prior(points)
        log_prior = (
            np.linalg.slogdet(weight)[1] - (offset * apply(weight, offset)).sum(axis=1)
        ) / 2
        _, mean, joint, depth = self._move(state, points)
        # The earlier steps learn from this row only through the label.
        gain = joint[:, :, :d] @ weight
        mean[:, d:] -= apply(gain[:, d:], offset)
        joint += rotate(covariance - joint[:, :d, :d], gain.mT)
        if afresh.any():
            log_prior[afresh] = start_density(self.walk, points[afresh])
            mean[afresh], joint[afresh] = 0, 0
        joint[:, :d, :d] = covariance
        bounds = site.value + log_prior + np.linalg.slogdet(covariance)[1] / 2
        state = State(points, mean, joint, depth)
        return state, Filtered(*self._moments(state), bounds)

    def _moments(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Of the latest row and of the `lag` before it."""
        point, covariance = state.point[:, None], state.covariance[:, None, : self.d, : self.d]
        if not self.lag:
            return point, covariance
        manifold = self.start.manifold
        earlier = manifold.exp(point, apply(self._earlier, state.mean[:, None]))
        frame = manifold.transport(point[:, None], earlier[:, :, None], np.eye(self.d))
        spread = rotate(rotate(state.covariance[:, None], self._earlier.mT), frame)
        return np.hstack([point, earlier]), np.hstack([covariance, spread])

    def __call__(self, state: State, rows: Rows) -> tuple[State, Filtered]:
        """The next rows, and the state after them."""
        (n, columns), done, lags = rows.guess.shape, 0, self.lag + 1
        result = Filtered(
            np.empty((n, lags, columns)), np.empty((n, lags, self.d, self.d)), np.empty(n)
        )
        while done < n:
            chunks = int(
                np.clip((n - done) // max(self._fewest_rows, 3 * self.kept), 1, MOST_CHUNKS)
            )
            length = (n - done) // chunks
            state = self._chunks(state, rows, done + length * np.arange(chunks), length, result)
            done += chunks * length
        return state, result

    def _chunks(
        self, before: State, rows: Rows, first: np.ndarray, length: int, result: Filtered
    ) -> State:
        """Fills in the chunks that start at the rows `first`, and returns the last one's state.

        As in the scan on nodes, chunks run as one batch, and are rerun from their neighbour's last
        state until they rejoin what they had.
        """
        ends = State(*(part.repeat(len(first), axis=0) for part in before))
        for sweep in range(len(first)):
            state = State(*(np.concatenate([a, b[:-1]]) for a, b in zip(before, ends, strict=True)))
            agreed = 0
            for t in range(length):
                at = first + t
                unknown = (first > first[0]) & (t == sweep == 0)  # so those chunks start afresh
                steps = np.where(unknown, np.inf, rows.steps[at])
                state, found = self._update(
                    state, steps, _at(rows.read, at), rows.guess[at], rows.variance[at]
                )
                agreed = agreed + 1 if sweep and self._same(found, result, at) else 0
                for whole, part in zip(result, found, strict=True):
                    whole[at] = part
                if agreed > self.kept:
                    return State(*(part[-1:] for part in ends))
            ends = state
        return State(*(part[-1:] for part in ends))

    def _same(self, found: Filtered, result: Filtered, rows: np.ndarray) -> bool:
        variance = np.einsum("nii->ni", found.covariance[:, 0])
        moved = self.start.manifold.log(found.points[:, 0], result.points[rows, 0])
        widened = np.einsum("nii->ni", result.covariance[rows, 0]) / variance - 1
        return max(np.abs(moved / np.sqrt(variance)).max(), np.abs(widened).max()) < self._tolerance


def _at(read: Reader, rows: np.ndarray) -> Reader:
    return lambda which, points: read(rows[which], points)
