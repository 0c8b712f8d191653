"""From spike times and tracking samples to X, y and times."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skmanifold.inputs.containers import Container, is_pynapple, label_names, own_stamps
from skmanifold.inputs.labels import read_labels, warn_set_aside
from skmanifold.inputs.spikes import read_epochs, read_trains, recorded, recorded_epochs, unit_keys
from skmanifold.inputs.timeline import check_times, usual_step
from skmanifold.inputs.trials import Trials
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
    labels: ArrayLike | None = None,
    bin_size: Any = None,
    manifold: str | Manifold = "euclidean",
    max_gap: float | None = None,
    epochs: Any = None,
) -> tuple[Any, Any, np.ndarray]:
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
        A pynapple Tsd or TsdFrame here is the labels too, and X and y then come back as such.
    labels : array-like of shape (n_samples,) or (n_samples, n_columns), optional
        The samples. NaN is one that was lost.
    bin_size : float
        In the unit of the times.
    manifold : str or Manifold, default="euclidean"
        Where the labels live.
    max_gap : float, optional
        The longest time between good samples to interpolate across. The default bridges two lost
        samples in a row.
    epochs : array-like of shape (n_epochs, 2) or pynapple.IntervalSet, optional
        Only these are binned, each from its own start.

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
    series = label_times if labels is None else labels
    stamps = check_times(
        label_times if labels is not None else _stamps_of(series), name="label_times"
    )
    check_length("label_times", len(stamps), len(space.columns(series, "labels")), "labels")
    units = read_trains(spike_times, stamps)
    start, span = stamps.min(), np.ptp(stamps)
    within = np.array([[start, start + span]]) if epochs is None else read_epochs(epochs)
    X, times = _count(units, _starts(within, bin_size, len(units))[0], bin_size)
    if not len(times):
        raise ValueError("epochs is empty, so there is nothing to bin.")
    if epochs is None and any(map(len, units)) and not X.any():
        raise ValueError(
            f"No spike falls within label_times, {start:.6g} to {start + span:.6g}. Give both on "
            "one clock and in one unit."
        )
    # Labels are judged by the activity around them, in the epochs or not.
    tracked = start + bin_size * np.arange(max(1, int(span / bin_size + ROUNDING)))
    own_bins = np.minimum((stamps - start) // bin_size, len(tracked) - 1).astype(int)
    around = X if epochs is None else _count(units, tracked, bin_size)[0]
    points, flat, set_aside = read_labels(space, series, around, own_bins)
    warn_set_aside(set_aside)
    half = bin_size * (0.5 - 10 * ROUNDING)
    if not (kept := recorded(spike_times, units, times - half, times + half)).all():
        X, times = X[kept], times[kept]
    y = _interpolate(space, stamps, points, times, max_gap)
    if np.isnan(y).all() and epochs is not None:
        raise ValueError(
            f"No epoch has a label: label_times go from {start:.6g} to {start + span:.6g}. Give "
            "both on one clock, or call bin_spikes."
        )
    y = y[:, 0] if flat else y
    if not is_pynapple(label_times):
        return X, y, times
    X = _as_series(X, times, within, unit_keys(spike_times))
    return X, _as_series(y, times, within, label_names(series)), times


def _stamps_of(series: Any) -> Any:
    if (stamps := own_stamps(series)) is None:
        raise ValueError(
            "Give labels beside label_times, or in place of both a pynapple series, or a pandas "
            "object with an index of dates or durations."
        )
    return stamps


def _as_series(values: np.ndarray, times: np.ndarray, within: np.ndarray, names: Any) -> Any:
    return Container(times, within, None).wrap(values, np.arange(len(times)), Trials(), names)


def _starts(within: np.ndarray, bin_size: float, n_units: int) -> tuple[np.ndarray, np.ndarray]:
    """Those of all the whole bins in these epochs, and how many each has."""
    lengths = np.floor(np.ptp(within, axis=1) / bin_size + ROUNDING)
    if lengths.sum() * max(1, n_units) > MAX_COUNTS or (len(lengths) and not lengths.any()):
        raise ValueError(
            f"bin_size={bin_size} makes {lengths.sum():,.0f} bins, and there must be from 1 to "
            f"{MAX_COUNTS:,} counts in all. Give it and all the times in one unit."
        )
    each = (start + bin_size * np.arange(n) for start, n in zip(within[:, 0], lengths, strict=True))
    return np.concatenate([*each, []]), lengths.astype(int)


def bin_spikes(
    spike_times: Iterable[ArrayLike] | Mapping[Any, ArrayLike],
    bin_size: float,
    epochs: Any = None,
    *,
    split: bool = False,
) -> tuple[Any, Any]:
    """Count spikes in bins, where there are no labels.

    Each epoch has as many whole bins as fit, from its start.

    Parameters
    ----------
    spike_times : list or dict of array-like, or pynapple.TsGroup
        As for :func:`bin_recording`.
    bin_size : float
        In the unit of the times.
    epochs : array-like of shape (n_epochs, 2) or pynapple.IntervalSet, optional
        Starts and ends, such as those of bursts. The default is all that was recorded.
    split : bool, default=False
        Whether to return lists with one entry for each epoch, as trials or events are given.

    Returns
    -------
    X : ndarray of shape (n_bins, n_units)
        Spike counts. Unless they are split, those of a TsGroup are a TsdFrame.
    times : ndarray of shape (n_bins,)
        The bins' centres.

    Examples
    --------
    >>> X, times = bin_spikes([[0.2, 5.1, 5.3], [1.5]], 1.0, epochs=[[0, 2], [5, 6.5]])
    >>> X.tolist(), times.tolist()
    ([[1, 0], [0, 1], [2, 0]], [0.5, 1.5, 5.5])
    """
    check_number("bin_size", bin_size, above=True)
    units = read_trains(spike_times)
    within = recorded_epochs(spike_times, units) if epochs is None else read_epochs(epochs)
    starts, lengths = _starts(within, bin_size, len(units))
    X, times = _count(units, starts, bin_size)
    if split:
        return np.split(X, lengths.cumsum())[:-1], np.split(times, lengths.cumsum())[:-1]
    grouped = hasattr(spike_times, "time_support") and len(times) and (np.diff(times) > 0).all()
    return _as_series(X, times, within, unit_keys(spike_times)) if grouped else X, times


def _count(
    units: list[np.ndarray], starts: np.ndarray, bin_size: float
) -> tuple[np.ndarray, np.ndarray]:
    """The spikes in the bins that start there, and the bins' centres."""
    first = starts - ROUNDING * bin_size
    # A bin that the next one follows ends on the very same number, so no spike falls between them.
    last, following = first + bin_size, np.roll(first, -1)
    last = np.where(np.abs(last - following) < 1e-3 * bin_size, following, last)
    # Epochs may overlap. So spikes are counted between all edges, and each bin sums its own pieces.
    edges = np.union1d(first, last)
    found = [_pieces(np.sort(spikes), edges) for spikes in units]
    counts, pieces = np.hstack([*found, np.empty((2, 0), np.int32)])
    spiking = _sparse(counts, pieces, [each.shape[1] for each in found], len(edges) + 1)
    low, high = edges.searchsorted([first, last], "right")
    own = np.arange((high - low).sum()) + (high - (high - low).cumsum()).repeat(high - low)
    bins = _sparse(np.ones(len(own), np.int32), own, high - low, len(edges) + 1)
    return (bins @ spiking.T).toarray(), starts + bin_size / 2


def _pieces(spikes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Counts of spikes, above the pieces that they are in. Its time goes by the shorter list."""
    if len(spikes) < len(edges):
        return np.array([np.ones(len(spikes)), edges.searchsorted(spikes, "right")], np.int32)
    counts = np.diff(spikes.searchsorted(edges), prepend=0, append=len(spikes))
    return np.array([counts, np.arange(len(counts))], np.int32)


def _sparse(
    values: np.ndarray, columns: np.ndarray, lengths: ArrayLike, width: int
) -> sparse.csr_array:
    """With these values at these columns, of which each row takes as many as its length."""
    ends = np.cumulative_sum(lengths, dtype=int, include_initial=True)
    return sparse.csr_array((values, columns, ends), (len(ends) - 1, width))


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
