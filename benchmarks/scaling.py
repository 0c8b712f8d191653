"""The methods beyond decoding at one size and at ten times it, and a decoder of many neurons."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from benchmarks.report import seconds, table
from benchmarks.speed import in_new_process, peak_gib
from skmanifold import ManifoldGPDecoder, ManifoldGPLVM, NEFRegressor
from skmanifold.datasets import make_population
from skmanifold.inspection import tuning_statistics
from skmanifold.preprocessing import MarkClusters, bin_recording, bin_spikes
from skmanifold.replay import decode_events, find_bursts


def plane(n_rows: int, n_units: int = 70) -> tuple[np.ndarray, ...]:
    return make_population("euclidean", n_rows, n_units, momentum=0.6, random_state=33)


def fitted() -> ManifoldGPDecoder:
    return ManifoldGPDecoder(prior="empirical").fit(*plane(3000))


def later(n_rows: int) -> np.ndarray:
    rates = fitted().tuning_curves(plane(n_rows)[1])
    return np.random.default_rng(33).poisson(rates * np.resize([0.2, 1, 2.5], 70))


def trains(n_spikes: int) -> list[np.ndarray]:
    return list(np.random.default_rng(33).uniform(0, n_spikes / 200, (50, n_spikes // 50)))


def tracked(n_units: int) -> Callable[[], Any]:
    spikes = list(np.random.default_rng(33).uniform(0, 1000, (n_units, 3000)))
    stamps = np.arange(0, 1000, 0.02)
    return partial(bin_recording, spikes, stamps, np.sin(stamps), 0.1)


def marks(n_spikes: int) -> Callable[[], Any]:
    values, electrodes = np.random.default_rng(33).random((n_spikes, 4)), np.arange(n_spikes) % 8
    return lambda: MarkClusters().fit(values, electrodes).split(values[:, 0], values, electrodes)


def neurons(n_units: int) -> Callable[[], Any]:
    y, rng = make_population("circle", 2000, 1, random_state=33)[1], np.random.default_rng(33)
    peaks = rng.uniform(0, 7, n_units)
    X = np.array([rng.poisson(0.2 * np.exp(3 * np.cos(a - peaks) - 3)) for a in y], dtype=np.uint8)
    return lambda: ManifoldGPDecoder("circle").fit(X, y).predict(X)


def designed(n_neurons: int) -> Callable[[], Any]:
    points = np.random.default_rng(33).uniform(-1, 1, (3000, 4))
    return partial(NEFRegressor(n_neurons, design=True).fit, points, np.sin(2 * points.sum(axis=1)))


#: The smaller size of each, and what makes the call for a size.
CASES: dict[str, tuple[int, Callable[[int], Callable[[], Any]]]] = {
    "fit and predict, neurons": (1000, neurons),
    "partial_fit, rows": (1000, lambda n: partial(deepcopy(fitted()).partial_fit, later(n))),
    "diagnose, rows": (1000, lambda n: partial(fitted().diagnose, later(n))),
    "ManifoldGPLVM, rows": (2000, lambda n: partial(ManifoldGPLVM().fit_transform, plane(n)[0])),
    "ManifoldGPLVM, neurons": (70, lambda n: partial(ManifoldGPLVM().fit, plane(2000, n)[0])),
    "decode_events, events": (
        100,
        lambda n: partial(decode_events, fitted(), plane(10 * n)[0].reshape(n, 10, -1), 0.02),
    ),
    "find_bursts, spikes": (10**5, lambda n: partial(find_bursts, trains(n))),
    "bin_spikes, spikes": (10**5, lambda n: partial(bin_spikes, trains(n), 0.02)),
    "bin_recording, units": (100, tracked),
    "MarkClusters, spikes": (10**5, marks),
    "tuning_statistics, rows": (
        5000,
        lambda n: partial(tuning_statistics, ManifoldGPDecoder(), *plane(n)),
    ),
    "a design, neurons": (60, designed),
}


def measure(name: str, size: int) -> tuple[float, float]:
    return seconds(CASES[name][1](size), 1), peak_gib()


def run() -> Iterator[str]:
    rows = []
    for name, (size, _) in CASES.items():
        (small, _), (large, peak) = (
            in_new_process(partial(measure, name, n)) for n in (size, 10 * size)
        )
        rows.append([name, f"{size:,}", small, large, large / small, peak])
    yield table(
        ["call, and what grows", "size", "seconds", "at ten times", "ratio", "peak GiB"], rows
    )
