"""The Gaussian over a whole path, whose precision is banded.

Tangent frames are carried along the path, so that in them a curved manifold looks flat.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from skmanifold.inference.gaussian.refine import Quadratic, apply, rotate, turn
from skmanifold.inference.gaussian.walk import Start, TangentWalk, start_density
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import run_lengths


class PathSolver:
    """Combines each row's likelihood with a walk. It keeps the last solution, to draw from."""

    def __init__(self, walk: TangentWalk, steps: np.ndarray) -> None:
        self.start = Start.of(walk)
        self.walk, n, d, order = walk, len(steps), walk.grid.dimension, len(walk.coefficients)
        self.afresh = np.isinf(steps) | (not walk.temporal)
        # Row t adds (Σⱼ weights[t, j] · step[t - j])² · precision[t] / 2 to the energy.
        self.weights = np.zeros((n, order + 1, d))
        self.weights[:, 0] = 1
        variance = np.inf if walk.step_variance is None else walk.step_variance
        self.precision = 1 / (steps[:, None] * variance * np.ones(d))
        depth = np.minimum(run_lengths(steps != 1) - 1, order)
        for k, (weights, noise) in enumerate(zip(walk.coefficients, walk.innovations, strict=True)):
            self.weights[depth == k + 1, 1 : k + 2] = -weights
            self.precision[depth == k + 1] = 1 / noise
        # The same sum over the points themselves, and the precision's band that follows from it.
        self.taps = np.diff(self.weights, axis=1, prepend=0, append=0)
        self.block = (order + 1) * d
        self.band = np.zeros((self.block + 1, n + -n % (order + 1), d))
        self.band[0, n:] = 1
        self.band[0, :n][self.afresh] = 1 / self.start.variance
        for j in range(min(n, order + 2)):
            for i in range(j + 1):
                products = self.taps[j:, i] * self.taps[j:, j] * self.precision[j:]
                self.band[(j - i) * d, : n - j] += products

    def _frames(self, points: np.ndarray) -> np.ndarray:
        """G such that a tangent v at a row is v @ G in the frame carried from the first row."""
        d = self.precision.shape[1]
        turns = turn(self.start.manifold, points[1:], points[:-1], d)
        if not self.walk.temporal or (turns == np.eye(d)).all():
            return np.eye(d)
        frames, shift = np.concatenate([np.eye(d)[None], turns]), 1
        while shift < len(frames):  # a running product, by doubling
            frames[shift:] = frames[shift:] @ frames[:-shift]
            shift *= 2
        return frames

    def _innovations(self, points: np.ndarray, frames: np.ndarray) -> np.ndarray:
        moves = apply(frames.mT, -self.start.manifold.log(points, np.roll(points, 1, axis=0)))
        lags = range(self.weights.shape[1])
        return np.sum([self.weights[:, j] * np.roll(moves, j, axis=0) for j in lags], axis=0)

    def __call__(self, points: np.ndarray, site: Quadratic) -> tuple[np.ndarray, np.ndarray]:
        n, d = site.gradient.shape
        frames = self._frames(points)
        pulled = (
            site.gradient + self.afresh[:, None] * self.start.offset(points) / self.start.variance
        )
        gradient = np.zeros(self.band.shape[1:])
        gradient[:n] = apply(frames.mT, pulled)
        force = self._innovations(points, frames) * self.precision
        for j in range(min(n, self.taps.shape[1])):
            gradient[: n - j] -= self.taps[j:, j] * force[j:]
        by_row, information = self.band.copy(), rotate(site.precision, frames)
        for k in range(d):
            by_row[k, :n, : d - k] += np.diagonal(information, -k, 1, 2)
        band = by_row.reshape(len(by_row), -1)

        self.factor = linalg.cholesky_banded(band, lower=True, check_finite=False)
        step = linalg.cho_solve_banded((self.factor, True), gradient.ravel(), check_finite=False)
        blocks = _diagonal_of_inverse(band, self.factor, self.block)
        per_block = self.block // d
        blocks = blocks.reshape(-1, per_block, d, per_block, d)
        covariance = np.einsum("tiaib->tiab", blocks).reshape(-1, d, d)[:n]
        return apply(frames, step.reshape(-1, d)[:n]), rotate(covariance, frames.mT)

    def bound(self, points: np.ndarray, site: Quadratic) -> float:
        """The bound at the last solution, with the likelihood taken to be the quadratic."""
        linked, first = ~self.afresh, points[self.afresh]
        precision = self.precision[linked]
        squares = self._innovations(points, self._frames(points))[linked] ** 2 * precision
        log_prior = (np.log(precision) - squares).sum() / 2 + start_density(self.walk, first).sum()
        return float(site.value.sum() + log_prior - np.log(self.factor[0]).sum())

    def draw(self, points: np.ndarray, n_paths: int, rng: np.random.Generator) -> np.ndarray:
        """Deviations of whole paths from the mean: (paths, rows, dimension)."""
        n, d = self.precision.shape
        noise = rng.standard_normal((n_paths, self.factor.shape[1])).T
        deviations = linalg.lapack.dtbtrs(self.factor, noise, uplo="L", trans="T")[0]
        return apply(self._frames(points), deviations.T.reshape(n_paths, -1, d)[:, :n])


@saved_as("path")
@dataclass
class Path:
    """The joint posterior of refined points. It is factorised only if it is asked about."""

    walk: TangentWalk
    steps: np.ndarray
    points: np.ndarray
    site: Quadratic

    @cached_property
    def _solver(self) -> PathSolver:
        solver = PathSolver(self.walk, self.steps)
        solver(self.points, self.site)
        return solver

    def bound(self) -> float:
        return self._solver.bound(self.points, self.site)

    def draw(self, n_paths: int, rng: np.random.Generator) -> np.ndarray:
        return self._solver.draw(self.points, n_paths, rng)


def _lower_blocks(band: np.ndarray, size: int) -> np.ndarray:
    """The lower triangles of the diagonal blocks of a matrix in LAPACK's lower band storage."""
    row, column = np.tril_indices(size)
    blocks = np.zeros((band.shape[1] // size, size, size))
    blocks[:, row, column] = band.reshape(len(band), -1, size)[row - column, :, column].T
    return blocks


def _diagonal_of_inverse(band: np.ndarray, factor: np.ndarray, size: int) -> np.ndarray:
    """The diagonal blocks of the inverse of a block-tridiagonal matrix.

    A block's marginal precision is what is left of it after eliminating the blocks before, plus
    the same for the blocks after, less the block itself. Both come from a Cholesky factor.
    """
    mirrored = np.stack([np.roll(diagonal[::-1], -k) for k, diagonal in enumerate(band)])
    before = _lower_blocks(factor, size)
    after = _lower_blocks(linalg.cholesky_banded(mirrored, lower=True, check_finite=False), size)
    own = _lower_blocks(band, size)
    own += np.tril(own, -1).mT
    return np.linalg.inv(before @ before.mT + (after @ after.mT)[::-1, ::-1, ::-1] - own)
