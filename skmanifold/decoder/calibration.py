"""Reshaping the posterior until its regions cover held-out labels as often as they say.

Two numbers are searched: a width, which sharpens or widens the core, and the share of a wide tail.
A posterior whose regions are honest to within chance is left as it is.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import chdtri

from skmanifold.decoder.engine import Engine
from skmanifold.decoder.evidence import Source
from skmanifold.decoder.fitter import Fitter, Settings
from skmanifold.decoder.gaussian_posterior import GaussianPosterior, radial_score, squared_distances
from skmanifold.decoder.model import Calibration, Slip
from skmanifold.decoder.readout import Placement, blurring
from skmanifold.decoder.training import Fold
from skmanifold.decoder.trend import Trend
from skmanifold.inference.transition import MatrixProduct, transposed
from skmanifold.priors.base import Walk
from skmanifold.rows import spread

#: About how many rows are held out, and in how many runs a fold, if nothing else needs them.
HELD_OUT, RUNS = 1500, 8
LEVELS = np.array([0.5, 0.9])
# Regions are honest if they miss their level by less than this many standard errors.
CHANCE = 2.3
# Neighbouring rows miss together, so short of this many a change must also gain these nats a row.
BEYOND_DOUBT, LEAST_GAIN = 4.0, 0.01
# Neighbouring rows say much the same, so on nodes only this many of them are scored.
SCORED_ROWS = 1200
# One nat a row is worth this miss in coverage, and this share of the mean's error, which
# narrowing moves.
POINTS_PER_NAT, ERROR_PER_NAT = 0.045, 0.02
# In units of the held-out error: the blur at a width of 1, and the tail's.
BLUR, TAIL_BLUR = 0.4, 1.2
# All of a cell's mass slips, by this many length scales, once its doubt is this much above usual.
SLIP, FULL_DOUBT = 0.25, 0.12
WIDTHS, TAILS = (-2.5, 6.0), (0.0, 0.5)

Run = tuple[Engine, Source, Fold]
#: (width, tail) -> the calibration, the log of its error, each row's log-density and level.
Family = Callable[[float, float], tuple[Calibration, float, np.ndarray, np.ndarray]]


def calibrate(fitter: Fitter, settings: Settings, folds: list[Fold]) -> Calibration:
    """For models with these settings, from the rows that the folds hold out."""
    if not folds:
        return Calibration()
    runs = [(*fitter.held_out(settings, fold), fold) for fold in folds]
    if runs[0][0].model.inference == "grid":
        prior = runs[0][0].model.prior
        slip = _slip(fitter) if isinstance(prior, Walk) and prior.temporal else None
        return _search(_on_nodes(fitter, runs), 0.0)._replace(slip=slip)
    return _search(*_gaussian(fitter, runs))


class Outcome(NamedTuple):
    """A calibration, its coverage less each level, its typical log-density, and its loss."""

    calibration: Calibration
    misses: np.ndarray
    log_density: float
    loss: float
    n_rows: int


def _search(family: Family, start: float) -> Calibration:
    """A pattern search from this width. A width and tail of zero change nothing."""

    @cache
    def outcome(width: float, tail: float) -> Outcome:
        calibration, log_error, log_density, levels = family(width, tail)
        misses = (levels[:, None] <= LEVELS).mean(axis=0) - LEVELS
        # Between rows that are both far out, how far should not decide.
        floor = np.partition(log_density, len(levels) // 50)[len(levels) // 50]
        typical = np.maximum(log_density, floor).mean()
        loss = (misses**2).sum() / POINTS_PER_NAT**2 + log_error / ERROR_PER_NAT - typical
        return Outcome(calibration, misses, typical, loss, len(levels))

    plain = outcome(0.0, 0.0)
    surprise = np.abs(plain.misses / np.sqrt(LEVELS * (1 - LEVELS) / plain.n_rows)).max()
    if surprise <= CHANCE:
        return plain.calibration
    point, stride = np.array([start, 0.0]), np.array([1.0, 0.125])
    limits = np.transpose([start + np.array(WIDTHS), TAILS])
    for _ in range(3):
        moved = True
        while moved:
            moved = False
            # The direction that the misses point in goes first, and the first gain is taken.
            core, outer = np.where(outcome(*point).misses < 0, 1, -1)
            for direction in ((core, outer), (core, 0), (0, outer), (-core, outer), (-core, 0)):
                trial = np.clip(point + stride * direction, *limits)
                if outcome(*trial).loss < outcome(*point).loss:
                    point, moved = trial, True
                    break
        stride /= 2
    best = outcome(*point)
    gains = best.log_density > plain.log_density + LEAST_GAIN
    return (best if gains or surprise > BEYOND_DOUBT else plain).calibration


def _slip(fitter: Fitter) -> Slip | None:
    """For the cells that are far less known than any that held-out rows could speak for."""
    grid, tuning = fitter.grid, fitter.plain.tuning
    doubts = (
        tuning.doubt(fitter.like.double().new_tensor(fitter.coordinates(grid.nodes))).cpu().numpy()
    )
    usual = np.average(doubts, weights=fitter.motion.visits.sum(axis=0))
    share = np.clip((doubts - 2 * usual) / FULL_DOUBT, 0, 1)
    if share.max() < 0.25 or not tuning.kernel.tuned:
        return None
    # How far the kernel's coordinates move for a unit step along each tangent coordinate.
    nudged = grid.manifold.exp(grid.nodes[0], np.diag(1e-3 * grid.spacing))
    moved = np.linalg.norm(fitter.coordinates(nudged) - fitter.coordinates(grid.nodes[:1]), axis=1)
    return Slip(share, SLIP * fitter.length_scale * 1e-3 * grid.spacing / moved)


def _gaussian(fitter: Fitter, runs: list[Run]) -> tuple[Family, float]:
    """The family, and the width that fits the median, however far from zero that is."""
    training, dimension, parts = fitter.training, fitter.grid.dimension, []
    for engine, source, fold in runs:
        posterior = engine.posterior(source, fold.steps)
        assert isinstance(posterior, GaussianPosterior)
        scored = training.weights[fold.rows] > 0
        points, covariance = (part[scored] for part in posterior.moments)
        labels = training.labels[fold.rows[scored]]
        parts.append((labels, engine.at_points.doubt(points), points, covariance))
    labels, doubts, *moments = map(np.concatenate, zip(*parts, strict=True))
    distances = partial(squared_distances, training.manifold, labels)
    trend = Trend.fit(doubts, distances(*moments), dimension)
    squared = distances(*(trend(runs[0][0].pull, doubts, *moments) if trend else moments))
    scale = max(float(np.median(squared) / chdtri(dimension, 0.5)), 1e-12)

    def family(width: float, tail: float) -> tuple[Calibration, float, np.ndarray, np.ndarray]:
        calibration = Calibration(float(2 ** (-width / dimension**0.5)), float(tail), trend=trend)
        log_density, levels = radial_score(squared, dimension, calibration)
        return calibration, 0.0, log_density, levels

    return family, float(np.log2(scale) * dimension**0.5)


def _on_nodes(fitter: Fitter, runs: list[Run]) -> Family:
    training, grid, like = fitter.training, fitter.grid, fitter.like
    readout, weights, labels, means = runs[0][0].readout, [], [], []
    for engine, source, fold in runs:
        segments = engine.segments(source, fold.steps)
        scored = np.flatnonzero(training.weights[fold.rows])
        scored = scored[spread(len(scored), SCORED_ROWS // len(runs))]
        states = torch.cat([segment.posterior for segment in segments], dim=1)[:, scored]
        weights.append(engine.readout.cells(states))
        labels.append(training.labels[fold.rows[scored]])
        means.append(engine.readout.mean(weights[-1]))
    truth, mean = np.concatenate(labels), np.concatenate(means)
    placement, errors = Placement.of(grid, truth, mean), np.abs(grid.manifold.log(mean, truth))
    typical = grid.manifold.pool(np.median(errors, axis=0)) / 0.6745
    tail_blur = TAIL_BLUR * np.sqrt(grid.manifold.pool((errors**2).mean(axis=0)) + grid.spacing**2)

    plain = torch.cat(weights, dim=1)

    def error(cells: torch.Tensor) -> float:
        return grid.manifold.distance(readout.mean(cells), truth).mean()

    @cache
    def mean_is_best() -> bool:
        """The mode can be noisier than the mean, or nearer, as where labels take few values."""
        return bool(error(plain) < error(readout.narrow(plain, 2.0, keep_mean=False)))

    @cache
    def sharpened(power: float) -> torch.Tensor:
        return readout.narrow(plain, power, power > 1 and mean_is_best())

    @cache
    def widen() -> MatrixProduct:
        return MatrixProduct(transposed(blurring(grid, tail_blur)), like)

    @cache
    def tails(power: float) -> torch.Tensor:
        return widen()(sharpened(power))

    @cache
    def cores(width: float) -> torch.Tensor:
        return MatrixProduct(transposed(blurring(grid, BLUR * width * typical)), like)(plain)

    def family(width: float, tail: float) -> tuple[Calibration, float, np.ndarray, np.ndarray]:
        power, blur = 2.0 ** -min(float(width), 0), BLUR * width * typical if width > 0 else None
        cells = cores(width) if width > 0 else sharpened(power)
        cells = torch.lerp(cells, tails(power), float(tail)) if tail else cells
        wide, keep_mean = tail_blur if tail else None, power > 1 and mean_is_best()
        calibration = Calibration(power, float(tail), blur, wide, keep_mean=keep_mean)
        return calibration, np.log(error(cells) + 1e-300), *placement.score(cells)

    return family
