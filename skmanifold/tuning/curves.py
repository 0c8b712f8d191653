"""Fitted tuning curves, and their moments at any point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import tensor
from skmanifold.likelihoods import Moments
from skmanifold.memo import Memo
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks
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

    @cached_property
    def _order(self) -> np.ndarray | slice:
        """From the groups' columns to the neurons'."""
        order = np.concatenate([group.neurons for group in self.groups]).argsort()
        return slice(None) if (np.diff(order) > 0).all() else order

    @cached_property
    def _memo(self) -> Memo:
        return Memo()

    def _tensors(self, like: Tensor) -> list[list[Tensor]]:
        """Each group's inducing points and arrays. On a CPU in float64 they are not copies."""

        def convert(group: Group) -> list[Tensor]:
            arrays = self.inducing[: len(group.projection)], *group[2:]
            return [tensor(array, like) for array in arrays]

        return self._memo.once((like.dtype, like.device), lambda: [*map(convert, self.groups)])

    def _crosses(self, points: Tensor) -> list[Tensor]:
        """Each group's kernel between all points and its inducing points."""
        flat, pairs = (
            points.flatten(end_dim=-2),
            zip(self.groups, self._tensors(points), strict=True),
        )
        return [self.kernel(flat, inducing, group.length_scale) for group, (inducing, *_) in pairs]

    def _mean(self, points: Tensor, crosses: list[Tensor]) -> Tensor:
        """Of f."""
        means = [cross @ t[1] for cross, t in zip(crosses, self._tensors(points), strict=True)]
        mean = torch.cat(means, dim=1)[:, self._order].add_(points.new_tensor(self.level))
        return mean.unflatten(0, points.shape[:-1])

    def _variance(self, points: Tensor, crosses: list[Tensor]) -> tuple[Tensor, Tensor]:
        """f's variance and doubt at the first nearby of (rows, nearby, coordinates)."""
        explained = [
            (cross[:: points.shape[1]] @ projection).square_() @ reduction
            for cross, (*_, projection, reduction) in zip(
                crosses, self._tensors(points), strict=True
            )
        ]
        prior = self.kernel.diagonal(points[:, 0])[:, None] * points.new_tensor(self.prior_variance)
        variance = (prior - torch.cat(explained, dim=1)[:, self._order]).clamp_(min=1e-12 * prior)
        doubt = (variance / prior).nan_to_num_(0).mean(dim=1, keepdim=True)
        return variance.add_(doubt**2 * points.new_tensor(self.unseen_variance)), doubt

    def doubt(self, points: Tensor) -> Tensor:
        """The share of their prior variance that the curves keep at each point, on average."""
        return self._variance(points[:, None], self._crosses(points))[1][:, 0]

    def expected(self, points: Tensor) -> Tensor:
        """The mean of `moments`, which unless the curves are squared needs no variance."""
        return (
            self.moments(points).mean if self.squared else self._mean(points, self._crosses(points))
        )

    def moments(self, points: Tensor) -> Moments:
        """Of the expected activity at points that are (rows, coordinates).

        Points may also be (rows, nearby, coordinates). The nearby points of a row then share the
        GP's variance at the first of them, which saves most of the work.
        """
        parts = list(blocks(len(points), len(self.level), 2**20))
        if len(parts) <= 1 or points.ndim == 3:
            return self._moments(points)
        found = points.new_empty((2, len(points), len(self.level)))
        for rows in parts:
            found[0, rows], found[1, rows] = self._moments(points[rows])
        return Moments(*found)

    def _moments(self, points: Tensor) -> Moments:
        mean = self._mean(points, crosses := self._crosses(points))
        variance = self._variance(points if points.ndim == 3 else points[:, None], crosses)[0]
        variance = variance[:, None] if points.ndim == 3 else variance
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
        if exact:
            return cls(curves.kernel, *(part.cpu().numpy() for part in curves.moments(points)))
        return cls.exactly(curves.kernel, curves.expected(points).cpu().numpy())

    @classmethod
    def exactly(cls, kernel: Kernel, mean: np.ndarray) -> Tabulated:
        """With no doubt."""
        return cls(kernel, mean.astype(np.float32), np.zeros((1, 1)))

    def expected(self, points: Tensor) -> Tensor:
        return points.new_tensor(self.mean)

    def moments(self, points: Tensor) -> Moments:
        return Moments(points.new_tensor(self.mean), points.new_tensor(self.variance))


Curves = TuningCurves | Tabulated
