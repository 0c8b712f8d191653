"""The ways in which a posterior on nodes may be reshaped: narrowed or blurred, with a tail."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.decoder.methods.base import Run
from skmanifold.decoder.methods.honesty import Reshaped
from skmanifold.inference.grid.transition import MatrixProduct, transposed
from skmanifold.memo import Memo
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.calibration import Calibration
from skmanifold.posteriors.nodes import NodeMarginals
from skmanifold.posteriors.readout import Placement, blurring
from skmanifold.rows import spread


@saved_as("blurs")
class Blurs(NamedTuple):
    """In units of the held-out error: the blur at a width of 1, and the tail's."""

    core: float = 0.4
    tail: float = 1.2
    #: A tail takes at most this share. What it asks beyond that widens it, twice for each so much.
    most_tail: float = 0.5
    tail_doubling: float = 0.125
    #: Neighbouring rows say much the same, so only this many of them are scored.
    scored_rows: int = 1200


class NodeFamily:
    """Held-out rows under each reshaping. Each narrowing and each blur is worked out once."""

    def __init__(self, runs: list[Run], decoded: Iterable[NodeMarginals], blurs: Blurs) -> None:
        readouts, cells, labels = [], [], []
        for run, marginals in zip(runs, decoded, strict=True):
            rows = run.scored[spread(len(run.scored), blurs.scored_rows // len(runs))]
            states = torch.cat([s.posterior for s in marginals.weights.segments()], dim=1)
            cells.append(marginals.readout.cells(states[:, rows]))
            labels.append(run.labels[rows])
            readouts.append(marginals.readout)
        self.readout, self.truth = readouts[0], np.concatenate(labels)
        self.plain = torch.cat(cells, dim=1)

        grid, mean = self.readout.grid, self.readout.mean(self.plain)
        errors, pool = np.abs(grid.manifold.log(mean, self.truth)), grid.manifold.pool
        self.placement = Placement.of(grid, self.truth, mean)
        self.core_blur = blurs.core * pool(np.median(errors, axis=0)) / 0.6745
        self.tail_blur = blurs.tail * np.sqrt(pool((errors**2).mean(axis=0)) + grid.spacing**2)
        self.blurs, self._made = blurs, Memo()

    def __call__(self, width: float, tail: float) -> Reshaped:
        power, blur = 2.0 ** -min(width, 0), width * self.core_blur if width > 0 else None
        share = min(tail, self.blurs.most_tail)
        reach = 2 ** ((tail - share) / self.blurs.tail_doubling)
        cells = self._core(width)
        cells = torch.lerp(cells, self._tail(min(width, 0), reach), share) if tail else cells
        wide, keep_mean = reach * self.tail_blur if tail else None, power > 1 and self._mean_is_best
        calibration = Calibration(power, share, blur, wide, keep_mean=keep_mean)
        log_error = np.log(self._error(cells) + 1e-300)
        return Reshaped(calibration, log_error, *self.placement.score(cells))

    def _error(self, cells: Tensor) -> float:
        return self.readout.grid.manifold.distance(self.readout.mean(cells), self.truth).mean()

    @cached_property
    def _mean_is_best(self) -> bool:
        """The mode can be noisier than the mean, or nearer, as where labels take few values."""
        narrowed = self.readout.narrow(self.plain, 2.0, keep_mean=False)
        return bool(self._error(self.plain) < self._error(narrowed))

    def _blur(self, width: np.ndarray) -> MatrixProduct:
        return MatrixProduct(transposed(blurring(self.readout.grid, width)), self.readout.like)

    def _core(self, width: float) -> Tensor:
        if width > 0:
            return self._made.once(width, lambda: self._blur(width * self.core_blur)(self.plain))
        keep_mean = width < 0 and self._mean_is_best
        return self._made.once(
            width, lambda: self.readout.narrow(self.plain, 2.0**-width, keep_mean)
        )

    def _tail(self, width: float, reach: float) -> Tensor:
        widen = self._made.once(("blur", reach), lambda: self._blur(reach * self.tail_blur))
        return self._made.once((width, reach), lambda: widen(self._core(width)))
