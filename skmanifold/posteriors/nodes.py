"""A posterior that is flat within each cell of the grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import batch_cells
from skmanifold.inference.grid.paths import draw, follow
from skmanifold.manifolds.grid import Grid
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.base import Marginals
from skmanifold.posteriors.readout import Placement, Readout
from skmanifold.posteriors.smoother import Kept, Stored, Streamed
from skmanifold.rows import blocks

# On a CPU, what fits a cache. A power of two would put all nodes of a row on one cache line.
BLOCK_CELLS = {"cpu": 230_000, "cuda": 50_000_000}


@saved_as("node_marginals")
@dataclass
class NodeMarginals(Marginals):
    """Weights on states, and the way from them to calibrated probabilities of cells."""

    weights: Kept | Streamed | Stored
    readout: Readout

    @property
    def grid(self) -> Grid:
        return self.readout.grid

    @property
    def n_rows(self) -> int:
        return self.weights.n_rows

    def _blocks(
        self, rows: np.ndarray | None = None
    ) -> Iterator[tuple[slice | np.ndarray, Tensor]]:
        """The weights of these rows or of all, in pieces that fit a cache, and where each goes."""
        every = rows is None or np.array_equal(rows, np.arange(self.n_rows))
        for start, weights, _ in self.weights.segments():
            if rows is not None and not every:
                places = np.flatnonzero((rows >= start) & (rows < start + weights.shape[1]))
                weights = weights[:, rows[places] - start]
            width = max(len(weights), len(self.grid.nodes))
            for part in blocks(weights.shape[1], width, batch_cells(BLOCK_CELLS, weights)):
                into = slice(start + part.start, start + part.stop) if every else places[part]
                yield into, weights[:, part]

    def _calibrated(self, weights: Tensor) -> tuple[np.ndarray, Tensor]:
        """The means, and the probabilities of the cells."""
        sharp = self.readout.sharpened(weights)
        return self.readout.mean(sharp), self.readout.blurred(sharp)

    @cached_property
    def mean(self) -> np.ndarray:
        # Small arrays that outlive a segment would pin the heap that its large ones came from.
        means = np.empty((self.n_rows, len(self.grid.convention)))
        for rows, weights in self._blocks():
            means[rows] = self.readout.mean(self.readout.sharpened(weights))
        return means

    @cached_property
    def _summary(self) -> tuple[np.ndarray, np.ndarray]:
        """The modes and variances, in one pass that also settles the means."""
        grid = self.grid
        means = np.empty((self.n_rows, len(grid.convention)))
        modes = np.empty(self.n_rows, dtype=np.intp)
        variance = np.full(self.n_rows, (grid.spacing**2).sum() / 12)
        for rows, weights in self._blocks():
            mean, cells = self._calibrated(weights)
            modes[rows] = cells.max(dim=0).indices.cpu().numpy()
            # Squared distances add over the axes, so each needs only its own marginal.
            cells = cells.reshape(*grid.shape, -1)
            for i, (axis, part) in enumerate(grid.split(mean)):
                others = [j for j in range(len(grid.axes)) if j != i]
                marginal = (cells.sum(dim=others) if others else cells).cpu().numpy()
                squared = axis.manifold.squared_distances(axis.nodes, part)
                variance[rows] += np.einsum("ij,ij->j", marginal, squared)
            means[rows] = mean
        self.mean = means
        return grid.nodes[modes], variance

    @property
    def mode(self) -> np.ndarray:
        return self._summary[0]

    @property
    def variance(self) -> np.ndarray:
        return self._summary[1]

    @cached_property
    def bound(self) -> float:
        return sum(s.log_evidence for s in self.weights.segments()) + self.weights.log_base()

    def regimes(self, rows: np.ndarray) -> np.ndarray:
        result = np.empty((len(rows), self.readout.dynamics.n_regimes))
        for into, weights in self._blocks(rows):
            result[into] = weights.unflatten(0, (result.shape[1], -1)).sum(dim=1).T.cpu().numpy()
        return result

    def covariance(self, rows: np.ndarray) -> np.ndarray:
        grid = self.grid
        result = np.tile(np.diag(grid.spacing**2 / 12), (len(rows), 1, 1))
        for into, weights in self._blocks(rows):
            mean, cells = self._calibrated(weights)
            tangents = grid.manifold.log(mean[:, None], grid.nodes)
            result[into] += (tangents * cells.cpu().numpy().T[..., None]).mT @ tangents
        return result

    def score(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        result = np.empty((2, len(rows)))
        for into, weights in self._blocks(rows):
            mean, cells = self._calibrated(weights)
            result[:, into] = Placement.of(self.grid, points[into], mean).score(cells)
        result[0] -= self.grid.log_volume
        return result

    def proba(self, rows: np.ndarray) -> np.ndarray:
        result = np.empty((len(rows), len(self.grid.nodes)))
        for into, weights in self._blocks(rows):
            cells = (
                self.readout.blurred(self.readout.sharpened(weights)).T.contiguous().cpu().double()
            )
            torch.from_numpy(result)[into] = cells.div(cells.sum(dim=1, keepdim=True))
        return result

    def _cells(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """(rows, draws), with the sharpened weights as their marginals."""
        readout, paths = self.readout, self.weights.paths(n, rng)
        if paths is None:
            cells = np.empty((self.n_rows, n), dtype=np.intp)
        else:
            cells = follow(paths, readout.dynamics.to_nodes, rng)
            if readout.calibration.power == 1:
                return cells
        for rows, weights in self._blocks():
            after = readout.sharpened(weights).cpu().numpy()
            columns = np.broadcast_to(np.arange(after.shape[1])[:, None], cells[rows].shape)
            if paths is None:
                cells[rows] = draw(after, columns, rng)
                continue
            # A path keeps each cell as often as the new marginal allows: a maximal coupling.
            before, at = readout.cells(weights).cpu().numpy(), (cells[rows], columns)
            redrawn = rng.random(columns.shape) * before[at] > after[at]
            cells[rows][redrawn] = draw(np.maximum(after - before, 1e-30), columns[redrawn], rng)
        return cells

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        grid, readout, cells = self.grid, self.readout, self._cells(n, rng).T
        part = rng.choice(len(readout.blurs), cells.shape, p=[share for share, _ in readout.blurs])
        for i, (_, factors) in enumerate(readout.blurs):
            cells[part == i] = follow(cells[part == i], factors, rng)
        within = rng.uniform(-0.5, 0.5, (*cells.shape, grid.dimension)) * grid.spacing
        return grid.manifold.exp(grid.nodes[cells], within)
