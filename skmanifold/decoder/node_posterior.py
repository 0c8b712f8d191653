"""A posterior that is flat within each cell of the grid."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skmanifold.decoder.posterior import Posterior
from skmanifold.decoder.readout import Placement, Readout
from skmanifold.inference.grid import Segment, draw
from skmanifold.priors.base import Factors
from skmanifold.rows import blocks

# On a CPU, what fits a cache. A power of two would put all nodes of a row on one cache line.
BLOCK_CELLS = {"cpu": 230_000, "cuda": 50_000_000}


class NodePosterior(Posterior):
    """`segments` reruns the smoother. `paths` draws states, (rows, draws), if rows are coupled."""

    def __init__(
        self,
        readout: Readout,
        n_rows: int,
        flat: bool,
        segments: Callable[[], Iterator[Segment]],
        log_base: Callable[[], float],
        paths: Callable[[int, np.random.Generator], np.ndarray] | None = None,
    ) -> None:
        super().__init__(readout.grid, n_rows, flat, lambda: self._summary[-1] + log_base())
        self._readout, self._segments, self._paths = readout, segments, paths

    def _blocks(self) -> Iterator[tuple[slice, Tensor, float]]:
        """The smoother's weights in pieces that fit a cache, each segment's evidence once."""
        for rows, weights, log_evidence in self._segments():
            width = max(len(weights), len(self._grid.nodes))
            for part in blocks(weights.shape[1], width, BLOCK_CELLS[weights.device.type]):
                shifted = slice(rows.start + part.start, rows.start + part.stop)
                yield shifted, weights[:, part], 0.0 if part.start else log_evidence

    def _calibrated(self, weights: Tensor) -> tuple[np.ndarray, Tensor]:
        """The means, and the probabilities of the cells."""
        sharp = self._readout.sharpened(weights)
        return self._readout.mean(sharp), self._readout.blurred(sharp)

    @cached_property
    def _mean(self) -> np.ndarray:
        # Small arrays that outlive a segment would pin the heap that its large ones came from.
        means = np.empty((self._n_rows, len(self._grid.convention)))
        for rows, weights, _ in self._blocks():
            means[rows] = self._readout.mean(self._readout.sharpened(weights))
        return means

    @cached_property
    def _summary(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The modes, variances and log-evidence, in one pass that also settles the means."""
        grid, total = self._grid, 0.0
        means = np.empty((self._n_rows, len(grid.convention)))
        modes = np.empty(self._n_rows, dtype=np.intp)
        variance = np.full(self._n_rows, (grid.spacing**2).sum() / 12)
        for rows, weights, log_evidence in self._blocks():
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
            total += log_evidence
        self._mean = means
        return grid.nodes[modes], variance, total

    @property
    def _mode(self) -> np.ndarray:
        return self._summary[0]

    @property
    def _variance(self) -> np.ndarray:
        return self._summary[1]

    def _density_and_level(self, points: np.ndarray) -> np.ndarray:
        result = np.empty((2, self._n_rows))
        for rows, weights, _ in self._blocks():
            mean, cells = self._calibrated(weights)
            result[:, rows] = Placement.of(self._grid, points[rows], mean).score(cells)
        result[0] -= self._grid.log_volume
        return result

    def proba(self) -> np.ndarray:
        result = np.empty((self._n_rows, len(self._grid.nodes)))
        for rows, weights, _ in self._blocks():
            cells = self._readout.blurred(self._readout.sharpened(weights))
            out = torch.from_numpy(result[rows])
            out.copy_(cells.T.contiguous())
            out /= out.sum(dim=1, keepdim=True)
        return result

    def _cells(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """(rows, draws), with the sharpened weights as their marginals."""
        readout = self._readout
        if self._paths is None:
            cells = np.empty((self._n_rows, n), dtype=np.intp)
        else:
            cells = _follow(self._paths(n, rng), readout.to_cells, rng)
            if readout.power == 1:
                return cells
        for rows, weights, _ in self._blocks():
            after = readout.sharpened(weights).cpu().numpy()
            columns = np.broadcast_to(np.arange(after.shape[1])[:, None], cells[rows].shape)
            if self._paths is None:
                cells[rows] = draw(after, columns, rng)
                continue
            # A path keeps each cell as often as the new marginal allows: a maximal coupling.
            before, at = readout.cells(weights).cpu().numpy(), (cells[rows], columns)
            redrawn = rng.random(columns.shape) * before[at] > after[at]
            cells[rows][redrawn] = draw(np.maximum(after - before, 1e-30), columns[redrawn], rng)
        return cells

    def _sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        grid, readout, cells = self._grid, self._readout, self._cells(n, rng).T
        part = rng.choice(len(readout.blurs), cells.shape, p=[share for share, _ in readout.blurs])
        for i, (_, factors) in enumerate(readout.blurs):
            cells[part == i] = _follow(cells[part == i], factors, rng)
        within = rng.uniform(-0.5, 0.5, (*cells.shape, grid.dimension)) * grid.spacing
        return grid.manifold.exp(grid.nodes[cells], within)


def _follow(origins: np.ndarray, factors: Factors, rng: np.random.Generator) -> np.ndarray:
    """Where one random step through each of these matrices leads."""
    for matrix in map(sparse.csr_array, factors):
        cumulative = np.concatenate([[0], np.cumsum(matrix.data, dtype=float)])
        first, last = matrix.indptr[origins], matrix.indptr[origins + 1]
        found = np.searchsorted(cumulative, rng.uniform(cumulative[first], cumulative[last])) - 1
        origins = matrix.indices[found.clip(first, last - 1)]
    return origins
