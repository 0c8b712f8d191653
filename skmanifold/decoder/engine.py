"""Runs a model on bins: joins its evidence and its prior to the inference that it uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from skmanifold.decoder.evidence import Source, exposed, prepare
from skmanifold.decoder.gaussian_posterior import GaussianPosterior, recolour
from skmanifold.decoder.model import Calibration, Model
from skmanifold.decoder.node_posterior import NodePosterior
from skmanifold.decoder.posterior import Posterior
from skmanifold.decoder.readout import Readout
from skmanifold.inference.gaussian import Pull, Quadratic, refine
from skmanifold.inference.grid import Evidence, Given, Segment, marginals, sample_paths
from skmanifold.inference.kalman import Filter
from skmanifold.inference.path import Path, PathSolver
from skmanifold.inference.transition import Moves
from skmanifold.priors.base import Walk
from skmanifold.rows import blocks
from skmanifold.threads import serial_blas

# Gaussian inference takes this many rows times dimensions at once, and this many rows more on
# each side, which is far more than a path remembers.
WINDOW, OVERLAP = 100_000, 1000
# The filter holds this many features of its rows at once.
FILTERED_CELLS = 2**23


class Engine:
    """A model made ready for one device and precision, which are those of `like`."""

    def __init__(
        self,
        model: Model,
        like: Tensor,
        moves: Moves | None = None,
        flat: bool = False,
        exposure: float = 1.0,
        verbose: bool = False,
    ) -> None:
        self.model = model = replace(model, emission=exposed(model.emission, exposure))
        self.like, self.flat, self.exposure, self.verbose = like, flat, exposure, verbose
        self.at_nodes, self.at_points = prepare(model, like, exposure)
        self.moves = moves or Moves(model.prior, like)
        # Gaussian inference starts from the nodes' answer as it is.
        calibration = model.calibration if model.inference == "grid" else Calibration()
        self.readout = Readout(model.prior, calibration, like)

    @property
    def walk(self) -> Walk:
        """The prior, for Gaussian inference."""
        assert isinstance(self.model.prior, Walk)
        return self.model.prior

    @cached_property
    def pull(self) -> Pull | None:
        """The labels' range, unless rows are independent and so have each felt it already."""
        return Pull.of(self.walk) if self.walk.temporal else None

    def evidence(self, source: Source) -> Evidence:
        return Evidence(self.at_nodes.weights, lambda rows: self.at_nodes.features(source(rows)))

    def segments(
        self, source: Source, steps: np.ndarray, given: Given = "all"
    ) -> Iterator[Segment]:
        """The weights on the prior's states, before calibration."""
        bar = tqdm(total=len(steps), desc="decoding", unit="bin", disable=not self.verbose)
        # The limit spans the yields, and so covers what a posterior does with each segment.
        with bar, serial_blas():
            for segment in marginals(self.evidence(source), steps, self.moves, given):
                bar.update(segment.posterior.shape[1])
                yield segment

    def log_base(self, source: Source, n_rows: int) -> float:
        """What the bound lacks that no label changes."""
        likelihood = self.at_nodes if self.model.inference == "grid" else self.at_points
        parts = blocks(n_rows, self.at_nodes.weights.shape[1], 2**21)
        return sum(likelihood.log_base(source(rows)) for rows in parts)

    def guess(self, weights: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Where Gaussian inference starts: a point, and a variance along each tangent."""
        grid = self.model.prior.grid
        # A posterior that is spread over k nodes is about k^(1/d) of them wide.
        nodes = (1 / torch.square(weights).sum(dim=0)).cpu().numpy().astype(float)
        variance = nodes[:, None] ** (2 / grid.dimension) * grid.spacing**2 / 12
        return self.readout.mean(weights), variance

    def posterior(self, source: Source, steps: np.ndarray, causal: bool = False) -> Posterior:
        n_rows, temporal = len(steps), self.model.prior.temporal
        segments = partial(self.segments, source, steps, "past" if causal else "all")
        log_base = partial(self.log_base, source, n_rows)
        if self.model.inference == "grid":
            paths = partial(sample_paths, self.evidence(source), steps, self.moves)
            coupled = paths if temporal and not causal else None
            return NodePosterior(self.readout, n_rows, self.flat, segments, log_base, coupled)

        grid = self.walk.grid
        points = np.empty((n_rows, grid.nodes.shape[1]))
        variance = np.empty((n_rows, grid.dimension))
        for rows, weights, _ in segments():
            points[rows], variance[rows] = self.guess(weights)
        if causal and temporal:
            covariance, bound = self._filter(source, steps, points, variance)
            return self.gaussian(points, covariance, lambda: bound + log_base())
        covariance, site = self._smooth(source, steps, points, variance)
        path = Path(self.walk, steps, points, site)
        return self.gaussian(
            points, covariance, lambda: path.bound() + log_base(), path.draw if temporal else None
        )

    def _smooth(
        self, source: Source, steps: np.ndarray, points: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, Quadratic]:
        """Refines `points` in place. Returns the covariances, and the likelihood around them."""
        (n, d), temporal = variance.shape, self.walk.temporal
        covariance, site = np.empty((n, d, d)), Quadratic.zeros(n, d)
        with tqdm(total=n, desc="refining", unit="bin", disable=not self.verbose) as bar:
            for rows in blocks(n, d, WINDOW):
                wide = slice(
                    max(0, rows.start - temporal * OVERLAP), min(n, rows.stop + temporal * OVERLAP)
                )
                solver = PathSolver(self.walk, np.concatenate([[np.inf], steps[wide][1:]]))
                read = self.at_points.reader(source, wide)
                *moments, found = refine(
                    solver.pull, read, solver, points[wide], variance[wide], temporal
                )
                for whole, part in zip(
                    (points, covariance, *site), (*moments, *found), strict=True
                ):
                    whole[rows] = part[rows.start - wide.start : rows.stop - wide.start]
                bar.update(rows.stop - rows.start)
        return covariance, site

    def gaussian(
        self,
        points: np.ndarray,
        covariance: np.ndarray,
        bound: Callable[[], float],
        draw: Callable[[int, np.random.Generator], np.ndarray] | None = None,
    ) -> GaussianPosterior:
        """The calibrated posterior with these means and covariances."""
        grid, calibration = self.model.prior.grid, self.model.calibration
        if calibration.trend:
            before, plain, doubts = covariance, draw, self.at_points.doubt(points)
            points, covariance = calibration.trend(self.pull, doubts, points, before)
            draw = plain and (lambda n, rng: recolour(plain(n, rng), before, covariance))
        return GaussianPosterior(grid, self.flat, points, covariance, calibration, bound, draw)

    def _filter(
        self, source: Source, steps: np.ndarray, points: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Filters `points` in place. Returns the covariances and the bound."""
        (n, d), kalman, bound = variance.shape, Filter(self.walk), 0.0
        covariance = np.empty((n, d, d))
        windows = list(blocks(n, self.at_nodes.weights.shape[1], FILTERED_CELLS))
        for rows in tqdm(windows, "filtering", unit="block", disable=not self.verbose):
            read = self.at_points.reader(source(rows).take, slice(0, rows.stop - rows.start))
            points[rows], covariance[rows], bounds = kalman(
                steps[rows], read, points[rows], variance[rows]
            )
            bound += bounds.sum()
        return covariance, bound
