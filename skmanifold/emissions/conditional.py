"""What conditional training adds to each state's log-likelihood."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skmanifold.emissions.base import Bins, Places, Term, Weights
from skmanifold.persistence.plain import saved_as


@saved_as("conditional")
@dataclass(frozen=True)
class Conditional(Term):
    """learned[state] · [([scores, coming] - centre) @ projection, 1].

    Where a row may not see ahead, `causal_projection` puts in what is expected to come.
    """

    centre: np.ndarray
    projection: np.ndarray
    causal_projection: np.ndarray
    learned: np.ndarray

    def features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        assert bins.scores is not None
        scores, projection = bins.scores, self.causal_projection
        if bins.coming is not None:
            scores, projection = np.hstack([scores, bins.coming]), self.projection
        centred = like.new_tensor(scores - self.centre[: len(projection)])
        inputs = centred @ like.new_tensor(projection)
        return [torch.cat([inputs, 1 + 0 * inputs[:, :1]], dim=1)]  # all NaN in a missing row

    def weights(self, states: Places) -> Weights:
        return Weights([states.points.new_tensor(self.learned[states.rows])])
