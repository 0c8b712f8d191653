"""The Gaussian over one row given the rows before it: an iterated filter in the tangent space."""

from __future__ import annotations

import numpy as np

from skmanifold.inference.gaussian import Pull, Quadratic, Reader, refine, turn
from skmanifold.inference.path import start_density
from skmanifold.priors.base import Walk


class Filter:
    """Its state is the label, then the latest steps, all as tangents at the label's mean."""

    def __init__(self, walk: Walk) -> None:
        self.walk, self.pull = walk, Pull.of(walk)
        self.d, self.order = walk.grid.dimension, len(walk.coefficients)
        self.point = self.pull.centre[None]
        self.mean = np.zeros((self.order + 1) * self.d)
        self.covariance = np.zeros((len(self.mean), len(self.mean)))
        self.depth = 0

    def _move_to(self, point: np.ndarray) -> None:
        """Make `point` the base of the tangent space."""
        frame = turn(self.pull.manifold, self.point, point, self.d).reshape(self.d, self.d)
        frames = np.kron(np.eye(self.order + 1), frame)
        self.mean, self.covariance = self.mean @ frames, frames.T @ self.covariance @ frames
        self.point, self.mean[: self.d] = point, 0

    def _predict(self, step: float, variance: np.ndarray) -> None:
        d, size = self.d, len(self.mean)
        depth = min(self.depth, self.order) if step == 1 else 0
        self.depth = depth + 1 if step == 1 else 0
        # The new step adds to the label and becomes the latest step; the others grow older.
        enters = np.eye(size, d) + np.eye(size, d, -d)
        dynamics = np.eye(size, k=-d)
        dynamics[:, :d] = np.eye(size, d)
        for j, weights in enumerate(self.walk.coefficients[depth - 1] if depth else (), 1):
            dynamics[:, j * d : (j + 1) * d] += enters * weights
        noise = self.walk.innovations[depth - 1] if depth else step * variance
        self.mean = dynamics @ self.mean
        self.covariance = dynamics @ self.covariance @ dynamics.T + (enters * noise) @ enters.T
        self._move_to(self.pull.manifold.exp(self.point, self.mean[:d]))

    def update(
        self, step: float, read: Reader, guess: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The next row's mean and covariance, each with one row, and its term of the bound."""
        manifold, d = self.pull.manifold, self.d
        afresh = self.walk.step_variance is None or np.isinf(step)
        if self.walk.step_variance is not None and not afresh:
            self._predict(step, self.walk.step_variance)
            precision = np.linalg.inv(self.covariance[:d, :d])

        def prior(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if afresh:
                return self.pull.offset(points)[0], np.diag(1 / self.pull.variance)
            frame = turn(manifold, self.point, points, d).reshape(d, d)
            return manifold.log(points, self.point)[0], frame.T @ precision @ frame

        def solve(points: np.ndarray, site: Quadratic) -> tuple[np.ndarray, np.ndarray]:
            offset, weight = prior(points)
            covariance = np.linalg.inv(site.precision + weight)
            return covariance @ (site.gradient[0] + weight @ offset), covariance

        point, covariance, site = refine(self.pull, read, solve, guess, variance, coupled=True)
        bound = site.value[0] + np.linalg.slogdet(covariance[0])[1] / 2
        if afresh:
            bound += start_density(self.walk, point)[0]
            self.point, self.depth = point, 0
            self.mean[:], self.covariance[:] = 0, 0
        else:
            offset, weight = prior(point)
            bound += (np.linalg.slogdet(weight)[1] - offset @ weight @ offset) / 2
            self._move_to(point)
            # The earlier steps learn from this row only through the label.
            gain = self.covariance[:, :d] @ weight
            self.mean[d:] -= gain[d:] @ offset
            self.covariance += gain @ (covariance[0] - self.covariance[:d, :d]) @ gain.T
        self.covariance[:d, :d] = covariance[0]
        return point, covariance, float(bound)
