"""A posterior that is Gaussian in each row's tangent space, with a wider one for its tail."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import chdtr

from skmanifold.decoder.model import Calibration
from skmanifold.decoder.posterior import Posterior
from skmanifold.inference.gaussian import apply
from skmanifold.manifolds import Manifold
from skmanifold.manifolds.grid import Grid
from skmanifold.rows import blocks
from skmanifold.threads import serial_blas

#: The variance of a calibration's tail, over that of its core.
TAIL_VARIANCE = 9.0


def mixture(calibration: Calibration) -> list[tuple[float, float]]:
    """The share of each Gaussian, and what its covariance is multiplied by."""
    core = [(1 - calibration.tail, 1 / calibration.power)]
    return core + [(calibration.tail, TAIL_VARIANCE / calibration.power)] * (calibration.tail > 0)


def radial_score(squared: np.ndarray, dimension: int, calibration: Calibration) -> np.ndarray:
    """At squared Mahalanobis distances: the log-density up to a constant, and the mass within."""
    parts = mixture(calibration)
    inside = sum(share * chdtr(dimension, squared / scale) for share, scale in parts)
    return np.stack([_log_profile(squared, dimension, parts), inside])


def _log_profile(squared: np.ndarray, d: int, parts: list[tuple[float, float]]) -> np.ndarray:
    logs = [np.log(share) - (d * np.log(scale) + squared / scale) / 2 for share, scale in parts]
    return logs[0] if len(logs) == 1 else np.logaddexp(*logs)


def _whitened(tangents: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The squared Mahalanobis lengths of (rows, points, dimension)."""
    white = tangents @ np.linalg.inv(np.linalg.cholesky(covariance)).mT
    return np.einsum("...i,...i->...", white, white)


def squared_distances(
    manifold: Manifold, labels: np.ndarray, points: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """The squared Mahalanobis distance of each row's label from its point."""
    return _whitened(manifold.log(points, labels)[:, None], covariance)[:, 0]


def recolour(deviations: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Draws with each row's covariance `before`, made into draws with its covariance `after`."""
    return apply(np.linalg.cholesky(after) @ np.linalg.inv(np.linalg.cholesky(before)), deviations)


class GaussianPosterior(Posterior):
    """`paths` draws deviations from the means, (draws, rows, dimension), if rows are coupled."""

    def __init__(
        self,
        grid: Grid,
        flat: bool,
        points: np.ndarray,
        covariance: np.ndarray,
        calibration: Calibration,
        bound: Callable[[], float],
        paths: Callable[[int, np.random.Generator], np.ndarray] | None = None,
    ) -> None:
        super().__init__(grid, len(points), flat, bound)
        self._points, self._covariance = points, covariance
        self._calibration, self._paths = calibration, paths

    @property
    def _mean(self) -> np.ndarray:
        return self._points

    @property
    def _mode(self) -> np.ndarray:
        return self._points

    @property
    def _variance(self) -> np.ndarray:
        grid, variance = self._grid, np.einsum("nii->ni", self._covariance)
        # Where labels wrap, nothing is wider than the uniform distribution.
        uniform = grid.manifold.pool(
            (grid.manifold.log(grid.nodes[0], grid.nodes) ** 2).mean(axis=0)
        )
        widest = np.where(grid.manifold.bounded(grid.nodes.shape[1]), np.inf, uniform)
        parts = mixture(self._calibration)
        return np.sum(
            [share * np.minimum(scale * variance, widest) for share, scale in parts], (0, 2)
        )

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The points and their covariances, before the calibration's power and tail."""
        return self._points, self._covariance

    def _placed(self, rows: slice, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Squared Mahalanobis distances to (rows, points, columns), and exp's log-stretch."""
        tangents = self._grid.manifold.log(self._points[rows, None], points)
        squared = _whitened(tangents, self._covariance[rows])
        return squared, self._grid.manifold.log_jacobian(tangents)

    def _density_and_level(self, points: np.ndarray) -> np.ndarray:
        squared, stretch = self._placed(slice(None), points[:, None])
        result = radial_score(squared[:, 0], self._grid.dimension, self._calibration)
        result[0] -= np.linalg.slogdet(2 * np.pi * self._covariance)[1] / 2 + stretch[:, 0]
        return result

    @serial_blas()
    def proba(self) -> np.ndarray:
        nodes, parts = self._grid.nodes, mixture(self._calibration)
        result = np.empty((self._n_rows, len(nodes)))
        for rows in blocks(self._n_rows, nodes.size, 2**17):
            squared, stretch = self._placed(rows, nodes)
            log = torch.from_numpy(_log_profile(squared, self._grid.dimension, parts) - stretch)
            # The floor spares exp its slow path for results that underflow.
            result[rows] = log.sub_(log.amax(dim=1, keepdim=True)).clamp_(min=-80).softmax(dim=1)
        return result

    def _sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        shares, scales = np.transpose(mixture(self._calibration))
        if self._paths is None:
            noise = rng.standard_normal((n, *self._covariance.shape[:2]))
            deviations = apply(np.linalg.cholesky(self._covariance), noise)
        else:
            deviations = self._paths(n, rng)
        # A path is in the tail as a whole, and so stays smooth.
        scale = rng.choice(scales, (n, 1 if self._paths else self._n_rows, 1), p=shares)
        return self._grid.manifold.exp(self._points, deviations * np.sqrt(scale))
