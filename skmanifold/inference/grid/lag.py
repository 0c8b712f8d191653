"""Fixed-lag smoothing: each row's distribution given the rows up to a few after it."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from skmanifold.inference.grid.scan import BATCH_CELLS
from skmanifold.inference.grid.smoother import LogLikelihood, Segment, likelihood, marginals
from skmanifold.inference.grid.transition import Moves
from skmanifold.rows import blocks


def lagged_marginals(
    observed: LogLikelihood, steps: np.ndarray, moves: Moves, lag: int | None
) -> Iterator[Segment]:
    """Given `lag` later rows, or all of them if it is None."""
    for segment in marginals(observed, steps, moves, "all" if lag is None else "past"):
        later = slice(segment.start + 1, min(segment.rows.stop + (lag or 0), len(steps)))
        if lag and moves.temporal and later.start < later.stop:
            # Past the end there is nothing to see, as after a restart.
            padding = segment.rows.stop + lag - later.stop
            features = torch.nn.functional.pad(observed.features(later), (0, 0, 0, padding))
            ahead = np.concatenate([steps[later], np.full(padding, np.inf)])
            filtered = segment.posterior
            for rows in blocks(
                filtered.shape[1], len(filtered), 4 * BATCH_CELLS[features.device.type]
            ):
                seen = slice(rows.start, rows.stop + lag - 1)
                values = likelihood(observed.weights, features[seen])[0]
                filtered[:, rows] = look_ahead(filtered[:, rows], values, ahead[seen], moves)
        yield segment


def look_ahead(filtered: Tensor, values: Tensor, steps: np.ndarray, moves: Moves) -> Tensor:
    """Filtered distributions, (states, rows), given the likelihoods of the rows after each.

    `values` and `steps` start one row later than `filtered`, and end as many later as the lag.
    """
    n_rows, message = filtered.shape[1], torch.ones_like(filtered)
    for j in reversed(range(len(steps) - n_rows + 1)):
        rows = slice(j, j + n_rows)
        sent, levels = message.mul_(values[:, rows]), sorted(set(steps[rows].tolist()))
        message = moves(levels[0], backward=True)(sent)
        for level in levels[1:]:
            columns = torch.as_tensor(np.flatnonzero(steps[rows] == level), device=sent.device)
            message[:, columns] = moves(level, backward=True)(sent[:, columns])
    message *= filtered
    return message.div_(message.sum(dim=0))
