"""How the label was moving in each row."""

import numpy as np
from scipy import ndimage

from skmanifold.rows import stretches

# In bins: the smoothing of the velocity, and how far back and ahead a path is seen.
VELOCITY_BINS, PAST_BINS, FUTURE_BINS = 0.8, 8, 4
# The size of the acceleration, the recent path and the coming path, as shares of the velocity's.
PATH_SIZE = 0.75


def kinematics(path: np.ndarray, breaks: np.ndarray, motion: float, reach: int) -> np.ndarray:
    """The label's coordinates, with those of its motion after them at the size `motion`."""
    if not motion:
        return path
    velocity = smooth(path, breaks, VELOCITY_BINS, order=1)
    context = [
        smooth(velocity, breaks, VELOCITY_BINS, order=1),
        window(path, breaks, reach * PAST_BINS, -1),
        window(path, breaks, reach * FUTURE_BINS, 1),
    ]
    scaled = [motion * PATH_SIZE * unit_size(part) for part in context]
    return np.hstack([path, motion * unit_size(velocity), *scaled])


def unit_size(values: np.ndarray) -> np.ndarray:
    """Centred, with a root-mean-square length of one."""
    values = values - values.mean(axis=0)
    return values / max(np.sqrt(values.var(axis=0).sum()), 1e-9)


def _filter(values: np.ndarray, breaks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    parts = (values[rows] for rows in stretches(breaks))
    return np.vstack([ndimage.correlate1d(part, weights, axis=0, mode="nearest") for part in parts])


def smooth(values: np.ndarray, breaks: np.ndarray, bins: float, order: int = 0) -> np.ndarray:
    """A Gaussian average within each stretch, or its slope if `order` is 1."""
    lags = np.arange(-round(4 * bins), round(4 * bins) + 1)
    weights = np.exp(-0.5 * (lags / bins) ** 2)
    weights = np.convolve(weights, [-0.5, 0, 0.5]) if order else weights
    return _filter(values, breaks, weights / np.abs(weights).sum())


def window(values: np.ndarray, breaks: np.ndarray, bins: int, side: int) -> np.ndarray:
    """An exponential average within each stretch, of the rows before (-1) or after (1)."""
    lags = side * np.arange(-4 * bins, 4 * bins + 1)
    weights = np.exp(-np.abs(lags) / bins) * (lags > 0)
    return _filter(values, breaks, weights / weights.sum())
