"""Decoding unsorted spikes beside a kernel density, and whether the tests hold their level."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from benchmarks.peers import DATA, marks_peer
from benchmarks.recordings import load
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.inspection import shift_test_score, tuning_statistics
from skmanifold.preprocessing import MarkClusters, bin_spikes

SPIKING = "hd_mouse12", "hd_a2929", "ca1_openfield_r2192", "ca1_wmaze", "ca1_bond", "s1_reach"


def decode(train: Any, test: Any, spikes: Any, seed: int = 0) -> np.ndarray:
    times, electrodes, marks = spikes
    known, start = times < train.times[-1], train.times[0] - train.dt / 2
    clusters = MarkClusters(random_state=seed).fit(marks[known], electrodes[known])
    epoch = start, start + train.dt * (len(train.X) + len(test.X) + 0.5)
    X = bin_spikes(clusters.split(times, marks, electrodes), train.dt, epoch)[0]
    decoder = ManifoldGPDecoder(random_state=seed).fit(X[: len(train.X)], train.y, train.times)
    return decoder.predict(X[len(train.X) :], test.times)


def invent(data: Any) -> tuple[Any, Any]:
    """The recording without its gaps, and its spikes with amplitudes, among as many of noise."""
    data, rng = replace(data, times=data.dt * np.arange(len(data.X))), np.random.default_rng(0)
    rows, units = (index.repeat(data.X[data.X > 0]) for index in np.nonzero(data.X))
    n, n_electrodes = len(rows), -(-data.X.shape[1] // 8)
    marks = rng.uniform(60, 160, (data.X.shape[1], 4))[units] * rng.normal(1, 0.12, (n, 1))
    return data, (
        data.dt
        * (np.r_[rows, rng.integers(len(data.X), size=n)] + rng.uniform(-0.49, 0.49, 2 * n)),
        np.r_[units % n_electrodes, rng.integers(n_electrodes, size=n)],
        np.vstack([marks + rng.normal(0, 10, (n, 4)), rng.normal(70, 20, (n, 4))]),
    )


def beside_kde(name: str, data: Any, spikes: Any) -> list[Any]:
    import protocol

    (train, test), peer = list(protocol.folds(data))[-1], marks_peer()
    ours = [test.errors(decode(train, test, spikes, seed)).mean() for seed in range(4)]
    theirs = min(
        test.errors(peer.kde(train, test, peer.Spikes(*spikes), microvolts, tempering)).mean()
        for microvolts in (8, 16)
        for tempering in (0.3, 1)
    )
    decoder = ManifoldGPDecoder().fit(train.X, train.y, train.times)
    floor = test.errors(decoder.predict(test.X, test.times)).mean() if name != "r1838" else ""
    return [name, ours[0], float(np.mean(ours)), theirs, ours[0] / theirs, floor]


def timed(n_spikes: int) -> list[Any]:
    import protocol

    data, peer = load("ca1_openfield_r2192")[0], marks_peer()
    X = np.random.default_rng(0).poisson(data.X * (n_spikes / 2 / data.X.sum()))
    data, spikes = invent(replace(data, X=X))
    train, test = list(protocol.folds(data))[-1]
    ours = seconds(partial(decode, train, test, spikes), 1)
    share = min(1, 10**5 / n_spikes)  # its time goes by the test rows, so a share of them tells
    some = test[np.arange(int(share * len(test.X)))]
    theirs = seconds(partial(peer.kde, train, some, peer.Spikes(*spikes), 16, 1), 1) / share
    return [f"{n_spikes:,} spikes", ours, theirs, theirs / ours]


def statistics() -> Iterator[list[Any]]:
    p_values = []
    for data, manifold in map(load, SPIKING):
        half = len(data.X) // 2
        found = tuning_statistics(
            ManifoldGPDecoder(manifold), data.X[:half], data.y[-half:], None, 0
        )
        p_values += [*found["p_value"]]
    yield [
        f"of {len(p_values)} real units against a path from another time",
        np.mean(np.less(p_values, 0.05)),
    ]
    walks = np.random.default_rng(0).normal(size=(400, 600, 6)).cumsum(axis=1)
    tests = [
        shift_test_score(RidgeCV(), w[:, 1:], w[:, 0], n_shifts=19, random_state=i)
        for i, w in enumerate(walks)
    ]
    yield ["of 400 pairs of random walks", np.mean([test.p_value <= 0.05 for test in tests])]


def run() -> Iterator[str]:
    import protocol

    path = DATA / "marks/r1838.npz"
    real = (
        protocol.Recording.load(path),
        [np.load(path)[name] for name in marks_peer().Spikes._fields],
    )
    rows = [beside_kde("r1838", *real)]
    rows += [beside_kde(name, *invent(load(name)[0])) for name in SPIKING[2:5]]
    yield table(
        ["error from marks", "ours", "mean of four seeds", "kernel density", "ratio", "if sorted"],
        rows,
    )
    yield table(
        ["seconds", "ours", "kernel density", "times as fast"], [timed(n) for n in (10**5, 10**6)]
    )
    yield table(["rejected at 0.05", "share"], list(statistics()))
    X, y = make_population("euclidean", 10_000, 100, random_state=0)
    took = seconds(partial(tuning_statistics, ManifoldGPDecoder(), X, y), 1)
    yield f"``tuning_statistics`` takes {took:.1f} s for 100 units and 10,000 rows on a plane.\n"
