"""Error and coverage on simulated populations, on seeds that the tests do not use."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.report import table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import mean_geodesic_error

SEEDS, TRAINING, TESTING = range(50, 54), 4000, 2000
SPACES = {
    "circle": ("circle", 1),
    "T²": ("torus", 2),
    "T⁴": ("torus", 4),
    "S²": ("sphere", 2),
    "S³": ("sphere", 3),
    "SO(3)": ("so3", 3),
    "R³": ("euclidean", 3),
    "R⁶": ("euclidean", 6),
}
STRONG, WEAK = {"peaks": (2, 6)}, {"n_neurons": 20, "peaks": (0.1, 0.5), "baseline": 0.02}
# What is simulated on a ring, the decoder in question, and the one that it is set against.
CONTRASTS: dict[str, tuple[dict[str, Any], ...]] = {
    "overdispersed: auto over Poisson": (
        {"likelihood": "negative_binomial", **STRONG},
        {},
        {"likelihood": "poisson"},
    ),
    "zero-inflated: auto over Poisson": (
        {"likelihood": "zero_inflated_poisson", **STRONG},
        {},
        {"likelihood": "poisson"},
    ),
    "momentum 0.95: autoregressive over Brownian": (
        {"momentum": 0.95},
        {"prior": "autoregressive"},
        {"prior": "brownian"},
    ),
    "weak counts: Gaussian inference over grid": (
        WEAK,
        {"prior": "brownian", "inference": "gaussian"},
        {"prior": "brownian", "inference": "grid"},
    ),
    'prior="auto" over the true, Brownian, prior': ({}, {"prior": "auto"}, {"prior": "brownian"}),
}


def measure(manifold: str, population: dict[str, Any], decoder: dict[str, Any]) -> np.ndarray:
    """The error and the 90 % region's coverage, for each seed."""
    outcomes = []
    for seed in SEEDS:
        X, y = make_population(manifold, TRAINING + TESTING, random_state=seed, **population)
        fitted = ManifoldGPDecoder(manifold, **{"prior": "uniform", **decoder}).fit(
            X[:TRAINING], y[:TRAINING]
        )
        posterior, truth = fitted.predict_posterior(X[TRAINING:]), y[TRAINING:]
        outcomes.append(
            [mean_geodesic_error(truth, posterior.mean, manifold), posterior.covers(truth).mean()]
        )
    return np.transpose(outcomes)


def run() -> Iterator[str]:
    rows = []
    for name, (manifold, d) in SPACES.items():
        both = [
            measure(manifold, {"dimension": d}, {"prior": prior})
            for prior in ("uniform", "brownian")
        ]
        coverage = [f"{100 * covered.min():.0f}-{100 * covered.max():.0f} %" for _, covered in both]
        rows.append([name, *(errors.mean() for errors, _ in both), *coverage])
    yield table(
        ["manifold", "error, uniform", "error, Brownian", "covered, uniform", "covered, Brownian"],
        rows,
    )
    rows = []
    for name, (population, *decoders) in CONTRASTS.items():
        first, second = (measure("circle", population, decoder)[0].mean() for decoder in decoders)
        rows.append([name, first / second])
    yield table(["on a ring", "ratio of errors"], rows)
