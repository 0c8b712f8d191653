"""A decoder on a few states and pooled bins, so small that hundreds of variants run as a batch.

The variants' log-likelihoods are `features @ weights`, of (bins, n) and (n, states, variants).
"""

import math

import numpy as np
import torch
from torch import Tensor

from skmanifold.decoder.adapting.drift import JUDGED_PARTS, JUDGED_ROWS, Drift
from skmanifold.inference.grid.scan import scan
from skmanifold.inference.grid.smoother import FLOOR
from skmanifold.inference.grid.transition import Moves
from skmanifold.neighbours import kmeans, nearest
from skmanifold.priors.dynamics import Markov
from skmanifold.rows import blocks, run_lengths, runs_of

# States with like tuning and labels are merged into this many, from this many draws of them.
STATES, DRAWS = 64, 2000
# Up to this many rows make a bin, as long as neighbouring bins' tuning correlates this well.
MOST_POOLED, ALIKE = 8, 0.55
# About this many bins are enough. Each may start afresh, with this chance.
MOST_BINS, JUMP = 750, 1e-3


class Sketch:
    """`merging` takes a table at the drift's states to these, which had `visits` in training."""

    def __init__(self, drift: Drift) -> None:
        signatures, visits = drift.signatures(drift.noise), drift.visits
        drawn = visits.cumsum().searchsorted((np.arange(DRAWS) + 0.5) / DRAWS * visits.sum())
        centres = kmeans(signatures[drawn], STATES, np.random.default_rng(0), path=True)
        group = nearest(signatures, centres)[0]
        members = 1.0 * (group == np.unique(group))
        self.visits = visits @ members
        self.merging = (members * visits[:, None] / self.visits).T

        merged = self.merging @ signatures
        for size in range(MOST_POOLED, 0, -1):
            transition = self.merging @ _ahead(drift, members, size)
            if (self.visits @ (merged * (transition @ merged - ALIKE * merged))).sum() > 0:
                break
        chain = Markov(drift.dynamics.grid, self.visits, transition, jump=JUMP)
        self._moves = Moves(chain, drift.backend.like)

        most = min(JUDGED_ROWS, size * MOST_BINS)
        self._rows, steps = runs_of(drift.newer.steps, most, JUDGED_PARTS)
        self._firsts = np.flatnonzero(run_lengths(steps > size) % size == 0)
        # Into each bin, and on from the last. Variants are scanned as chunks, which these part.
        self._steps = np.append(np.where(steps[self._firsts] > size, np.inf, 1), np.inf)

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """The sums in each bin, of values for all of the newer rows."""
        return np.add.reduceat(values[self._rows], self._firsts)

    def evidence(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each variant's log-probability of the bins."""
        found = []
        for part in blocks(weights.shape[2], len(features) * len(self.visits), 2**22):
            _, joint, peak = self._forward(features, weights[..., part])
            found.append((joint.sum(dim=1).log() + peak).double().sum(dim=0))
        return torch.cat(found).cpu().numpy()

    def posteriors(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(variants, bins, states)"""
        values, joint, _ = self._forward(features, weights)
        joint *= self._scan(values, self._steps[:-1], backward=True)
        return (joint / joint.sum(dim=1, keepdim=True)).permute(2, 0, 1).contiguous().cpu().numpy()

    def _forward(self, features: np.ndarray, weights: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        like = self._moves.initial
        log = torch.tensordot(like.new_tensor(features), like.new_tensor(weights), 1)
        peak = log.amax(dim=1)
        values = log.sub_(peak[:, None]).clamp_(min=FLOOR * math.log(2)).exp_()
        return values, self._scan(values, self._steps[1:]).mul_(values), peak

    def _scan(self, values: Tensor, steps: np.ndarray, backward: bool = False) -> Tensor:
        first = torch.ones_like(self._moves.initial) if backward else self._moves.initial
        steps = np.broadcast_to(steps[:, None], (len(values), values.shape[2]))
        return scan(values, steps, self._moves, first, backward)


def _ahead(drift: Drift, table: np.ndarray, n_bins: int) -> np.ndarray:
    """What each state expects of a table at the states, this many bins later."""
    factors = drift.dynamics.factors(n_bins)
    if factors is None:
        return np.broadcast_to(drift.visits @ table, table.shape)
    for factor in factors[::-1]:
        table = factor @ table
    return table
