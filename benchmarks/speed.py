"""The speed targets: against dynamax, with size, in memory, and against the limit."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from benchmarks.peers import time_peer
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.inference.grid.scan import count_chunks, scan
from skmanifold.inference.grid.smoother import likelihood
from skmanifold.inference.grid.transition import Moves
from skmanifold.manifolds import get_manifold
from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Walk

TRAINING = 5000


def in_new_process(call: Callable[[], Any]) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(call).result()


def peak_gib() -> float:
    """Of this process so far. `ru_maxrss` would start from its parent's peak."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20


def fitted(manifold: str, n_rows: int, **settings: Any) -> tuple[ManifoldGPDecoder, np.ndarray]:
    """A Brownian decoder of 100 Poisson neurons, and rows for it to decode."""
    X, y = make_population(manifold, TRAINING + n_rows, 100, random_state=11)
    return ManifoldGPDecoder(manifold, prior="brownian", **settings).fit(
        X[:TRAINING], y[:TRAINING]
    ), X[TRAINING:]


def against_dynamax(manifold: str, n_nodes: int, n_rows: int) -> list[float]:
    decoder, X = fitted(manifold, n_rows, n_nodes=n_nodes)
    nodes = decoder.manifold_.read(decoder.nodes_)
    steps = decoder.manifold_.squared_distances(nodes, nodes) / (
        2 * np.mean(decoder.prior_.scale) ** 2
    )
    with NamedTemporaryFile(suffix=".npz") as file:
        # The floor spares dynamax the denormals that would slow it.
        np.savez(
            file.name,
            X,
            decoder.tuning_curves(decoder.nodes_),
            softmax(-steps.clip(max=25), axis=1),
        )
        theirs = time_peer("dynamax", file.name)
    ours = seconds(partial(decoder.predict_proba, X), 4)
    return [ours, theirs, theirs / ours]


def fit_and_predict(manifold: str, n_rows: int, n_neurons: int) -> float:
    X, y = make_population(manifold, n_rows, n_neurons, random_state=11)
    return seconds(lambda: ManifoldGPDecoder(manifold, prior="brownian").fit(X, y).predict(X), 2)


def million_rows() -> list[float]:
    decoder, X = fitted("euclidean", 10_000)
    X = np.tile(X.astype(np.float64), (100, 1))
    return [seconds(partial(decoder.predict, X), 1), peak_gib()]


def hot_loops() -> list[list[Any]]:
    """On a plane of 1,600 nodes: useful operations a second, against a large float32 product."""
    grid = Grid.cover(get_manifold("euclidean"), np.array([[-2.0, -2], [2, 2]]), 1600)
    square, weights, features = torch.rand(2000, 2000), torch.rand(1600, 101), torch.rand(3600, 101)
    limit = 2 * 2000**3 / seconds(lambda: square @ square)
    walk = Walk(grid, np.full(1600, 1 / 1600), np.full(2, 0.15**2))
    chunks = count_chunks(3600, 1600, square.device)
    values, moves = torch.rand(3600 // chunks, 1600, chunks) ** 20 + 1e-9, Moves(walk, square)
    entries = sum(factor.nnz for factor in walk.factors(1))
    rates = {
        "the likelihood of all rows at all nodes": 2
        * 1600
        * 101
        * 3600
        / seconds(partial(likelihood, weights, features), 9),
        "the scan, with its sparse transitions": 2
        * entries
        * values[:, 0].numel()
        / seconds(partial(scan, values, np.ones(values[:, 0].shape), moves, moves.initial), 9),
    }
    return [
        [name, rate / 1e9, f"{rate / limit:.0%} of {limit / 1e9:.0f}"]
        for name, rate in rates.items()
    ]


def run() -> Iterator[str]:
    seconds_taken, peak = in_new_process(million_rows)
    rows = [
        ["a ring of 128 nodes, 50,000 rows", *against_dynamax("circle", 128, 50_000)],
        ["a plane of 1,600 nodes, 4,000 rows", *against_dynamax("euclidean", 1600, 4000)],
    ]
    yield table(["predict_proba", "seconds", "dynamax's", "times as fast"], rows)
    rows = []
    for manifold in ("circle", "euclidean"):
        base, longer, wider = (
            fit_and_predict(manifold, *size)
            for size in ((30_000, 100), (300_000, 100), (30_000, 1000))
        )
        rows.append([manifold, base, f"× {longer / base:.1f}", f"× {wider / base:.1f}"])
    yield table(["fit and predict", "seconds, 30,000 × 100", "300,000 rows", "1,000 neurons"], rows)
    yield table(["hot loop", "GFLOP/s", "share of a large product's"], hot_loops())
    yield (
        f"Predicting a million rows of 100 neurons on a plane takes {seconds_taken:.0f} s.\n"
        f"The whole process peaks at {peak:.2f} GiB, of which X in float64 is 0.75.\n"
    )
