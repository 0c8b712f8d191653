"""The Gaussian over each row given the rows before it: an iterated filter in the tangent space."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skmanifold.inference.gaussian import Pull, Quadratic, Reader, apply, refine, rotate, turn
from skmanifold.inference.path import start_density
from skmanifold.priors.base import Walk

# A sequence is cut into at most this many chunks, of at least this many rows.
MOST_CHUNKS, FEWEST_ROWS = 128, 60
# A rerun has rejoined the first run when they differ by this many standard deviations.
TOLERANCE = 1e-6


class State(NamedTuple):
    """For each sequence: the label and then its latest steps, as tangents at `point`.

    `depth` is how many regular steps came last.
    """

    point: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    depth: np.ndarray


class Filtered(NamedTuple):
    """Each row's mean and covariance, and its term of the bound."""

    points: np.ndarray
    covariance: np.ndarray
    bounds: np.ndarray


class Filter:
    """Takes rows in order, any number at a time, and keeps its state between calls."""

    def __init__(self, walk: Walk) -> None:
        self.walk, self.pull = walk, Pull.of(walk)
        self.d, self.order = d, order = walk.grid.dimension, len(walk.coefficients)
        size = (order + 1) * d
        # A new step adds to the label and becomes the latest step; the others grow older.
        self._enters = np.eye(size, d) + np.eye(size, d, -d)
        self._dynamics = np.tile(np.eye(size, k=-d), (order + 1, 1, 1))
        self._dynamics[:, :, :d] = np.eye(size, d)
        for depth, coefficients in enumerate(walk.coefficients, 1):
            for j, weights in enumerate(coefficients, 1):
                self._dynamics[depth, :, j * d : (j + 1) * d] += self._enters * weights
        variance = np.ones(d) if walk.step_variance is None else walk.step_variance
        self._noise = np.array([variance, *walk.innovations])
        self.state = State(
            self.pull.centre[None],
            np.zeros((1, size)),
            np.zeros((1, size, size)),
            np.zeros(1, dtype=int),
        )

    def _move(self, state: State, point: np.ndarray) -> State:
        """Make `point` the label's mean, and the base of the tangent space."""
        frame = turn(self.pull.manifold, state.point, point, self.d)
        frames = np.einsum("ij,...ab->...iajb", np.eye(self.order + 1), frame)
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
        return self._move(predicted, self.pull.manifold.exp(state.point, mean[:, : self.d]))

    def _update(
        self, state: State, steps: np.ndarray, read: Reader, guess: np.ndarray, variance: np.ndarray
    ) -> tuple[State, Filtered]:
        """One row of each sequence."""
        manifold, d = self.pull.manifold, self.d
        afresh = np.isinf(steps) | (not self.walk.temporal)
        state = self._predict(state, np.where(afresh, 2, steps))  # any irregular step will do
        precision = np.linalg.inv(state.covariance[:, :d, :d])

        def prior(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            offset = manifold.log(points, state.point)
            weight = rotate(precision, turn(manifold, state.point, points, d))
            if afresh.any():
                offset[afresh] = self.pull.offset(points[afresh])
                weight[afresh] = np.diag(1 / self.pull.variance)
            return offset, weight

        def solve(points: np.ndarray, site: Quadratic) -> tuple[np.ndarray, np.ndarray]:
            offset, weight = prior(points)
            covariance = np.linalg.inv(site.precision + weight)
            return apply(covariance, site.gradient + apply(weight, offset)), covariance

        points, covariance, site = refine(self.pull, read, solve, guess, variance, coupled=False)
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
        return State(points, mean, joint, depth), Filtered(points, covariance, bounds)

    def __call__(
        self, steps: np.ndarray, read: Reader, guess: np.ndarray, variance: np.ndarray
    ) -> Filtered:
        """The next rows, from a guess at each.

        As in the scan on nodes, chunks run as one batch, and are rerun from their neighbour's last
        state until they rejoin what they had.
        """
        n, done = len(steps), 0
        result = Filtered(guess.copy(), np.empty((n, self.d, self.d)), np.empty(n))
        while done < n:
            chunks = int(np.clip((n - done) // FEWEST_ROWS, 1, MOST_CHUNKS))
            length = (n - done) // chunks
            first = done + length * np.arange(chunks)
            ends = State(*(part.repeat(chunks, axis=0) for part in self.state))
            for sweep in range(chunks):
                state = State(
                    *(np.concatenate([a, b[:-1]]) for a, b in zip(self.state, ends, strict=True))
                )
                agreed = 0
                for t in range(length):
                    rows = first + t
                    unknown = (first > done) & (t == sweep == 0)  # so those chunks start afresh
                    inputs = (
                        np.where(unknown, np.inf, steps[rows]),
                        _at(read, rows),
                        guess[rows],
                        variance[rows],
                    )
                    state, found = self._update(state, *inputs)
                    agreed = agreed + 1 if sweep and self._same(found, result, rows) else 0
                    for whole, part in zip(result, found, strict=True):
                        whole[rows] = part
                    if agreed > self.order:
                        break
                if agreed > self.order:
                    break
                ends = state
            self.state, done = State(*(part[-1:] for part in ends)), done + chunks * length
        return result

    def _same(self, found: Filtered, result: Filtered, rows: np.ndarray) -> bool:
        variance = np.einsum("nii->ni", found.covariance)
        moved = self.pull.manifold.log(found.points, result.points[rows]) / np.sqrt(variance)
        widened = np.einsum("nii->ni", result.covariance[rows]) / variance - 1
        return max(np.abs(moved).max(), np.abs(widened).max()) < TOLERANCE


def _at(read: Reader, rows: np.ndarray) -> Reader:
    return lambda which, points: read(rows[which], points)
