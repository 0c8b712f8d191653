"""Runs a model on bins: joins its evidence and its prior to the inference that it uses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from skmanifold.decoder.evidence import Source, exposed, prepare
from skmanifold.decoder.gaussian_posterior import GaussianPosterior
from skmanifold.decoder.model import Calibration, Model
from skmanifold.decoder.node_posterior import NodePosterior
from skmanifold.decoder.posterior import Posterior
from skmanifold.decoder.readout import Readout
from skmanifold.inference.gaussian import Quadratic, refine
from skmanifold.inference.grid import Evidence, Given, Segment, marginals, sample_paths
from skmanifold.inference.kalman import Filter
from skmanifold.inference.path import PathSolver
from skmanifold.inference.transition import Moves
from skmanifold.priors.base import Walk
from skmanifold.rows import blocks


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

    def evidence(self, source: Source) -> Evidence:
        return Evidence(self.at_nodes.weights, lambda rows: self.at_nodes.features(source(rows)))

    def segments(
        self, source: Source, steps: np.ndarray, given: Given = "all"
    ) -> Iterator[Segment]:
        """The weights on the prior's states, before calibration."""
        with tqdm(total=len(steps), desc="decoding", unit="bin", disable=not self.verbose) as bar:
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

        guesses = [self.guess(segment.posterior) for segment in segments()]
        points, variance = map(np.concatenate, zip(*guesses, strict=True))
        draw = None
        if causal and temporal:
            points, covariance, bound = self._filter(source, steps, points, variance)
        else:
            solver = PathSolver(self.walk, steps)
            read = self.at_points.reader(source, n_rows)
            with tqdm(desc="refining", unit="round", disable=not self.verbose) as bar:

                def solve(points: np.ndarray, site: Quadratic) -> tuple[np.ndarray, np.ndarray]:
                    bar.update()
                    return solver(points, site)

                points, covariance, site = refine(
                    solver.pull, read, solve, points, variance, temporal
                )
            bound = solver.bound(points, site)
            draw = partial(solver.draw, points) if temporal else None
        return self.gaussian(points, covariance, lambda: bound + log_base(), draw)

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
            scale = calibration.trend.scale(self.at_points.doubt(points))[:, None]
            covariance, plain = covariance * scale[..., None], draw
            draw = plain and (lambda n, rng: plain(n, rng) * np.sqrt(scale))
        return GaussianPosterior(grid, self.flat, points, covariance, calibration, bound, draw)

    def _filter(
        self, source: Source, steps: np.ndarray, points: np.ndarray, variance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        kalman, results = Filter(self.walk), []
        for span in tqdm(list(blocks(len(steps), 1, 1000)), "filtering", disable=not self.verbose):
            bins = source(span)
            for i, row in enumerate(range(span.start, span.stop)):
                read = self.at_points.reader(bins.take(slice(i, i + 1)).take, 1)
                results.append(
                    kalman.update(steps[row], read, points[row, None], variance[row, None])
                )
        means, covariances, bounds = zip(*results, strict=True)
        return np.concatenate(means), np.concatenate(covariances), sum(bounds)
