"""A model's likelihood in the forms that inference reads: at nodes, and at sigma points."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.decoder.model import Correction, Emission, Model
from skmanifold.inference.gaussian import Reader
from skmanifold.likelihoods import Likelihood, Moments
from skmanifold.likelihoods.correlated import Correlated
from skmanifold.manifolds import Manifold
from skmanifold.rows import blocks
from skmanifold.tuning.curves import TuningCurves

# As a start for Gaussian inference, a node stands for labels within this many spacings of it,
# root mean square. A likelihood much thinner than a cell would otherwise fall between the nodes.
CELL_REACH = 0.5


class Bins(NamedTuple):
    """Screened activity, and its scores if the model has correlated noise. NaN is missing."""

    activity: np.ndarray
    scores: np.ndarray | None = None

    def take(self, rows: slice | np.ndarray) -> Bins:
        return Bins(self.activity[rows], None if self.scores is None else self.scores[rows])


#: The bins in a range of rows.
Source = Callable[[slice], Bins]


class Channel(NamedTuple):
    """One term of the log-likelihood."""

    weight: float
    likelihood: Likelihood | Correlated
    tuning: TuningCurves

    def values(self, bins: Bins) -> np.ndarray:
        """The part of the bins that it reads."""
        if isinstance(self.likelihood, Correlated) and bins.scores is not None:
            return bins.scores[:, : len(self.likelihood.innovation)]
        return bins.activity


def correction_inputs(
    bins: Bins, centre: np.ndarray, projection: np.ndarray, like: Tensor
) -> Tensor:
    """[(scores - centre) @ projection, 1], which is all NaN for an artefact."""
    inputs = like.new_tensor(bins.scores - centre[: len(projection)]) @ like.new_tensor(projection)
    return torch.cat([inputs, 1 + 0 * inputs[:, :1]], dim=1)


def _log_base(channels: list[Channel], bins: Bins) -> float:
    """The part of the log-likelihood that no label changes."""
    terms = (
        c.likelihood.log_base(torch.tensor(c.values(bins)).double()) * c.weight for c in channels
    )
    return sum(float(term.nansum()) for term in terms)


class NodeLikelihood:
    """The log-likelihood of rows at nodes, as a product of `features` and `weights`.

    A row's features are each channel's statistics, the correction's inputs, whether the row is
    there at all and, only where some are, which of its units are missing.
    """

    def __init__(
        self, terms: list[tuple[Channel, Moments]], correction: Correction | None, like: Tensor
    ) -> None:
        self.channels = [channel for channel, _ in terms]
        self.correction = correction
        self.like = like
        columns, constants = [], []
        for (weight, likelihood, _), moments in terms:
            linear, constant = likelihood.coefficients(moments)
            columns += [weight * part for part in linear]
            constants.append(weight * constant)
        if correction is not None:
            columns.append(columns[0].new_tensor(correction.weights))
        columns.append(torch.cat(constants, dim=1).sum(dim=1, keepdim=True))
        self._independent = isinstance(self.channels[0].likelihood, Likelihood)
        weights = torch.cat(columns + [-constants[0]] * self._independent, dim=1)
        # What all nodes share cancels in the posterior, and would cost float32 its digits.
        self._shared = weights.mean(dim=0)
        self.weights = ((weights - self._shared) / math.log(2)).to(like.dtype)

    def features(self, bins: Bins, like: Tensor | None = None) -> Tensor:
        """(rows, features), to go with `weights`."""
        device, dtype = self.like.device, (self.like if like is None else like).dtype

        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(device, dtype)

        columns = [
            s for c in self.channels for s in c.likelihood.statistics(tensor(c.values(bins)))
        ]
        if self.correction is not None and bins.scores is not None:
            centre, projection, causal_projection, _ = self.correction
            projection = projection if bins.scores.shape[1] == len(centre) else causal_projection
            columns.append(correction_inputs(bins, centre, projection, columns[0]))
        missing = np.isnan(bins.activity)
        if not missing.any():
            return torch.cat([*columns, tensor(np.ones((len(missing), 1)))], dim=1)
        there = ~missing.all(axis=1, keepdims=True)
        columns += [tensor(there)] + [tensor(missing & there)] * self._independent
        return torch.cat(columns, dim=1).nan_to_num_(0)

    def log_base(self, bins: Bins) -> float:
        """What the log-likelihood of these bins lacks."""
        features = self.features(bins, self._shared).sum(dim=0)
        return _log_base(self.channels, bins) + float(features @ self._shared[: len(features)])


class PointLikelihood:
    """The log-likelihood of each row at points of its own."""

    def __init__(
        self, channels: list[Channel], manifold: Manifold, exposure: float, like: Tensor
    ) -> None:
        self.channels, self.manifold, self.exposure, self.like = channels, manifold, exposure, like

    def log_base(self, bins: Bins) -> float:
        """What the log-likelihood of these bins lacks."""
        return _log_base(self.channels, bins)

    def doubt(self, labels: np.ndarray) -> np.ndarray:
        """How unsure the tuning curves are at each label."""
        tuning = self.channels[0].tuning
        points = self.like.new_tensor(tuning.kernel.coordinates(self.manifold.embed(labels)))
        parts = blocks(len(points), len(tuning.inducing) + len(tuning.level), 2**20)
        return torch.cat([tuning.doubt(points[rows]) for rows in parts]).cpu().numpy()

    def reader(self, source: Source, window: slice) -> Reader:
        """Reads a range of rows at their sigma points, counting from its start."""
        tuning = self.channels[0].tuning
        width = max(len(tuning.inducing), len(tuning.level))
        cells = 2**19 if self.like.is_cpu else 2**26

        def read(rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            d = points.shape[1] // 2
            values, gram = np.empty(points.shape[:2]), np.empty((len(rows), d, d))
            for span in blocks(
                window.stop - window.start, width, 4 * cells
            ):  # so many rows are fetched at once
                first, last = np.searchsorted(rows, [span.start, span.stop])
                if first == last:
                    continue
                bins = source(slice(window.start + span.start, window.start + span.stop))
                bins = bins.take(rows[first:last] - span.start)
                for part in blocks(last - first, width * points.shape[1], cells):
                    into = slice(first + part.start, first + part.stop)
                    values[into], gram[into] = self._read(bins.take(part), points[into])
            return values, gram

        return read

    def _read(self, bins: Bins, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        like, n, d = self.like, len(points), points.shape[1] // 2
        values, gram = like.new_zeros(points.shape[:2]), like.new_zeros((n, d, d))
        kernel = self.channels[0].tuning.kernel
        coordinates = like.new_tensor(kernel.coordinates(self.manifold.embed(points)))
        for channel in self.channels:
            weight, likelihood, tuning = channel
            moments = tuning.moments(coordinates, self.exposure)
            statistics = likelihood.statistics(like.new_tensor(channel.values(bins)))
            linear, constant = likelihood.coefficients(moments)
            present = ~statistics[0].isnan()[:, None]
            values += weight * (constant * present[..., : constant.shape[-1]]).sum(dim=2)
            for statistic, coefficient in zip(statistics, linear, strict=True):
                values += weight * (coefficient @ statistic.nan_to_num(0)[..., None])[..., 0]
            centre = Moments(moments.mean[:, :1], moments.variance[:, :1])
            slopes = moments.mean[:, 1 : d + 1] - moments.mean[:, d + 1 :]
            slopes = likelihood.whiten(slopes, centre) * present
            gram += weight * slopes @ slopes.mT
        return values.cpu().numpy(), gram.cpu().numpy()


def exposed(emission: Emission, exposure: float) -> Emission:
    """The emission for bins of another length, to which only independent noise carries over."""
    if exposure == 1:
        return emission
    return replace(emission, share=0.0, correlated=None, correction=None)


def prepare(model: Model, like: Tensor, exposure: float) -> tuple[NodeLikelihood, PointLikelihood]:
    """A model's likelihood on the device of `like`. Only Gaussian inference reads the second."""
    emission, grid, wide = model.emission, model.prior.grid, like.double()
    states = emission.states
    if states is None:
        states = emission.tuning.kernel.coordinates(grid.manifold.embed(grid.nodes))
    nodes = wide.new_tensor(states)
    moments = emission.tuning.moments(nodes, exposure)
    # Widening the counts' noise gains a chain nothing, and doubles its cost.
    doubt = moments if emission.states is None else Moments(moments.mean, 0 * moments.variance)
    likelihood = emission.likelihood.for_decoding(exposure, doubt)
    channels = [Channel(emission.tempering * (1 - emission.share), likelihood, emission.tuning)]
    if emission.correlated is not None:
        channels.append(Channel(emission.tempering * emission.share, *emission.correlated[1:]))
    channels = [channel for channel in channels if channel.weight]

    if model.inference == "grid":
        terms = [
            (c, moments if c.tuning is emission.tuning else c.tuning.moments(nodes))
            for c in channels
        ]
    else:
        smear = (CELL_REACH * exposure * grid.spacing) ** 2 @ emission.slopes
        moments = Moments(moments.mean, moments.variance + wide.new_tensor(smear))
        likelihood = emission.likelihood.for_decoding(exposure, moments)
        terms = [(Channel(emission.tempering, likelihood, emission.tuning), moments)]
    return (
        NodeLikelihood(terms, emission.correction, like),
        PointLikelihood(channels, grid.manifold, exposure, wide),
    )
