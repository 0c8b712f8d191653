"""From a guess on the nodes to a Gaussian for each row, by a smoother or by a filter."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm

from skmanifold.backend import Backend
from skmanifold.emissions.at_points import PointLikelihood
from skmanifold.emissions.base import Recording
from skmanifold.emissions.emission import Emission
from skmanifold.inference.gaussian.kalman import Filter, Filtered, Rows
from skmanifold.inference.gaussian.path import Path, PathSolver
from skmanifold.inference.gaussian.refine import Quadratic, Refinement, refine
from skmanifold.inference.gaussian.walk import Start
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.calibration import Calibration
from skmanifold.posteriors.gaussian import GaussianMarginals, Joint
from skmanifold.posteriors.readout import Readout
from skmanifold.posteriors.smoother import Smoothed, Smoother
from skmanifold.priors import Dynamics, Walk
from skmanifold.rows import blocks

# The smoother takes this many rows times dimensions at once, and this many rows more on each side,
# which is far more than a path remembers.
WINDOW, OVERLAP = 100_000, 1000
# The filter holds this many features of its rows at once.
FILTERED_CELLS = 2**23


@saved_as("refiner")
@dataclass(frozen=True)
class Refiner:
    """A model's parts, with the tensors that they become on a backend."""

    emission: Emission
    dynamics: Dynamics
    calibration: Calibration
    smear: np.ndarray
    rule: Refinement
    backend: Backend

    @property
    def walk(self) -> Walk:
        return cast(Walk, self.dynamics)

    @cached_property
    def start(self) -> Smoother:
        """On the nodes, with a likelihood that cannot fall between them."""
        return Smoother(self.emission.simplified(smear=self.smear), self.dynamics, self.backend)

    @cached_property
    def readout(self) -> Readout:
        return Readout(self.dynamics, Calibration(), self.backend)

    @cached_property
    def likelihood(self) -> PointLikelihood:
        settled, like = self.emission.settled(self.start.states), self.backend.like
        # Only in many dimensions are inducing points far enough apart for float32.
        like = like if self.backend.rough and not self.walk.grid.covers_manifold else like.double()
        return PointLikelihood(settled, self.walk.grid.manifold, like)

    @cached_property
    def label_range(self) -> Start | None:
        """Unless rows are independent, and so have each felt it already."""
        return Start.of(self.walk) if self.walk.temporal else None

    def doubt(self, points: np.ndarray) -> np.ndarray:
        like = self.backend.like.double()
        return PointLikelihood(self.emission, self.walk.grid.manifold, like).doubt(points)

    def guess(self, weights: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """From weights on the nodes: a point, and a variance along each tangent."""
        grid = self.walk.grid
        # A posterior that is spread over k nodes is about k^(1/d) of them wide.
        nodes = (1 / torch.square(weights).sum(dim=0)).cpu().numpy().astype(float)
        variance = nodes[:, None] ** (2 / grid.dimension) * grid.spacing**2 / 12
        return self.readout.mean(weights), variance

    def _guesses(self, on_nodes: Smoothed) -> tuple[np.ndarray, np.ndarray]:
        points = np.empty((on_nodes.n_rows, self.walk.grid.nodes.shape[1]))
        variance = np.empty((on_nodes.n_rows, self.walk.grid.dimension))
        for segment in on_nodes.segments():
            points[segment.rows], variance[segment.rows] = self.guess(segment.posterior)
        return points, variance

    def _shown(self, windows: Iterator[slice], n_rows: int) -> Iterator[slice]:
        with tqdm(
            total=n_rows, desc="refining", unit="bin", disable=not self.backend.verbose
        ) as bar:
            for rows in windows:
                yield rows
                bar.update(rows.stop - rows.start)

    def smooth(self, recording: Recording, steps: np.ndarray) -> GaussianMarginals:
        """Each row given all rows."""
        points, variance = self._guesses(Smoothed(self.start, recording, steps, None))
        (n, d), overlap = variance.shape, self.walk.temporal * OVERLAP
        covariance, site = np.empty((n, d, d)), Quadratic.zeros(n, d)
        unsettled = self.rule.unsettled * bool(self.backend.rough)
        for rows in self._shown(blocks(n, d, WINDOW), n):
            wide = slice(max(0, rows.start - overlap), min(n, rows.stop + overlap))
            solver = PathSolver(self.walk, np.concatenate([[np.inf], steps[wide][1:]]))
            read, guess = self.likelihood.reader(recording, wide), (points[wide], variance[wide])
            *moments, found = refine(
                self.rule, solver.start, read, solver, *guess, self.walk.temporal, unsettled
            )
            for whole, part in zip((points, covariance, *site), (*moments, *found), strict=True):
                whole[rows] = part[rows.start - wide.start : rows.stop - wide.start]
        path = Path(self.walk, steps, points, site)
        return self.calibrated(points, Joint(self.emission, recording, covariance, path=path))

    def filter(self, recording: Recording, steps: np.ndarray, lag: int) -> GaussianMarginals:
        """Each row given those up to `lag` after it."""
        points, variance = self._guesses(Smoothed(self.start, recording, steps, 0))
        kalman, parts = Filter(self.walk, self.rule, lag, self.backend.rough > 0), []
        state, width = kalman.empty, self.start.likelihood.weights.shape[1]
        for rows in self._shown(blocks(len(steps), width, FILTERED_CELLS), len(steps)):
            read = self.likelihood.reader(recording.take(rows), slice(0, rows.stop - rows.start))
            state, found = kalman(state, Rows(steps[rows], read, points[rows], variance[rows]))
            parts.append(found)
        filtered = Filtered(*map(np.concatenate, zip(*parts, strict=True)))
        points, covariance = filtered.lagged(steps)
        bound = float(filtered.bounds.sum())
        return self.calibrated(points, Joint(self.emission, recording, covariance, bound))

    def calibrated(self, points: np.ndarray, joint: Joint) -> GaussianMarginals:
        covariance, trend = joint.covariance, self.calibration.trend
        if trend:
            points, covariance = trend(self.label_range, self.doubt(points), points, covariance)
        return GaussianMarginals(self.walk.grid, points, covariance, self.calibration, joint)
