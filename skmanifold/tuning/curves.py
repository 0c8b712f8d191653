"""Fitted tuning curves, and their moments at any point."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.likelihoods import Moments
from skmanifold.persistence.plain import saved_as
from skmanifold.tuning.kernels import Kernel


@saved_as("group")
class Group(NamedTuple):
    """The neurons that share a length scale."""

    neurons: np.ndarray
    length_scale: float
    coefficients: np.ndarray  # (inducing, neurons): mean = k(z, inducing) @ coefficients
    projection: np.ndarray  # (inducing, rank): φ = k(z, inducing) @ projection
    explained: np.ndarray  # (rank, neurons): the data take φ² @ explained off the variance


@saved_as("curves")
@dataclass(frozen=True)
class TuningCurves:
    """The posterior of a GP f for each neuron. Expected activity is f, or f² if `squared`.

    A neuron that was flat in training may have its field where training never went. There, and
    only there, its variance rises by `unseen_variance` to that of a well-tuned neuron.
    """

    kernel: Kernel
    inducing: np.ndarray
    groups: list[Group]
    level: np.ndarray
    prior_variance: np.ndarray
    unseen_variance: np.ndarray
    squared: bool

    @property
    def length_scales(self) -> np.ndarray:
        """Of each neuron, in the kernel's coordinates."""
        scales = np.empty(len(self.level))
        for group in self.groups:
            scales[group.neurons] = group.length_scale
        return scales

    @property
    def length_scale(self) -> float:
        """The typical neuron's."""
        return float(np.quantile(self.length_scales, 0.5, method="lower"))

    def with_some_of(
        self, other: TuningCurves, source: np.ndarray, gain: np.ndarray, offset: np.ndarray
    ) -> TuningCurves:
        """With each neuron whose `source` is not -1 as that one of `other`, times gain plus offset.

        Both must have the same inducing points.
        """
        taken, factor = source >= 0, np.sqrt(gain) if self.squared else gain
        groups = []
        for curves, owners, scale in (
            (self, np.where(taken, -1, np.arange(len(source))), 1 + 0 * factor),
            (other, source, factor),
        ):
            for neurons, length_scale, coefficients, projection, explained in curves.groups:
                if len(own := np.flatnonzero(np.isin(owners, neurons))):
                    columns = np.argsort(neurons)[np.searchsorted(np.sort(neurons), owners[own])]
                    parts = (
                        coefficients[:, columns] * scale[own],
                        explained[:, columns] * scale[own] ** 2,
                    )
                    groups.append(Group(own, length_scale, parts[0], projection, parts[1]))
        return replace(
            self,
            groups=groups,
            level=np.where(taken, factor * other.level[source] + offset, self.level),
            **{
                name: np.where(taken, factor**2 * getattr(other, name)[source], getattr(self, name))
                for name in ("prior_variance", "unseen_variance")
            },
        )

    def _latent(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """f's mean at (rows, nearby, coordinates). At the first nearby, its variance and doubt."""
        flat, inducing = points.flatten(end_dim=1), points.new_tensor(self.inducing)
        means, explained = [], []
        for _, length_scale, coefficients, projection, reduction in self.groups:
            cross = self.kernel(flat, inducing[: len(projection)], length_scale)
            means.append(cross @ points.new_tensor(coefficients))
            features = cross[:: points.shape[1]] @ points.new_tensor(projection)
            explained.append(features.square_() @ points.new_tensor(reduction))
        order = np.concatenate([group.neurons for group in self.groups]).argsort()
        mean = torch.cat(means, dim=1)[:, order].add_(points.new_tensor(self.level))
        prior = self.kernel.diagonal(points[:, 0])[:, None] * points.new_tensor(self.prior_variance)
        variance = (prior - torch.cat(explained, dim=1)[:, order]).clamp_(min=1e-12 * prior)
        doubt = (variance / prior).nan_to_num_(0).mean(dim=1, keepdim=True)
        variance += doubt**2 * points.new_tensor(self.unseen_variance)
        return mean.unflatten(0, points.shape[:2]), variance, doubt

    def doubt(self, points: Tensor) -> Tensor:
        """The share of their prior variance that the curves keep at each point, on average."""
        return self._latent(points[:, None])[2][:, 0]

    def moments(self, points: Tensor) -> Moments:
        """Of the expected activity at points that are (rows, coordinates), in float64.

        Points may also be (rows, nearby, coordinates). The nearby points of a row then share the
        GP's variance at the first of them, which saves most of the work.
        """
        mean, variance, _ = self._latent(points if points.ndim == 3 else points[:, None])
        mean, variance = (mean, variance[:, None]) if points.ndim == 3 else (mean[:, 0], variance)
        if self.squared:
            mean = mean.square_()
            mean, variance = mean + variance, (4 * mean + 2 * variance) * variance
        return Moments(mean, variance)


@saved_as("tabulated_curves")
@dataclass(frozen=True)
class Tabulated:
    """Tuning curves at the only points where they will ever be read: a chain's states."""

    kernel: Kernel
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, curves: TuningCurves, points: Tensor, exact: bool) -> Tabulated:
        """Unless it is `exact`, it keeps the mean alone and in float32: a quarter of the size."""
        mean, variance = (part.cpu().numpy() for part in curves.moments(points))
        if exact:
            return cls(curves.kernel, mean, variance)
        return cls.exactly(curves.kernel, mean)

    @classmethod
    def exactly(cls, kernel: Kernel, mean: np.ndarray) -> Tabulated:
        """With no doubt."""
        return cls(kernel, mean.astype(np.float32), np.zeros((1, 1)))

    def moments(self, points: Tensor) -> Moments:
        return Moments(points.new_tensor(self.mean), points.new_tensor(self.variance))


Curves = TuningCurves | Tabulated
