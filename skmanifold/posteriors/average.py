"""The mean of several chains' posteriors, as one posterior on the nodes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import Backend
from skmanifold.inference.grid.paths import follow
from skmanifold.inference.grid.smoother import Segment
from skmanifold.inference.grid.transition import MatrixProduct, transposed
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.smoother import Kept, Smoothed


@saved_as("averaged")
@dataclass(frozen=True)
class Averaged(Kept):
    """Weights on the nodes. A path is that of one member, drawn at random.

    The mean of the members' bounds is a bound for their mixture, by Jensen's inequality.
    """

    members: list[Smoothed]

    @property
    def n_rows(self) -> int:
        return self.members[0].n_rows

    @property
    def backend(self) -> Backend:
        return self.members[0].backend

    def run(self) -> Iterator[Segment]:
        # Members cut a recording at different rows, so each has some that wait for the others.
        sources, start = [_on_nodes(member) for member in self.members], 0
        waiting = [torch.empty(0, 0)] * len(sources)
        while start < self.n_rows:
            log_evidence = 0.0
            for i, source in enumerate(sources):
                if not waiting[i].shape[1]:
                    waiting[i], gained = next(source)
                    log_evidence += gained / len(sources)
            n_rows = min(cells.shape[1] for cells in waiting)
            first, *others = (cells[:, :n_rows] for cells in waiting)
            yield Segment(start, sum(others, first) / len(sources), log_evidence)
            waiting, start = [cells[:, n_rows:] for cells in waiting], start + n_rows

    def log_base(self) -> float:
        return float(np.mean([member.log_base() for member in self.members]))

    def paths(self, n: int, rng: np.random.Generator) -> np.ndarray | None:
        chosen = rng.integers(len(self.members), size=n)
        cells = np.empty((self.n_rows, n), dtype=np.intp)
        for i in np.unique(chosen):
            member = self.members[i]
            if (states := member.paths(int((chosen == i).sum()), rng)) is None:
                return None
            cells[:, chosen == i] = follow(states, member.smoother.dynamics.to_nodes, rng)
        return cells


def _on_nodes(member: Smoothed) -> Iterator[tuple[Tensor, float]]:
    smoother = member.smoother
    to_nodes = MatrixProduct(transposed(smoother.dynamics.to_nodes), smoother.backend.like)
    return ((to_nodes(weights), evidence) for _, weights, evidence in member.run())
