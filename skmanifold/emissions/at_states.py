"""An emission at a fixed set of states, where all rows are one matrix product."""

import math

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import tensor
from skmanifold.emissions.base import Bins, Places, Recording
from skmanifold.emissions.emission import Emission
from skmanifold.rows import blocks


class StateLikelihood:
    """log₂ p(row | state) = features[row] · weights[state], less what all states share.

    A row's features are those of each term, whether the row is there at all and, only where some
    activity is missing, each term's rare features.
    """

    def __init__(self, emission: Emission, states: Places, like: Tensor) -> None:
        self.emission, self.like = emission.settled(states), like
        n_states = len(states.points)
        parts = list(blocks(n_states, states.moments(emission.plain.curves).mean.shape[1]))
        # What all states share cancels in the posterior, and would cost float32 its digits.
        sample = self._joined(states.part(slice(None, None, len(parts))))
        self._shared = sample.mean(dim=0)
        self.weights = like.new_empty((n_states, len(self._shared)))
        for rows in parts:
            joined = self._joined(states.part(rows)) if len(parts) > 1 else sample
            self.weights[rows] = joined.sub_(self._shared).div_(math.log(2))

    def _joined(self, states: Places) -> Tensor:
        parts = [term.weights(states) for term in self.emission.terms]
        constant = states.points.new_zeros(len(states.points))
        for part in parts:
            constant += part.constant
        linear = [block for part in parts for block in part.linear]
        rare = [block for part in parts for block in part.rare]
        return torch.cat([*linear, constant[:, None], *rare], dim=1)

    def features(self, bins: Bins, like: Tensor | None = None) -> Tensor:
        """(rows, features), to go with `weights`."""
        like, terms = self.like if like is None else like, self.emission.terms
        columns = [block for term in terms for block in term.features(bins, like)]
        missing = np.isnan(bins.activity)
        if not np.count_nonzero(missing):
            return torch.cat([*columns, like.new_ones((len(missing), 1))], dim=1)
        blank = missing.all(axis=1, keepdims=True)
        columns.append(tensor(~blank, like))
        if (missing != blank).any() or (bins.surges is not None and bins.surges.any()):
            columns += [block for term in terms for block in term.rare_features(bins, like)]
        return torch.cat(columns, dim=1).nan_to_num_(0)

    def log_base(self, recording: Recording, n_rows: int) -> float:
        """What the product lacks of these rows' log-likelihood."""
        total = self.emission.log_base(recording, n_rows)
        for rows in blocks(n_rows, len(self._shared), 2**21):
            features = self.features(recording.take(rows), self._shared).sum(dim=0)
            total += float(features @ self._shared[: len(features)])
        return total
