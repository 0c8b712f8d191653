"""Finding the moments when much of the population fires together."""

from typing import Any

import numpy as np
from scipy import ndimage

from skmanifold.inputs.spikes import read_epochs, read_trains, recorded_epochs
from skmanifold.options import check_number

# The population's rate is counted in steps of this many seconds, and smoothed over this many.
STEP, SMOOTHING = 0.002, 0.01
MAX_SECONDS = 10**6


def find_bursts(
    spike_times: Any,
    epochs: Any = None,
    *,
    threshold: float = 3.0,
    duration: tuple[float, float] = (0.08, 0.75),
    min_units: int = 4,
) -> np.ndarray:
    """When the population's rate peaks far above its mean, from where it rose past that mean to
    where it fell back.

    Parameters
    ----------
    spike_times : list or dict of array-like, or pynapple.TsGroup
        Each unit's spikes, in seconds.
    epochs : array-like of shape (n_epochs, 2) or pynapple.IntervalSet, optional
        Where to look, and to measure the usual rate. The default is all that was recorded.
    threshold : float, default=3.0
        How many standard deviations above its mean the rate must peak.
    duration : (float, float), default=(0.08, 0.75)
        The shortest and the longest burst, in seconds.
    min_units : int, default=4
        How many units must fire in it.

    Returns
    -------
    ndarray of shape (n_bursts, 2)
        Each one's start and end, in order.
    """
    check_number("threshold", threshold, above=True)
    check_number("min_units", min_units, 1, integer=True)
    trains = [np.sort(train) for train in read_trains(spike_times)]
    within = recorded_epochs(spike_times, trains) if epochs is None else read_epochs(epochs)
    if (seconds := np.ptp(within, axis=1).sum()) > MAX_SECONDS:
        raise ValueError(
            f"The spikes span {seconds:,.0f} s, and the limit is {MAX_SECONDS:,}. Give spike_times "
            "in seconds, or pass epochs."
        )
    spikes = np.sort(np.concatenate([*trains, []]))
    rates = [_rate(spikes, *epoch) for epoch in within]
    if not len(every := np.concatenate([*rates, []])):
        return np.empty((0, 2))
    mean, peak = every.mean(), every.mean() + threshold * every.std()
    bursts = np.vstack(
        [
            start + STEP * _excursions(rate, mean, peak)
            for (start, _), rate in zip(within, rates, strict=True)
        ]
    )
    lengths = np.ptp(bursts, axis=1)
    firing = np.sum(
        [np.ptp(np.searchsorted(train, bursts), axis=1) > 0 for train in trains], axis=0
    )
    return bursts[(lengths >= duration[0]) & (lengths <= duration[1]) & (firing >= min_units)]


def _rate(spikes: np.ndarray, start: float, end: float) -> np.ndarray:
    edges = start + STEP * np.arange(int((end - start) / STEP) + 1)
    return ndimage.gaussian_filter1d(
        np.diff(np.searchsorted(spikes, edges)).astype(float), SMOOTHING / STEP
    )


def _excursions(rate: np.ndarray, floor: float, peak: float) -> np.ndarray:
    """(excursions, 2): the steps at which those above `floor` that reach `peak` start and end."""
    runs = np.flatnonzero(np.diff(rate > floor, prepend=False, append=False)).reshape(-1, 2)
    return runs[np.ptp(np.r_[0, np.cumsum(rate > peak)][runs], axis=1) > 0]
