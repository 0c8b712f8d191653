"""Finding the spike counts behind rates in hertz, or behind a scaler's output."""

import numpy as np

from skmanifold.rows import spread

# A value is on the lattice if it is within this share of a spike, which float32 keeps to.
TOLERANCE = 0.01
# More levels than this are a digitised signal.
MOST_LEVELS = 1000
# A lattice is moved to start at zero only if its lowest level is as common as no spike is.
SILENT_SHARE = 0.02


def find_lattice(activity: np.ndarray, may_shift: bool) -> tuple[np.ndarray, np.ndarray] | None:
    """Each unit's value for no spike and for one more, if all values are of that form.

    None if they are not, or are counts as they stand.
    """
    sample = activity[spread(len(activity), 200)]
    whole = activity.dtype.kind != "f" or not (np.abs(sample - np.rint(sample)) > 0).any()
    if whole and (sample == 1).any():
        return None
    zeros, quanta, silent = np.zeros((3, activity.shape[1]))
    for unit in np.ptp(sample.astype(float), axis=0).argsort()[::-1]:  # the likeliest to fail first
        column = activity[:, unit].astype(float)
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(levels) < 2:
            continue
        steps = np.rint((levels - levels[0]) / np.diff(levels).min())
        zeros[unit], quanta[unit] = levels[0], (levels[-1] - levels[0]) / steps[-1]
        silent[unit] = counts[0] / counts.sum()
        if steps[-1] > MOST_LEVELS * len(levels) or not _whole((levels - levels[0]) / quanta[unit]):
            return None
        if len(levels) > min(MOST_LEVELS, max(3, counts.sum() / 2)):
            return None
    varies = quanta > 0
    if not varies.any():
        return None
    # Rates share one quantum, though a sparse unit may never show it.
    shared = quanta[varies].min()
    if (zeros >= 0).all() and _whole(np.r_[zeros, quanta] / shared):
        return None if shared == 1 else (0 * zeros, np.full_like(quanta, shared))
    if may_shift and np.median(silent[varies]) >= SILENT_SHARE:
        return zeros, np.where(varies, quanta, 1)
    return None


def _whole(values: np.ndarray) -> bool:
    return bool(np.abs(values - np.rint(values)).max() < TOLERANCE)
