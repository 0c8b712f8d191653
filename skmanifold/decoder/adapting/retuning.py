"""New tuning curves, with the old ones as their prior.

    new curve = gain · old curve + change

The change is a Gaussian process whose kernel is mostly the old population's own: a unit that moves
takes on tuning like that of the others. Each unit's amplitude is chosen on held-out blocks, and is
zero where the old curve does as well.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from skmanifold.tuning.sites import Sites

# The directions of change that are kept, and the share of them that is any smooth function.
RANK, SMOOTH_SHARE = 128, 0.15
# A change's prior is worth one of these numbers of rows. Alternate blocks of this many choose.
STIFFNESSES, BLOCKS = np.r_[2.0 ** np.arange(1, 12), 1e30], 10
# For counts it is worth these spikes at least, or a sparse unit would follow its every one.
PRIOR_SPIKES = 0.15
# A unit's gain is 1 as if by this many spikes.
GAIN_SPIKES = 2.0
# No rate falls below this share of the unit's mean, or of its own old value if that is lower.
FLOOR, OLD_FLOOR = 0.2, 0.5


def directions(tuned: np.ndarray, smooth: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """(sites, rank), whose products are the kernel, from curves and from smooth features."""
    parts, visits = [], visits / visits.sum()
    for part, share in ((tuned, 1 - SMOOTH_SHARE), (smooth, SMOOTH_SHARE)):
        centred = part - visits @ part
        parts.append(centred * np.sqrt(share / ((visits @ centred**2).sum() + 1e-30)))
    joined = np.hstack(parts)
    left = joined * np.sqrt(visits)[:, None]
    if len(joined) < joined.shape[1]:
        kept = left.T @ linalg.eigh(left @ left.T)[1][:, -RANK:]
        kept /= np.linalg.norm(kept, axis=0) + 1e-30
    else:
        kept = linalg.eigh(left.T @ left)[1][:, -RANK:]
    return np.column_stack([joined @ kept, np.full(len(joined), 0.3)])


def halves(n_rows: int) -> np.ndarray:
    """(2, rows): which of two sets of alternate blocks each row is in."""
    return np.arange(n_rows) * BLOCKS // n_rows % 2 == np.arange(2)[:, None]


class Change(NamedTuple):
    """(rank, units) weights, and how much each unit's lower the squared error of held-out rows."""

    weights: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(
        cls, grams: list[np.ndarray], crosses: list[np.ndarray], rates: np.ndarray | None
    ) -> Change:
        """From ΦᵀΦ and Φᵀ residuals in each half of the rows, and any counts' mean `rates`."""
        gains = np.zeros((len(STIFFNESSES), crosses[0].shape[1]))
        for own, other in ((0, 1), (1, 0)):
            values, vectors = linalg.eigh(grams[own])
            trials = vectors.T @ crosses[own] / (values[:, None] + STIFFNESSES[:, None, None])
            gram, cross = vectors.T @ grams[other] @ vectors, vectors.T @ crosses[other]
            gains += (trials * (2 * cross - gram @ trials)).sum(axis=1)
        if rates is not None:
            gains[:-1][STIFFNESSES[:-1, None] * rates < PRIOR_SPIKES] = -np.inf
        values, vectors = linalg.eigh(grams[0] + grams[1])
        best = STIFFNESSES[gains.argmax(axis=0)]
        weights = vectors @ (vectors.T @ (crosses[0] + crosses[1]) / (values[:, None] + best))
        return cls(weights, gains.max(axis=0))


class Scaling(NamedTuple):
    """For each unit, its activity now is `gain` times what it was, plus `offset`."""

    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls, activity: np.ndarray, curves: np.ndarray, visits: np.ndarray, noise: np.ndarray | None
    ) -> Scaling:
        """For rows that visit the curves' sites in these shares. Counts have no `noise`."""
        values, expected = np.ma.masked_invalid(activity), visits @ curves / visits.sum()
        mean, n_rows = values.mean(axis=0).filled(0), values.count(axis=0)
        if noise is None:
            gain = (n_rows * mean + GAIN_SPIKES) / (n_rows * expected + GAIN_SPIKES)
            return cls(gain, 0 * gain)
        variance = visits @ (curves - expected) ** 2 / visits.sum() + noise
        gain = np.sqrt(values.var(axis=0).filled(0) / variance)
        return cls(gain, mean - gain * expected)

    def __call__(self, curves: np.ndarray) -> np.ndarray:
        return self.gain * curves + self.offset


def retuned(
    prior: np.ndarray | float,
    features: np.ndarray,
    sites: Sites,
    values: np.ndarray,
    rates: np.ndarray | None = None,
) -> np.ndarray:
    """(sites, units): the prior, and what these rows' values add to it."""
    grams, crosses = [], []
    for half in halves(len(values)):
        rows, observed, sums, _ = sites.totals(values, half.astype(float))
        grams.append(features.T @ (features * rows[:, None]))
        crosses.append(features.T @ (sums - observed * prior))
    return prior + features @ Change.fit(grams, crosses, rates).weights


def as_rates(curves: np.ndarray, prior: np.ndarray, visits: np.ndarray) -> np.ndarray:
    """Kept above zero."""
    return np.maximum(curves, np.minimum(OLD_FLOOR * prior, FLOOR * np.average(prior, 0, visits)))
