"""The two published problems, and fresh rings drawn as the first was."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import softmax

from benchmarks.peers import DATA
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.metrics import geodesic_distances

# The manifold, and mgplvm's published error and its CPU seconds on this kind of machine.
PROBLEMS = {"ring": ("circle", 0.1496, 136), "so3": ("so3", 0.660, 663)}


def decode(
    manifold: str, X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray, y_test: np.ndarray
) -> np.ndarray:
    """Each row's error and std."""
    decoder = ManifoldGPDecoder(manifold, prior="brownian").fit(X_train, y_train)
    predicted, std = decoder.predict(X_test, return_std=True)
    return np.stack([geodesic_distances(y_test, predicted, manifold), std])


def fresh_ring(seed: int) -> np.ndarray:
    """Our errors and std, and the errors of the exact smoother that knows the true curves."""
    rng, nodes = np.random.default_rng(seed), np.arange(200) * np.pi / 100
    gain, kappa, centre = rng.uniform([0.5, 2, 0], [1.5, 4, 2 * np.pi], (40, 3)).T
    y = rng.standard_normal(600).cumsum() % (2 * np.pi)
    at_labels, at_nodes = (
        gain * np.exp(kappa * (np.cos(a[:, None] - centre) - 1)) for a in (y, nodes)
    )
    X = rng.normal(at_labels, 0.5)
    likelihood = softmax(-2 * ((X[100:, None] - at_nodes) ** 2).sum(axis=2), axis=1)
    step = sum(np.exp(-((nodes[:, None] - nodes + 2 * np.pi * k) ** 2) / 2) for k in (-1, 0, 1))
    posterior = likelihood.copy()
    for order in (range(500), reversed(range(500))):
        message = np.ones(200)
        for t in order:
            posterior[t] *= message
            message = step @ (message * likelihood[t])
            message /= message.sum()
    exact = geodesic_distances(y[100:], np.angle(posterior @ np.exp(1j * nodes)), "circle")
    return np.vstack([decode("circle", X[:100], y[:100], X[100:], y[100:]), exact])


def run() -> Iterator[str]:
    rows = []
    for name, (manifold, published, slow) in PROBLEMS.items():
        call = partial(decode, manifold, **np.load(DATA / f"reference_{name}.npz"))
        (errors, std), time = call(), seconds(call)
        within = [f"{(errors < k * std).mean():.1%}" for k in (1, 2)]
        rows.append([name, f"{errors.mean():.4f}", str(published), *within, time, slow / time])
    yield table(
        [
            "problem",
            "error, rad",
            "mgplvm's",
            "within 1 std",
            "within 2",
            "seconds",
            "times as fast",
        ],
        rows,
    )
    errors, std, exact = np.hstack([fresh_ring(seed) for seed in range(100, 120)])
    fifths = errors[std.argsort()].reshape(5, -1).mean(axis=1)
    yield (
        f"On twenty fresh rings the error is {errors.mean() / exact.mean():.3f} times\n"
        "that of the exact "
        "smoother that knows the true tuning curves.\n"
        "The fifth of rows with the largest std has\n"
        f"{fifths[-1] / fifths[0]:.2f} times the error of the fifth with the smallest.\n"
    )
