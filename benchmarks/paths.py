"""Calls that are easily slow: a plain prior, a posterior's summaries, streams, and many columns."""

from collections.abc import Iterator
from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from benchmarks.peers import time_peer, timed_fold
from benchmarks.recordings import load
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population

STREAMS: dict[str, tuple[str, dict[str, Any]]] = {
    "a ring, Brownian": ("circle", {"prior": "brownian"}),
    "a ring, the learned chain": ("circle", {"prior": "empirical"}),
    "a plane, the learned chain": ("euclidean", {"prior": "empirical"}),
    "the same with lag=2": ("euclidean", {"prior": "empirical", "lag": 2}),
    "rotations, Gaussian inference": ("so3", {"prior": "brownian", "inference": "gaussian"}),
}


def beside_pynapple(name: str, **settings: Any) -> list[Any]:
    train, test = timed_fold(name)
    decoder = ManifoldGPDecoder(load(name)[1], prior="occupancy", **settings)
    ours = seconds(lambda: decoder.fit(train.X, train.y, train.times).predict(test.X, test.times))
    return [ours, time_peer("pynapple", name) / ours]


def summaries(name: str) -> list[Any]:
    train, test = timed_fold(name)
    decoder = ManifoldGPDecoder(load(name)[1]).fit(train.X, train.y, train.times)

    def summarise() -> Any:
        found = decoder.predict_posterior(test.X, test.times)
        regions = [found.covers(test.y, level) for level in (0.5, 0.9)]
        return found.mean, found.std, regions, found.log_density(test.y)

    alone, together = seconds(partial(decoder.predict, test.X, test.times)), seconds(summarise)
    return [name, alone, together, together / alone]


def microseconds(manifold: str, settings: dict[str, Any]) -> float:
    X, y = make_population(manifold, 6000, 100, random_state=11)
    stream = ManifoldGPDecoder(manifold, **settings).fit(X[:5000], y[:5000]).stream()
    return 1000 * seconds(
        lambda: [found.mean for x in X[5000:] if (found := stream.step(x)) is not None]
    )


def beside_a_gru(n_columns: int) -> list[Any]:
    X, y = make_population("euclidean", 10_000, 100, dimension=n_columns, random_state=11)
    with NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, X=X, y=y, times=np.arange(len(X)), manifold="euclidean", period=0)
        theirs = time_peer("columns", file.name)
    return [n_columns, seconds(partial(ManifoldGPDecoder().fit, X, y), 1), theirs]


def run() -> Iterator[str]:
    rows = [
        [name, *beside_pynapple(name), *beside_pynapple(name, calibrate=False)]
        for name in ("hd_mouse12", "ca1_openfield_r2192")
    ]
    header = ["seconds", "times as fast as pynapple", "without calibration", "times as fast"]
    yield table(["occupancy, fit and predict", *header], rows)
    rows = [summaries(name) for name in ("hd_mouse12", "ca1_openfield_r2192", "s1_reach")]
    yield table(["seconds", "predict", "mean, std, two covers and log_density", "ratio"], rows)
    rows = [[name, microseconds(*case)] for name, case in STREAMS.items()]
    yield table(["a streamed bin of 100 neurons, with its mean", "µs"], rows)
    rows = [beside_a_gru(n_columns) for n_columns in (6, 20)]
    yield table(["columns, on 10,000 rows", "seconds for the default fit", "for one GRU"], rows)
