"""A bounded sample of held-out rows, on which any mode is calibrated when it is first asked for."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import torch

from skmanifold.decoder.methods.base import Model
from skmanifold.decoder.modes import Mode
from skmanifold.emissions.emission import Emission
from skmanifold.inputs.timeline import Clock
from skmanifold.likelihoods import Likelihood
from skmanifold.manifolds import Manifold
from skmanifold.neighbours import nearest
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import rows_left, run_lengths, runs_of


@saved_as("labelled_rows")
class LabelledRows(NamedTuple):
    """Screened activity, with a stand-in for each label that is not `known`."""

    activity: np.ndarray
    steps: np.ndarray
    labels: np.ndarray
    known: np.ndarray

    def pick(self, rows: np.ndarray, steps: np.ndarray) -> LabelledRows:
        return LabelledRows(self.activity[rows], steps, self.labels[rows], self.known[rows])

    def shortened(self, most: int) -> LabelledRows:
        """About that many: the starts of the stretches, or some of them if they are short."""
        if len(self.steps) <= most:
            return self
        return self.pick(*runs_of(self.steps, most, 4))


@saved_as("held_out")
class HeldOut(NamedTuple):
    """Rows, the model that was fitted without them, and its emission for any walk on the labels."""

    rows: LabelledRows
    model: Model
    on_labels: Emission


@saved_as("resampling")
class Resampling(NamedTuple):
    """Makes held-out rows over into those of another mode. `sequential` labels move smoothly."""

    sequential: bool
    #: A bin is split into at most this many parts to come near an exposure, or as many as it takes.
    parts: int = 8
    #: No more rows than this are made from those of one fold.
    most_rows: int = 12_000
    #: Rows that are this many bins apart are as good as independent.
    longest_stride: int = 32
    #: Short of that, their order is used if it brings the error under this share of theirs.
    worthwhile: float = 0.93
    #: How well the scans of these rows must agree.
    rough: float = 1e-4

    def exposure(self, wanted: float, n_rows: int) -> Fraction:
        """The nearest that can be made from this many rows."""
        if wanted < 1 / self.parts:
            return Fraction(1, min(round(1 / wanted), self.most_rows // 30))
        return Fraction(min(wanted, max(1, n_rows // 30))).limit_denominator(self.parts)

    def __call__(
        self,
        rows: LabelledRows,
        mode: Mode,
        exposure: Fraction,
        likelihood: Likelihood,
        space: Manifold,
    ) -> LabelledRows:
        rng = np.random.default_rng(0)
        rows = rows._replace(activity=rows.activity.astype(float))
        if exposure != 1:
            rows = rows.shortened(self.most_rows // exposure.denominator)
            rows = rows if self.sequential else _with_neighbours(rows, math.ceil(exposure), space)
            rows = _rebinned(rows, exposure, likelihood, space, rng)
        if mode.stride > self.longest_stride:
            return rows._replace(steps=np.full(len(rows.steps), np.inf))
        if mode.stride > 1:
            rows = _thinned(rows, mode, rng)
        steps, finite = rows.steps.copy(), np.isfinite(rows.steps)
        steps[finite] = (
            Clock(1.0).rounded(mode.step * steps[finite]) if mode.step != 1 else steps[finite]
        )
        return rows._replace(steps=steps)


def _with_neighbours(rows: LabelledRows, n: int, space: Manifold) -> LabelledRows:
    """Each trial as a stretch of the n whose labels are nearest, so that bins can be summed."""
    known = np.flatnonzero(rows.known)
    vectors = space.embed(rows.labels[known]) / space.size(rows.labels[known])
    near = known[nearest(vectors, vectors, n)[0]]
    own, steps = near[:, :1].repeat(near.shape[1]), np.ones(near.shape)
    steps[:, 0] = np.inf
    return rows.pick(own, steps.ravel())._replace(activity=rows.activity[near.ravel()])


def _split(
    activity: np.ndarray, n: int, likelihood: Likelihood, rng: np.random.Generator
) -> np.ndarray:
    """Each row as n that sum to it, and that are as noisy as so short a bin would be."""
    if likelihood.counts:
        counts = np.rint(np.nan_to_num(activity)).astype(int)
        parts = rng.multinomial(counts, np.full(n, 1 / n)) + 0 * activity[..., None]
    else:
        variance = likelihood.variance(torch.from_numpy(activity)).numpy()
        noise = rng.standard_normal((*activity.shape, n)) * np.sqrt(variance / n)[..., None]
        parts = activity[..., None] / n + noise - noise.mean(axis=2, keepdims=True)
    return parts.transpose(0, 2, 1).reshape(-1, activity.shape[1])


def _rebinned(
    rows: LabelledRows,
    exposure: Fraction,
    likelihood: Likelihood,
    space: Manifold,
    rng: np.random.Generator,
) -> LabelledRows:
    """Bins of that length within each run of regular rows, labelled at their middles."""
    width, n = exposure.numerator, exposure.denominator
    parts = _split(rows.activity, n, likelihood, rng) if n > 1 else rows.activity
    breaks = np.repeat(rows.steps != 1, n) & (np.arange(len(parts)) % n == 0)
    first = np.flatnonzero((run_lengths(breaks) % width == 0) & (rows_left(breaks) >= width - 1))
    activity = parts[first[:, None] + np.arange(width)].sum(axis=1)

    own = (first + width // 2) // n
    offset = (first + width / 2) / n - 0.5 - own
    other = np.clip(own + np.sign(offset).astype(int), 0, len(rows.steps) - 1)
    other = np.where((rows.steps[np.maximum(own, other)] == 1) & rows.known[other], other, own)
    tangents = np.abs(offset)[:, None] * space.log(rows.labels[own], rows.labels[other])
    steps = np.where(breaks[first], np.inf, 1.0)
    return LabelledRows(activity, steps, space.exp(rows.labels[own], tangents), rows.known[own])


def _thinned(rows: LabelledRows, mode: Mode, rng: np.random.Generator) -> LabelledRows:
    """All rows, dealt at random into `stride` sequences, as a shuffled KFold deals them."""
    hands = rng.integers(int(mode.stride), size=len(rows.steps))
    order, restarts = hands.argsort(kind="stable"), np.isinf(rows.steps)
    clock, stretch = np.where(restarts, 0, rows.steps).cumsum()[order], restarts.cumsum()[order]
    follows = (np.diff(hands[order], prepend=-1) == 0) & (np.diff(stretch, prepend=-1) == 0)
    elapsed = Clock(1.0).rounded(np.where(follows, np.diff(clock, prepend=0), 1))
    return rows.pick(order, np.where(follows, elapsed if mode.timed else mode.stride, np.inf))
