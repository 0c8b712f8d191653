"""The forward pass one bin at a time, and the backward pass over the last few."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.decoder.methods.base import Follower
from skmanifold.emissions.base import Bins
from skmanifold.inference.grid.lag import look_ahead
from skmanifold.inference.grid.smoother import Segment, likelihood
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.nodes import NodeMarginals
from skmanifold.posteriors.readout import Readout
from skmanifold.posteriors.smoother import Smoother, Streamed


@saved_as("followed_bin")
class Followed(NamedTuple):
    """A bin, the step to it, its likelihood, and its weights given the bins up to it."""

    bins: Bins
    step: float
    values: Tensor
    filtered: Segment


@saved_as("node_follower")
@dataclass
class NodeFollower(Follower):
    """`recent` holds the latest bin and `lag` before it."""

    smoother: Smoother
    readout: Readout
    lag: int
    recent: list[Followed]

    def advance(self, bins: Bins, step: float) -> None:
        at_states, moves = self.smoother.likelihood, self.smoother.moves
        before = self.recent[-1].filtered.posterior if self.recent else moves.initial[:, None]
        values, peak = likelihood(at_states.weights, at_states.features(bins))
        joint = moves(step)(before).mul_(values)
        total = float(joint.sum())
        filtered = Segment(0, joint.div_(total), math.log(total) + math.log(2) * float(peak))
        self.recent.append(Followed(bins, step, values, filtered))
        del self.recent[: -self.lag - 1]

    def marginals(self, back: int) -> NodeMarginals:
        (bins, _, _, segment), *later = self.recent[-1 - back :]
        if later:
            values = torch.cat([each.values for each in later], dim=1)
            steps = np.array([each.step for each in later])
            weights = look_ahead(segment.posterior, values, steps, self.smoother.moves)
            segment = segment._replace(posterior=weights)
        return NodeMarginals(Streamed(self.smoother, bins, segment), self.readout)
