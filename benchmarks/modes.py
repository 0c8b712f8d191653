"""Coverage in every mode, and the causal decoder beside the two filters of closed loops."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from benchmarks.peers import DATA
from benchmarks.recordings import evaluate, load
from benchmarks.report import table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import fetch_head_direction
from skmanifold.model_selection import BlockedKFold
from skmanifold.preprocessing import LagFeatures

COVERED = ["hd_mouse12", "ca1_wmaze", "ca1_bond", "s1_reach"]
CLOSED_LOOPS = ["s1_reach", "m1_wrist"]


def tripled(rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, y and times in bins three times as long, but for those that span a gap."""
    index = np.arange(len(rows.X) // 3 * 3).reshape(-1, 3)
    index = index[np.ptp(rows.times[index], axis=1) < 2.5 * rows.dt]
    return rows.X[index].sum(axis=1), rows.y[index[:, 1]], rows.times[index[:, 1]]


def coverages(name: str) -> dict[str, float]:
    import protocol

    (data, manifold), covered = load(name), defaultdict(list)
    for train, test in protocol.folds(data):
        decoder, causal, lagged = (
            ManifoldGPDecoder(manifold, lag=lag).fit(train.X, train.y, times=train.times)
            for lag in (None, 0, 2)
        )
        X, y, times = tripled(test)
        for mode, posterior in {
            "default": decoder.predict_posterior(test.X, test.times),
            "causal=True": decoder.predict_posterior(test.X, test.times, causal=True),
            "lag=0": causal.predict_posterior(test.X, test.times),
            "lag=2": lagged.predict_posterior(test.X, test.times),
            "uniform": decoder.predict_posterior(test.X, test.times, prior="uniform"),
            "Brownian": decoder.predict_posterior(test.X, test.times, prior="brownian"),
        }.items():
            covered[mode] += [*posterior.covers(test.y)]
        covered["bins × 3"] += [*decoder.predict_posterior(X, times).covers(y)]
    return {mode: np.mean(rows) for mode, rows in covered.items()}


def in_fifths() -> float:
    """Trained on bins of 100 ms, and asked about bins of 20 ms."""
    coarse, fine = (fetch_head_direction(DATA, size) for size in (0.1, 0.02))
    covered = []
    for train, test in BlockedKFold().split(coarse.X):
        decoder = ManifoldGPDecoder("circle").fit(
            coarse.X[train], coarse.y[train], coarse.times[train]
        )
        rows = (fine.times > coarse.times[test[0]]) & (fine.times < coarse.times[test[-1]])
        covered += [*decoder.predict_posterior(fine.X[rows], fine.times[rows]).covers(fine.y[rows])]
    return float(np.mean(covered))


def wiener(train: Any, test: Any, n_lags: int) -> np.ndarray:
    lags = LagFeatures(n_lags, 0).fit(train.X, times=train.times)
    ridge = RidgeCV(np.logspace(0, 5, 6)).fit(lags.transform(train.X, train.times), train.y)
    return ridge.predict(lags.transform(test.X, test.times))


def kalman(train: Any, test: Any, lead: int) -> np.ndarray:
    """After Wu et al. 2006: the state is the labels and their step, and activity leads it."""
    states = np.c_[train.y, np.gradient(train.y, axis=0), np.ones(len(train.y))]
    seen, given = (np.roll(np.sqrt(rows.X, dtype=float), lead, axis=0) for rows in (train, test))
    A, H = np.linalg.lstsq(states[:-1], states[1:])[0].T, np.linalg.lstsq(states, seen)[0].T
    W, Q = np.cov((states[1:] - states[:-1] @ A.T).T), np.cov((seen - states @ H.T).T)
    P, Q = W, Q + 1e-6 * np.eye(len(Q))
    for _ in range(200):  # to the steady state
        P = A @ P @ A.T + W
        K = np.linalg.solve(H @ P @ H.T + Q, H @ P).T
        P = P - K @ H @ P
    path = [states.mean(axis=0)]
    for row in given:
        path.append(A @ path[-1] + K @ (row - H @ A @ path[-1]))
    return np.array(path)[1:, : train.y.shape[1]]


def filter_errors(name: str) -> list[float]:
    """Of the Kalman and the Wiener filter, each with the best of its settings."""
    import protocol

    folds = list(protocol.folds(load(name)[0]))
    return [
        min(
            np.concatenate([test.errors(method(train, test, k)) for train, test in folds]).mean()
            for k in settings
        )
        for method, settings in ((kalman, (0, 1, 2, 3)), (wiener, (5, 10, 20)))
    ]


def run() -> Iterator[str]:
    found = {name: coverages(name) for name in COVERED}
    rows = [[name, *(f"{c:.1%}" for c in modes.values()), ""] for name, modes in found.items()]
    rows[0][-1] = f"{in_fifths():.1%}"
    yield table(["90 % covers", *found[COVERED[0]], "bins ÷ 5"], rows)

    rows = []
    for name in CLOSED_LOOPS:
        filters = filter_errors(name)
        causal, lagged = (evaluate(name, False, lambda _, k=k: {"lag": k})[0].error for k in (0, 2))
        rows.append([name, *filters, causal, causal / min(filters), lagged])
    yield table(["error", "Kalman", "Wiener", "lag=0", "over the better", "lag=2"], rows)
