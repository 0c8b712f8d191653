"""From spike times and tracking samples to X, y and times."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.inputs.labels import read_labels, warn_set_aside
from skmanifold.inputs.spikes import read_trains, recorded
from skmanifold.inputs.timeline import check_times, usual_step
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.options import check_number
from skmanifold.rows import check_length

MAX_COUNTS = 2 * 10**9
# By default, tracking is lost where more than this many of its usual steps have no sample.
GAP_STEPS = 3.5
# A spike this share of a bin short of an edge is on the edge, but for rounding.
ROUNDING = 1e-7


def bin_recording(
    spike_times: Iterable[ArrayLike] | Mapping[Any, ArrayLike],
    label_times: ArrayLike,
    labels: ArrayLike,
    bin_size: float,
    manifold: str | Manifold = "euclidean",
    max_gap: float | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count spikes in bins, and interpolate the labels to the bins' centres along geodesics.

    The bins start at the first tracking sample, and as many whole ones follow as fit before the
    last. A bin holds the spikes from its start up to, and not including, its end. Bins that were
    not recorded are left out: those outside a ``time_support``, or long before the first spike or
    after the last.

    Parameters
    ----------
    spike_times : list or dict of array-like, or pynapple.TsGroup
        Each unit's spikes, in any order. A unit may have none. Where a dict's keys are
        numbers, the columns are in their order, as a TsGroup's are.
    label_times : array-like of shape (n_samples,)
        When the labels were sampled, on the spikes' clock. Dates and durations become seconds.
    labels : array-like of shape (n_samples,) or (n_samples, n_columns)
        The samples. NaN is one that was lost.
    bin_size : float
        In the unit of the times.
    manifold : str or Manifold, default="euclidean"
        Where the labels live.
    max_gap : float, optional
        The longest time between good samples to interpolate across. The default bridges two lost
        samples in a row.

    Returns
    -------
    X : ndarray of shape (n_bins, n_units)
        Spike counts.
    y : ndarray of shape (n_bins,) or (n_bins, n_columns)
        Labels, NaN where tracking was lost.
    times : ndarray of shape (n_bins,)
        The bins' centres.

    Examples
    --------
    >>> X, y, times = bin_recording([[0.2, 1.7, 1.1], []], [0, 1, 2], [0.0, 10.0, 30.0], 1.0)
    >>> X.tolist(), y.tolist(), times.tolist()
    ([[1, 0], [2, 0]], [5.0, 20.0], [0.5, 1.5])
    """
    space = get_manifold(manifold)
    check_number("bin_size", bin_size, above=True)
    check_number("max_gap", max_gap, above=True, also=[None])
    stamps = check_times(label_times, name="label_times")
    check_length("label_times", len(stamps), len(space.columns(labels, "labels")), "labels")
    units = read_trains(spike_times, stamps)
    start, span = stamps.min(), np.ptp(stamps)
    n_bins = int(span / bin_size + ROUNDING)
    if not 1 <= n_bins <= MAX_COUNTS // max(1, len(units)):
        raise ValueError(
            f"bin_size={bin_size} cuts the {span:.6g} of label_times into {n_bins:,} bins, and "
            f"there must be from 1 to {MAX_COUNTS:,} counts in all. Give all three in one unit."
        )

    counts = np.zeros((len(units), n_bins), dtype=np.int32)
    for spikes, row in zip(units, counts, strict=True):
        position = (spikes - start) / bin_size + ROUNDING
        row[:] = np.bincount(
            position[(position >= 0) & (position < n_bins)].astype(int), minlength=n_bins
        )
    if any(map(len, units)) and not counts.any():
        raise ValueError(
            f"No spike falls within label_times, {start:.6g} to {start + span:.6g}. Give both on "
            "one clock and in one unit."
        )
    X, times = np.ascontiguousarray(counts.T), start + bin_size * (np.arange(n_bins) + 0.5)
    own_bins = np.minimum((stamps - start) // bin_size, n_bins - 1).astype(int)
    points, flat, set_aside = read_labels(space, labels, X, own_bins)
    warn_set_aside(set_aside)
    half = bin_size * (0.5 - 10 * ROUNDING)
    if not (kept := recorded(spike_times, units, times - half, times + half)).all():
        X, times = X[kept], times[kept]
    y = _interpolate(space, stamps, points, times, max_gap)
    return X, y[:, 0] if flat else y, times


def _interpolate(
    space: Manifold,
    stamps: np.ndarray,
    points: np.ndarray,
    times: np.ndarray,
    max_gap: float | None,
) -> np.ndarray:
    max_gap = max_gap or GAP_STEPS * (usual_step(np.unique(stamps)) or 0)
    good = ~np.isnan(points[:, 0])
    stamps, first = np.unique(stamps[good], return_index=True)
    points = points[good][first]
    if len(stamps) < 2:
        raise ValueError("labels needs at least two samples that are not NaN, at different times.")
    after = np.searchsorted(stamps, times).clip(1, len(stamps) - 1)
    elapsed = stamps[after] - stamps[after - 1]
    share = (times - stamps[after - 1]) / elapsed
    tangents = share[:, None] * space.log(points[after - 1], points[after])
    y = space.express(space.exp(points[after - 1], tangents), space.convention(points))
    y[(elapsed > max_gap) | (share < 0) | (share > 1)] = np.nan
    return y
