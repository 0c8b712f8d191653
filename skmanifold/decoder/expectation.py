"""The step that adapting and learning without labels share: where a model puts each row."""

import numpy as np
import torch

from skmanifold.emissions.base import Bins
from skmanifold.neighbours import membership
from skmanifold.posteriors.smoother import Smoothed, Smoother
from skmanifold.rows import GOLDEN
from skmanifold.tuning.sites import Sites

# A row's posterior is carried on by this many of its quantiles.
QUANTILES = 8


def expect(smoother: Smoother, bins: Bins, steps: np.ndarray) -> tuple[Sites, float]:
    """Each row's shares of the states, and the rows' log-probability up to what `log_base` adds.

    The sites' `nearest` is one draw from each row's posterior.
    """
    index, log_evidence = np.empty((len(steps), QUANTILES), dtype=np.intp), 0.0
    every = np.arange(len(steps))
    levels = (np.arange(QUANTILES) + np.modf(every * GOLDEN)[0][:, None]) / QUANTILES
    for segment in Smoothed(smoother, bins, steps, None).segments():
        cumulative = segment.posterior.T.contiguous().cumsum(dim=1)
        wanted = cumulative.new_tensor(levels[segment.rows]) * cumulative[:, -1:]
        index[segment.rows] = torch.searchsorted(cumulative, wanted).cpu().numpy()
        log_evidence += segment.log_evidence
    points = smoother.states.points.cpu().numpy()
    shares = membership(index, np.full(index.shape, 1 / QUANTILES), len(points))
    return Sites(points, shares, index[every, every * 3 % QUANTILES]), log_evidence
