"""From weights on a prior's states to calibrated probabilities of the grid's cells."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skmanifold.backend import Backend
from skmanifold.inference.grid.transition import MatrixProduct, transposed
from skmanifold.manifolds.grid import Factors, Grid
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.calibration import Calibration, Slip
from skmanifold.priors import Dynamics


def blurring(grid: Grid, width: np.ndarray | None) -> Factors:
    """The matrices of a Gaussian blur with these standard deviations."""
    return [] if width is None else grid.diffusion(width**2, keep_means=True)


def _slipping(grid: Grid, slip: Slip) -> Factors:
    moving, staying = sparse.diags_array(slip.share), sparse.diags_array(1 - slip.share)
    return [staying + moving @ sparse.csr_array(factor) for factor in blurring(grid, slip.width)]


@saved_as("readout")
@dataclass(frozen=True)
class Readout:
    """States to cells, then a calibration: a power, and a mixture of two blurs."""

    dynamics: Dynamics
    calibration: Calibration
    backend: Backend

    @property
    def grid(self) -> Grid:
        return self.dynamics.grid

    @property
    def like(self) -> Tensor:
        return self.backend.like

    @cached_property
    def cells(self) -> MatrixProduct:
        """(cells, rows) from (states, rows)."""
        return MatrixProduct(transposed(self.dynamics.to_nodes), self.like)

    @cached_property
    def blurs(self) -> list[tuple[float, Factors]]:
        """The share of the core and of any tail, with the matrices of each."""
        grid, calibration = self.grid, self.calibration
        slip = _slipping(grid, calibration.slip) if calibration.slip else []
        blurs = [(1 - calibration.tail, slip + blurring(grid, calibration.blur))]
        if calibration.tail:
            blurs.append((calibration.tail, blurring(grid, calibration.tail_blur)))
        return blurs

    def sharpened(self, weights: Tensor) -> Tensor:
        """(cells, rows) from (states, rows), before the blurs."""
        return self.narrow(self.cells(weights), self.calibration.power, self.calibration.keep_mean)

    @cached_property
    def _moments(self) -> Tensor:
        """Each cell's embedding at unit size, and its squared length: (cells, coordinates + 1)."""
        manifold, nodes = self.grid.manifold, self.grid.nodes
        vectors = manifold.embed(nodes)
        vectors = (vectors - vectors.mean(axis=0)) / manifold.size(nodes)
        return self.like.new_tensor(np.column_stack([vectors, (vectors**2).sum(axis=1)]))

    def narrow(self, cells: Tensor, power: float, keep_mean: bool) -> Tensor:
        """Times a Gaussian with each row's own mean and variance, raised to `power` - 1.

        A Gaussian posterior is thereby raised to `power`. A skewed one's mean moves toward its
        mode, unless `keep_mean` tilts it back by a step of Newton's method.
        """
        if power == 1:
            return cells
        mean, variance = self._spread(cells)
        slopes = torch.cat([mean, torch.full_like(mean[:1], -0.5)]) * ((power - 1) / variance)
        if keep_mean:
            moved, variance = self._spread(self._tilted(cells, slopes))
            slopes[:-1] += (mean - moved) / variance
        return self._tilted(cells, slopes)

    def _spread(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's mean embedding, and its variance in each dimension."""
        expected = self._moments.T @ cells
        mean = expected[:-1]
        variance = (expected[-1] - (mean * mean).sum(dim=0)).clamp_(min=1e-5)
        return mean, variance / self.grid.dimension

    def _tilted(self, cells: Tensor, slopes: Tensor) -> Tensor:
        bump = self._moments @ (slopes / math.log(2))
        bump.sub_(bump.amax(dim=0)).clamp_(min=-40).exp2_().mul_(cells)
        return bump.div_(bump.sum(dim=0))

    @cached_property
    def _blurs(self) -> list[MatrixProduct]:
        return [MatrixProduct(transposed(factors), self.like) for _, factors in self.blurs]

    def blurred(self, sharpened: Tensor) -> Tensor:
        """The probabilities of the cells."""
        core, *tail = (blur(sharpened) for blur in self._blurs)
        return tail[0].lerp_(core, self.blurs[0][0]) if tail else core

    @cached_property
    def _embedding(self) -> tuple[np.ndarray, np.ndarray, Tensor]:
        """An origin and a unit, and by them, where the blurs take each cell on average."""
        vectors = self.grid.manifold.embed(self.grid.nodes)
        origin, expected = vectors.mean(axis=0), []
        unit = self.grid.manifold.size(self.grid.nodes)
        for share, factors in self.blurs:
            part = share * (vectors - origin) / unit
            for factor in factors[::-1]:
                part = factor @ part
            expected.append(part)
        return origin, unit, self.like.new_tensor(np.sum(expected, axis=0).T)

    def _median(self, cells: Tensor) -> np.ndarray:
        """The embedding of least expected distance, by Weiszfeld's method.

        Between two arms of a maze, a mean would be a place that holds no probability.
        """
        vectors, squares = self._moments[:, :-1], self._moments[:, -1:]
        # Within a cell or two it is still a mean, which does not jump from node to node.
        soft, centre = (
            4 * float(torch.diff(vectors, dim=0).square().sum(dim=1).median()),
            vectors.T @ cells,
        )
        for _ in range(10):
            squared = torch.addmm(squares + (centre**2).sum(dim=0), vectors, centre, alpha=-2)
            weights = squared.relu_().add_(soft + 1e-9).rsqrt_().mul_(cells)
            centre = vectors.T @ weights / weights.sum(dim=0)
        return centre.T.cpu().numpy()

    def mean(self, sharpened: Tensor) -> np.ndarray:
        """The mean label of each row, which does not need the blurs to be carried out."""
        origin, unit, expected = self._embedding
        if not self.grid.manifold.smooth:
            return self.grid.manifold.project(self._median(sharpened) * unit + origin)
        return self.grid.manifold.project((expected @ sharpened).cpu().numpy().T * unit + origin)


class Placement(NamedTuple):
    """Where labels are in the grid.

    A cell's density is flat, so a region takes in a cell from the side that faces the mean, and
    `depth` is the share of its cell that comes before a label. Outside the grid, density falls by
    the factor exp(`log_decay`).
    """

    cells: np.ndarray
    depth: np.ndarray
    log_decay: np.ndarray

    @classmethod
    def of(cls, grid: Grid, points: np.ndarray, means: np.ndarray) -> Placement:
        manifold, cells = grid.manifold, grid.locate(points)
        centres = grid.nodes[cells]
        offset = manifold.log(centres, points) / grid.spacing
        inward = manifold.log(centres, means) / grid.spacing
        beyond = np.linalg.norm(offset - inward, axis=1) - np.linalg.norm(inward, axis=1)
        outside = np.maximum(np.abs(offset) - 0.5, 0) * manifold.bounded(points.shape[1])
        return cls(cells, (0.5 + beyond).clip(0, 1), -(outside**2).sum(axis=1) / 2)

    def score(self, probabilities: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The log-probability of each label's cell, and the mass that comes before the label."""
        cells = torch.as_tensor(self.cells, device=probabilities.device)
        own = probabilities.gather(0, cells[None])[0]
        level = own * own.new_tensor(np.exp(self.log_decay))
        denser = (probabilities - level).gt_(0).mul_(probabilities).sum(dim=0)
        mass = own.cpu().numpy().astype(float)
        log_probability = np.log(np.maximum(mass, 1e-30)) + self.log_decay
        return log_probability, denser.cpu().numpy() + mass * self.depth * (self.log_decay == 0)
