"""Spike trains as labs keep them, and when they were recorded."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skmanifold.inputs.timeline import check_times

# The time before the first spike or after the last was not recorded if it is this many times the
# population's longest silence, where there are enough spikes to know that by.
LONGEST_WAITS, FEWEST_SPIKES = 5, 100
TRACES = (
    "spike_times must hold each unit's spike times, and this looks like traces or counts with a "
    "value for each frame. Those are X already: pass them to fit, with their stamps as times."
)


def _units(spike_times: Any) -> list[Any]:
    if not isinstance(spike_times, Mapping):
        if hasattr(spike_times, "columns") or hasattr(spike_times, "t"):
            raise ValueError(TRACES)
        return list(spike_times)
    return [spike_times[key] for key in unit_keys(spike_times) or ()]


def unit_keys(spike_times: Any) -> list[Any] | None:
    """The names of a dict's or a group's units, in the order of their columns."""
    if not isinstance(spike_times, Mapping):
        return None
    keys = list(spike_times.keys())
    numbered = all(str(key).lstrip("-").removesuffix(".0").isdigit() for key in keys)
    return sorted(keys, key=float) if numbered else keys


def read_trains(spike_times: Any, frames: np.ndarray | None = None) -> list[np.ndarray]:
    """Each unit's spikes. Numbered units are in the order of their numbers, as pynapple has them.

    `frames` are the stamps of any tracking.
    """
    units, trains = _units(spike_times), []
    for unit in units:
        stamps = unit.compressed() if np.ma.isMaskedArray(unit) else unit
        trains.append(check_times(stamps, name="Each unit in spike_times"))
    if len(trains) > 1 and len({len(train) for train in trains}) == 1 and len(trains[0]) > 2:
        values = np.array(trains)
        sampled = all(hasattr(unit, "t") and hasattr(unit, "d") for unit in units)
        in_frames = frames is not None and (
            len(frames) in values.shape or np.ptp(values) < np.ptp(frames) / 3
        )
        if (values == values[0]).all() if sampled else in_frames and (np.diff(values) < 0).any():
            raise ValueError(TRACES)
    return trains


def recorded(
    spike_times: Any, trains: list[np.ndarray], starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Which of these bins lie wholly in time that was recorded."""
    spikes = np.sort(np.concatenate([*trains, []]))
    holders = [spike_times] if hasattr(spike_times, "time_support") else _units(spike_times)
    inside = np.zeros(len(starts), dtype=bool) | (not holders)
    for holder in holders:
        epochs = np.array(
            getattr(getattr(holder, "time_support", None), "values", [[-np.inf, np.inf]])
        )
        if len(epochs):
            # Unless it is told, pynapple takes the recording to run from one spike to another.
            ends = epochs.flat[[0, -1]]
            on_spike = spikes.searchsorted(ends, "right") > spikes.searchsorted(ends)
            epochs.flat[[0, -1]] = np.where(on_spike, [-np.inf, np.inf], ends)
            epoch = np.searchsorted(epochs[:, 0], starts, "right") - 1
            inside |= (epoch >= 0) & (stops <= epochs[epoch, 1])
    if len(spikes) >= FEWEST_SPIKES:
        wait = LONGEST_WAITS * np.diff(spikes).max()
        inside &= (starts >= spikes[0]) | (spikes[0] - starts[0] <= wait)
        inside &= (stops <= spikes[-1]) | (stops[-1] - spikes[-1] <= wait)
    return inside


def read_epochs(epochs: Any) -> np.ndarray:
    """(epochs, 2) starts and ends, from pairs or from a pynapple IntervalSet."""
    pairs = np.asarray(getattr(epochs, "values", epochs))
    if pairs.shape[-1:] != (2,) or pairs.ndim > 2:
        raise ValueError(f"epochs must be pairs of a start and an end; got shape {pairs.shape}.")
    pairs = check_times(pairs.ravel(), name="epochs").reshape(-1, 2)
    if (pairs[:, 1] < pairs[:, 0]).any():
        raise ValueError("epochs must each end after they start.")
    return pairs


def recorded_epochs(spike_times: Any, trains: list[np.ndarray]) -> np.ndarray:
    """A group's ``time_support``, or else from the first spike to the last."""
    if hasattr(spike_times, "time_support"):
        return read_epochs(spike_times.time_support)
    spikes = np.concatenate([*trains, []])
    return np.array([[spikes.min(), spikes.max()]]) if len(spikes) else np.empty((0, 2))
