"""A model's likelihood in the forms that inference reads: at nodes, and at sigma points."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.decoder.model import Model
from skmanifold.inference.gaussian import Reader
from skmanifold.likelihoods import Likelihood, Moments
from skmanifold.likelihoods.correlated import Correlated
from skmanifold.rows import blocks
from skmanifold.tuning.curves import TuningCurves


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


class Observer:
    """A model's emission on one device, for bins of one length.

    A row's features are each channel's statistics, the correction's inputs, whether the row is
    there at all and, only where some are, which of its units are missing.
    """

    def __init__(self, model: Model, like: Tensor, exposure: float = 1.0) -> None:
        emission, self.manifold = model.emission, model.prior.grid.manifold
        if exposure != 1:  # only the independent noise says how it scales with the bin
            emission = replace(emission, share=0.0, correlated=None, correction=None)
        self.emission, self.like, self.exposure = emission, like, exposure
        self._wide = like.new_empty(0, dtype=torch.float64)
        points = emission.states
        points = self._coordinates(model.prior.grid.nodes) if points is None else points

        self.channels, tables = [], []
        if emission.share < 1:
            tables.append(self._moments(emission.tuning, points))
            likelihood = emission.likelihood.for_decoding(exposure, tables[0])
            weight = emission.tempering * (1 - emission.share)
            self.channels.append(Channel(weight, likelihood, emission.tuning))
        if emission.share > 0 and emission.correlated is not None:
            self.channels.append(
                Channel(emission.tempering * emission.share, *emission.correlated[1:])
            )
            tables.append(self._moments(emission.correlated[2], points))

        terms = [c.likelihood.coefficients(m) for c, m in zip(self.channels, tables, strict=True)]
        pairs = [(c.weight, *term) for c, term in zip(self.channels, terms, strict=True)]
        columns = [weight * part for weight, linear, _ in pairs for part in linear]
        if emission.correction is not None:
            columns.append(self._wide.new_tensor(emission.correction.weights))
        columns.append(
            torch.stack([w * c.sum(dim=1, keepdim=True) for w, _, c in pairs]).sum(dim=0)
        )
        if emission.share < 1:
            columns.append(-pairs[0][0] * pairs[0][2])
        weights = torch.cat(columns, dim=1)
        # What all nodes share cancels in the posterior, and would cost float32 its digits.
        self._shared = weights.mean(dim=0)
        self.weights = ((weights - self._shared) / math.log(2)).to(like.dtype)

    def _coordinates(self, labels: np.ndarray) -> np.ndarray:
        return self.emission.tuning.kernel.coordinates(self.manifold.embed(labels))

    def _moments(self, tuning: TuningCurves, points: np.ndarray) -> Moments:
        return tuning.moments(self._wide.new_tensor(points), self.exposure)

    def features(self, bins: Bins, like: Tensor | None = None) -> Tensor:
        """(rows, features), to go with `weights`."""
        like = self.like if like is None else like

        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(like.device, like.dtype)

        columns = [
            s for c in self.channels for s in c.likelihood.statistics(tensor(c.values(bins)))
        ]
        correction, there = self.emission.correction, np.ones((len(bins.activity), 1))
        if correction is not None and bins.scores is not None:
            inputs = (tensor(bins.scores) - like.new_tensor(correction.centre)) @ like.new_tensor(
                correction.projection
            )
            columns += [inputs, 1 + 0 * inputs[:, :1]]
        if not np.isnan(bins.activity.sum()):
            return torch.cat([*columns, tensor(there)], dim=1)
        missing = np.isnan(bins.activity)
        there = ~missing.all(axis=1, keepdims=True)
        columns.append(tensor(there))
        if self.emission.share < 1:
            columns.append(tensor(missing & there))
        return torch.cat(columns, dim=1).nan_to_num_(0)

    def log_base(self, bins: Bins, at_nodes: bool) -> float:
        """What the log-likelihood of these bins lacks, at the nodes or at sigma points."""
        total = self._wide.new_zeros(())
        for channel in self.channels:
            values = self._wide.new_tensor(channel.values(bins))
            total += channel.weight * channel.likelihood.log_base(values).nansum()
        if at_nodes:
            features = self.features(bins, self._wide).sum(dim=0)
            total += features @ self._shared[: len(features)]
        return float(total)

    def reader(self, source: Source, n_rows: int) -> Reader:
        """Reads the likelihood of these rows at sigma points."""
        width = max(len(self.emission.tuning.inducing), len(self.emission.tuning.level))
        cells = 2**19 if self.like.device.type == "cpu" else 2**26

        def read(rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            results = []
            for span in blocks(n_rows, width, 2**23):  # so many rows are fetched at once
                first, last = np.searchsorted(rows, [span.start, span.stop])
                if first == last:
                    continue
                bins = source(span).take(rows[first:last] - span.start)
                for part in blocks(last - first, width * points.shape[1], cells):
                    results.append(self._read(bins.take(part), points[first:last][part]))
            values, gram = (torch.cat(parts).cpu().numpy() for parts in zip(*results, strict=True))
            return values, gram

        return read

    def _read(self, bins: Bins, points: np.ndarray) -> tuple[Tensor, Tensor]:
        n, d = len(points), points.shape[1] // 2
        values, gram = self._wide.new_zeros(points.shape[:2]), self._wide.new_zeros((n, d, d))
        coordinates = self._coordinates(points)
        for channel in self.channels:
            weight, likelihood, tuning = channel
            moments = self._moments(tuning, coordinates)
            statistics = likelihood.statistics(self._wide.new_tensor(channel.values(bins)))
            linear, constant = likelihood.coefficients(moments)
            present = ~statistics[0].isnan()[:, None]
            values += weight * (constant * present[..., : constant.shape[-1]]).sum(dim=2)
            for statistic, coefficient in zip(statistics, linear, strict=True):
                values += weight * (coefficient @ statistic.nan_to_num(0)[..., None])[..., 0]
            centre = Moments(moments.mean[:, :1], moments.variance[:, :1])
            slopes = moments.mean[:, 1 : d + 1] - moments.mean[:, d + 1 :]
            slopes = likelihood.whiten(slopes, centre) * present
            gram += weight * slopes @ slopes.mT
        return values, gram
