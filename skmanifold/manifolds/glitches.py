"""Labels that are cut off from the rest, as are those that a tracker writes when it is lost."""

import numpy as np

# Glitches are rare, and lie beyond an empty gap several times as wide as all the real labels.
# Real labels with long tails leave no such gap.
MOST = 0.05
GAP = 3
# Values that are nearly all the same set no scale to judge the others by.
FLAT = 1e-3


def isolated(y: np.ndarray) -> np.ndarray:
    """Which rows have a column that is cut off from the bulk of its values."""
    stray = np.zeros(len(y), dtype=bool)
    n_tail = int(MOST * len(y))
    for column in y.T if n_tail else ():
        values = np.sort(column)
        bulk = values[-2 * n_tail - 1] - values[2 * n_tail]
        for sign, ordered in ((1, values), (-1, -values[::-1])):
            tail = ordered[-n_tail - 1 :]
            span = tail[:-1] - ordered[n_tail]
            cuts = np.flatnonzero((np.diff(tail) > GAP * span) & (bulk > FLAT * span))
            if len(cuts):
                stray |= sign * column > tail[cuts[0]]
    return stray
