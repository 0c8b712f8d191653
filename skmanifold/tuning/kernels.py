"""Kernels on a manifold's embedding. An RBF of geodesic distance would not be positive definite."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from sklearn.gaussian_process import kernels
from torch import Tensor

from skmanifold.persistence.plain import saved_as

LOG2_E = 1.4426950408889634  # exp2 is several times as fast as exp


def _rbf(squared: Tensor) -> Tensor:
    return squared.mul_(-LOG2_E / 2).clamp_(min=-200).exp2_()


def _matern32(squared: Tensor) -> Tensor:
    r = squared.mul_(3).sqrt_()
    return (r * -LOG2_E).exp2_().mul_(r.add_(1))


def _matern52(squared: Tensor) -> Tensor:
    r = (5 * squared).sqrt_()
    return (r * -LOG2_E).exp2_().mul_(r.add_(1).add_(squared, alpha=5 / 3))


class Shape(NamedTuple):
    """k as a function of (distance / length scale)², and how close inducing points must be."""

    profile: Callable[[Tensor], Tensor]
    spacing: float


KERNELS = {
    "rbf": Shape(_rbf, 0.3),
    "matern32": Shape(_matern32, 0.1),
    "matern52": Shape(_matern52, 0.15),
}


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    squared = torch.addmm((b * b).sum(dim=1), a, b.T, alpha=-2)
    return squared.add_((a * a).sum(dim=1, keepdim=True)).clamp_(min=0)


@saved_as("kernel")
@dataclass(frozen=True)
class Kernel:
    """The user's kernel on the label, times a Matérn-3/2 on any further coordinates of the state.

    Its inputs start with (embedding - origin) / size. A scikit-learn kernel sees the embedding.
    """

    form: str | kernels.Kernel
    origin: np.ndarray
    size: np.ndarray

    @property
    def tuned(self) -> bool:
        return isinstance(self.form, str)

    def coordinates(self, embedding: np.ndarray) -> np.ndarray:
        return (embedding - self.origin) / self.size

    def _embedding(self, points: Tensor) -> np.ndarray:
        return points[:, : len(self.size)].cpu().numpy() * self.size + self.origin

    def __call__(self, a: Tensor, b: Tensor, length_scale: float) -> Tensor:
        n = len(self.size)
        if isinstance(self.form, str):
            squared = _squared_distances(a[:, :n] / length_scale, b[:, :n] / length_scale)
            values = KERNELS[self.form].profile(squared)
        else:
            values = a.new_tensor(self.form(self._embedding(a), self._embedding(b)))
        if a.shape[1] > n:
            values *= _matern32(_squared_distances(a[:, n:], b[:, n:]))
        return values

    def diagonal(self, points: Tensor) -> Tensor:
        if isinstance(self.form, str):
            return points.new_ones(len(points))
        return points.new_tensor(self.form.diag(self._embedding(points)))

    def check(self, points: Tensor) -> None:
        """Refuse a scikit-learn kernel that is no covariance on these points."""
        if self.tuned:
            return
        eigenvalues = torch.linalg.eigvalsh(self(points, points, 1.0).nan_to_num())
        if eigenvalues[0] < -1e-8 * eigenvalues[-1] or eigenvalues[-1] <= 0:
            raise ValueError(
                f"kernel={self.form} is not positive definite on the manifold's embedding. The "
                "embedding already makes a kernel periodic: use RBF, Matern or RationalQuadratic."
            )
