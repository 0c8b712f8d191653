"""Telling an artefact from a burst, and from the response to a rare stimulus."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from skmanifold.neighbours import nearest
from skmanifold.rows import blocks, spread

# An extreme row is a response if this share of the rows with the nearest labels are extreme too.
NEIGHBOURS, AGREEING = 8, 0.3
# Or if no ordinary row's label is near it: beyond this many of the usual spaces between labels,
# and this share of their spread.
SPACES, APART = 6.0, 0.25
# The usual activity at a label is the mean of this many rows.
PROFILE_ROWS = 40


def fit_pattern(counts: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(rows, rates): whether a row's spikes are shared among the units as in that row of rates.

    It must be so at least twice as nearly as they are shared evenly, which an artefact's are.
    """
    shares = np.nan_to_num(counts)
    shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    own = xlogy(shares, shares).sum(axis=1, keepdims=True)
    divergence = own - shares @ np.log(rates / rates.sum(axis=1, keepdims=True)).T
    return 2 * divergence < own + np.log(counts.shape[1])


def judge(
    activity: np.ndarray, places: np.ndarray, labelled: np.ndarray, extreme: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the labelled rows that are extreme: those that their label predicts, and the bursts.

    `places` are the labels, embedded at unit size.
    """
    suspects, ordinary = labelled[extreme[labelled]], labelled[~extreme[labelled]]
    if not len(suspects) or len(ordinary) < 2:
        return suspects, suspects[:0]
    near, squared = nearest(places[suspects], places[ordinary], PROFILE_ROWS)
    some = places[ordinary[spread(len(ordinary), 200)]]
    space = np.median(nearest(some, places[ordinary], 2)[1][:, 1])
    alone = squared[:, 0] > max(APART**2, SPACES**2 * space)
    real = alone | _repeated(places, labelled, extreme)

    bursts = np.zeros(len(suspects), dtype=bool)
    for i in np.flatnonzero(~real) if not (activity < 0).any() else ():
        profile = np.nan_to_num(activity[ordinary[near[i]]]).mean(axis=0, keepdims=True)
        bursts[i] = fit_pattern(activity[suspects[i], None], profile + 1 / PROFILE_ROWS)[0, 0]
    return suspects[real], suspects[bursts]


def _repeated(places: np.ndarray, labelled: np.ndarray, extreme: np.ndarray) -> np.ndarray:
    """Whether the rows whose labels are nearest to each extreme row's are often extreme too.

    Its own episode does not count. All rows that tie do, as those of one condition will.
    """
    suspects, episodes = labelled[extreme[labelled]], np.cumsum(~extreme)
    known, odd = places[labelled], extreme[labelled]
    result = np.empty(len(suspects), dtype=bool)
    for part in blocks(len(suspects), len(labelled)):
        rows = suspects[part]
        squared = cdist(places[rows], known, "sqeuclidean")
        squared[odd & (episodes[rows, None] == episodes[labelled])] = np.inf
        last = min(NEIGHBOURS, len(labelled)) - 1
        near = squared <= np.partition(squared, last, axis=1)[:, last, None]
        result[part] = (near & odd).sum(axis=1) >= AGREEING * near.sum(axis=1)
    return result
