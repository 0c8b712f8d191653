"""A posterior that is Gaussian in each row's tangent space, with a wider one for its tail."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import chdtr

from skmanifold.emissions.base import Recording
from skmanifold.emissions.emission import Emission
from skmanifold.inference.gaussian.path import Path
from skmanifold.inference.gaussian.refine import apply
from skmanifold.manifolds import Manifold
from skmanifold.manifolds.grid import Grid
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.base import Marginals
from skmanifold.posteriors.calibration import Calibration
from skmanifold.rows import blocks
from skmanifold.threads import serial_blas


def mixture(calibration: Calibration) -> list[tuple[float, float]]:
    """The share of each Gaussian, and what its covariance is multiplied by."""
    core = [(1 - calibration.tail, 1 / calibration.power)]
    tail = [(calibration.tail, calibration.tail_variance / calibration.power)]
    return core + tail * (calibration.tail > 0)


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


@saved_as("gaussian_joint")
@dataclass(frozen=True)
class Joint:
    """What inference left of the rows as a whole: a filter's bound, or a smoother's path.

    `covariance` is each row's, before any trend.
    """

    emission: Emission
    recording: Recording
    covariance: np.ndarray
    filter_bound: float = 0.0
    path: Path | None = None

    @property
    def bound(self) -> float:
        own = self.path.bound() if self.path else self.filter_bound
        return own + self.emission.log_base(self.recording, len(self.covariance))

    def noise(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
        """Draws that are standard normal in each row, and whether they are coupled along paths."""
        if self.path is None or not self.path.walk.temporal:
            return rng.standard_normal((n, *self.covariance.shape[:2])), False
        return apply(
            np.linalg.inv(np.linalg.cholesky(self.covariance)), self.path.draw(n, rng)
        ), True


@saved_as("gaussian_marginals")
@dataclass
class GaussianMarginals(Marginals):
    """`spread` is each row's covariance, before the calibration's power and tail."""

    nodes: Grid
    points: np.ndarray
    spread: np.ndarray
    calibration: Calibration
    joint: Joint

    @property
    def grid(self) -> Grid:
        return self.nodes

    @property
    def n_rows(self) -> int:
        return len(self.points)

    @property
    def mean(self) -> np.ndarray:
        return self.points

    @property
    def mode(self) -> np.ndarray:
        return self.points

    @cached_property
    def bound(self) -> float:
        return self.joint.bound

    def _variances(self, spread: np.ndarray) -> np.ndarray:
        """Along each tangent coordinate. Where labels wrap, nothing is wider than uniform."""
        manifold, nodes = self.grid.manifold, self.grid.nodes
        uniform = manifold.pool((manifold.log(nodes[0], nodes) ** 2).mean(axis=0))
        widest = np.where(manifold.bounded(nodes.shape[1]), np.inf, uniform)
        variance, parts = np.einsum("nii->ni", spread), mixture(self.calibration)
        return np.sum([share * np.minimum(scale * variance, widest) for share, scale in parts], 0)

    @property
    def variance(self) -> np.ndarray:
        return self._variances(self.spread).sum(axis=1)

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        spread = self.spread[rows]
        scale = np.sqrt(self._variances(spread) / np.einsum("nii->ni", spread))
        return scale[:, :, None] * spread * scale[:, None]

    def _placed(self, rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Squared Mahalanobis distances to (rows, points, columns), and exp's log-stretch."""
        tangents = self.grid.manifold.log(self.points[rows, None], points)
        return _whitened(tangents, self.spread[rows]), self.grid.manifold.log_jacobian(tangents)

    def score(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        squared, stretch = self._placed(rows, points[:, None])
        result = radial_score(squared[:, 0], self.grid.dimension, self.calibration)
        result[0] -= np.linalg.slogdet(2 * np.pi * self.spread[rows])[1] / 2 + stretch[:, 0]
        return result

    @serial_blas()
    def proba(self, rows: np.ndarray) -> np.ndarray:
        nodes, parts = self.grid.nodes, mixture(self.calibration)
        result = np.empty((len(rows), len(nodes)))
        for part in blocks(len(rows), nodes.size, 2**17):
            squared, stretch = self._placed(rows[part], nodes)
            log = torch.from_numpy(_log_profile(squared, self.grid.dimension, parts) - stretch)
            # The floor spares exp its slow path for results that underflow.
            result[part] = log.sub_(log.amax(dim=1, keepdim=True)).clamp_(min=-80).softmax(dim=1)
        return result

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        shares, scales = np.transpose(mixture(self.calibration))
        noise, coupled = self.joint.noise(n, rng)
        # A path is in the tail as a whole, and so stays smooth.
        scale = rng.choice(scales, (n, 1 if coupled else self.n_rows, 1), p=shares)
        deviations = apply(np.linalg.cholesky(self.spread), noise) * np.sqrt(scale)
        return self.grid.manifold.exp(self.points, deviations)
