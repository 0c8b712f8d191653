"""Every method that users call, on every manifold, likelihood and prior, small and large."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from benchmarks.report import seconds, table
from benchmarks.speed import in_new_process, peak_gib
from skmanifold import ManifoldGPDecoder, NEFEncoder, NEFRegressor, NeuronCountEstimator
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle, Euclidean, Product
from skmanifold.model_selection import compare_decoders
from skmanifold.preprocessing import bin_recording

#: Rows and neurons.
SMALL, LARGE = (700, 25), (17_000, 130)
DECODERS: dict[str, tuple[Any, int | None, str, str]] = {
    "circle, Poisson, uniform": ("circle", None, "poisson", "uniform"),
    "circle, Poisson, auto": ("circle", None, "poisson", "auto"),
    "R², NB, empirical": ("euclidean", 2, "negative_binomial", "empirical"),
    "T², ZIP, occupancy": ("torus", 2, "zero_inflated_poisson", "occupancy"),
    "S², NB, Brownian": ("sphere", 2, "negative_binomial", "brownian"),
    "SO(3), Gaussian, AR": ("so3", None, "gaussian", "autoregressive"),
    "product, Poisson, Brownian": (
        Product([(Circle(), 1), (Euclidean(), 2)]),
        None,
        "poisson",
        "brownian",
    ),
    "R⁵, Poisson, Brownian": ("euclidean", 5, "poisson", "brownian"),
}
STREAMED = 200
Calls = dict[str, Callable[[], Any]]


def decoder_calls(name: str, size: tuple[int, int], device: str = "cpu") -> Calls:
    manifold, dimension, likelihood, prior = DECODERS[name]
    X, y = make_population(
        manifold, *size, dimension=dimension, likelihood=likelihood, random_state=21
    )
    decoder = ManifoldGPDecoder(manifold, likelihood=likelihood, prior=prior, device=device)
    posterior = partial(decoder.predict_posterior, X)
    return {
        "fit": partial(decoder.fit, X, y),
        "predict": partial(decoder.predict, X),
        "score": partial(decoder.score, X, y),
        "proba": partial(decoder.predict_proba, X),
        "std, mode, elbo": lambda: (lambda p: (p.std, p.mode, p.elbo))(posterior()),
        "log_density or covers": lambda: posterior().covers(y),
        "sample(10)": lambda: posterior().sample(10),
        "causal": lambda: posterior(causal=True).mean,
        f"stream {STREAMED}": lambda: [
            step(x).mean for step in [decoder.stream().step] for x in X[:STREAMED]
        ],
    }


def other_calls(_: str, size: tuple[int, int]) -> Calls:
    (X, y), rng = make_population("circle", *size, random_state=21), np.random.default_rng(21)
    spikes, stamps = [np.repeat(np.arange(len(X)), unit) + 0.5 for unit in X.T], np.arange(len(X))
    decoders = {
        "ridge": ManifoldTargetRegressor(RidgeCV(), "circle"),
        "gp": ManifoldGPDecoder("circle", prior="brownian"),
    }
    points = rng.uniform(-1, 1, (size[0], 2))
    values, regressor = points.prod(axis=1), NEFRegressor(10 * size[1])
    return {
        "bin_recording": partial(bin_recording, spikes, stamps, y, 1, "circle"),
        "compare_decoders": partial(compare_decoders, decoders, X, y, "circle"),
        "NEFEncoder": partial(NEFEncoder(10 * size[1]).fit_transform, points),
        "NEFRegressor.fit": partial(regressor.fit, points, values),
        "its predict": partial(regressor.predict, points),
        "count, 1-D": partial(NeuronCountEstimator().fit, points[:, :1], points[:, 0] ** 3),
        "count, 2-D": partial(NeuronCountEstimator().fit, points, values),
    }


def measure(
    make: Callable[..., Calls], name: str, size: tuple[int, int], wall: bool
) -> dict[str, float]:
    clock, repeats = time.perf_counter if wall else time.process_time, 2 if size == SMALL else 1
    times = {
        method: 1000 * seconds(call, repeats, clock) for method, call in make(name, size).items()
    }
    return {**times, "peak GiB": peak_gib()}


def run() -> Iterator[str]:
    for threads, caption in (
        (1, "CPU milliseconds on one thread"),
        (os.cpu_count(), "Wall milliseconds on all cores"),
    ):
        os.environ["OMP_NUM_THREADS"] = str(threads)
        yield f"{caption}:\n"
        for make, names in ((decoder_calls, DECODERS), (other_calls, ["input"])):
            cases = {
                f"{name}: {label}": (name, size)
                for name in names
                for label, size in (("small", SMALL), ("large", LARGE))
            }
            found = {
                key: in_new_process(partial(measure, make, *case, threads > 1))
                for key, case in cases.items()
            }
            yield table(
                ["case", *next(iter(found.values()))],
                [[key, *row.values()] for key, row in found.items()],
            )
    os.environ["OMP_NUM_THREADS"] = "1"
