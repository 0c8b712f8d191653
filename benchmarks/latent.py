"""The latent without labels, with ten seconds of them, and with labels that are off."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import xlogy

from benchmarks.peers import task_scores, time_peer
from benchmarks.recordings import load
from benchmarks.report import table
from skmanifold import ManifoldGPDecoder, ManifoldGPLVM
from skmanifold.datasets import make_population
from skmanifold.manifolds import get_manifold
from skmanifold.metrics import align_latent, mean_geodesic_error

RIVALS = {
    "circle": ["circle", "euclidean"],
    "torus": ["torus", "sphere", "euclidean"],
    "sphere": ["sphere", "torus", "euclidean"],
}


def unlabelled(name: str) -> list[Any]:
    data, manifold = load(name)
    data, errors, start = data[np.arange(min(len(data.X), 12_000))], [], time.process_time()
    for seed in range(3):
        latent = ManifoldGPLVM(manifold, random_state=seed).fit_transform(data.X, times=data.times)
        errors.append(data.errors(align_latent(data.y, latent, manifold)).mean())
    ours = (time.process_time() - start) / 3
    best = min(line["error"] for line in task_scores("unlabelled", name).values())
    return [
        name,
        errors[0],
        max(errors),
        best,
        errors[0] / best,
        ours,
        time_peer("unlabelled", name),
    ]


def choose(truth: str, seed: int) -> tuple[bool, float]:
    """Whether the true manifold scores best, and its error over the supervised one."""
    X, y = make_population(truth, 5000, random_state=seed)
    dimension, train, test = 1 if truth == "circle" else 2, slice(4000), slice(4000, None)
    models = [ManifoldGPLVM(rival, dimension).fit(X[train]) for rival in RIVALS[truth]]
    ours = align_latent(y, models[0].transform(X), truth)[test]
    supervised = ManifoldGPDecoder(truth).fit(X[train], y[train]).predict(X[test])
    errors = [mean_geodesic_error(y[test], each, truth) for each in (ours, supervised)]
    return np.argmax([model.score(X[test]) for model in models]) == 0, errors[0] / errors[1]


def head_direction() -> Iterator[list[Any]]:
    import protocol

    (data, manifold), errors, leads = load("hd_mouse12"), [], []
    for train, test in protocol.folds(data):
        # The ten seconds of the middle third in which the head goes furthest round.
        spreads = np.abs(np.convolve(np.exp(1j * train.y), np.ones(100), "valid"))
        start = len(spreads) // 3 + np.array_split(spreads, 3)[1].argmin()
        few = np.where(np.abs(np.arange(len(train.y)) - start - 49.5) < 50, train.y, np.nan)
        ring = ManifoldGPLVM(manifold).fit(train.X, few, train.times)
        every = ManifoldGPDecoder(manifold).fit(train.X, train.y, train.times)
        answers = ring.transform(test.X, test.times), every.predict(test.X, test.times)
        errors.append([test.errors(answer).mean() for answer in answers])
        line = ManifoldGPLVM("euclidean", 1).fit(train.X, times=train.times)
        leads.append(ring.score(test.X, times=test.times) > line.score(test.X, times=test.times))
    few, every = np.mean(errors, axis=0)
    yield ["hd_mouse12: error with ten seconds of labels", few]
    yield ["hd_mouse12: the decoder's with all of them", every]
    yield ["hd_mouse12: folds in which the circle beats the line", f"{sum(leads)} of 5"]


def refined(manifold: str) -> float:
    """The distance from the truth, over that of labels with slow errors of 0.4 a dimension."""
    X, truth = make_population(manifold, 4000, random_state=0)
    space, points = get_manifold(manifold), truth.reshape(4000, -1)
    slow = gaussian_filter1d(np.random.default_rng(0).normal(size=points.shape), 25, axis=0)
    labels = space.project(space.embed(points + 0.4 * slow / slow.std()))
    latent = ManifoldGPLVM(manifold).fit_transform(X, labels)
    return mean_geodesic_error(truth, latent, space) / mean_geodesic_error(truth, labels, space)


def spikes_predicted() -> float:
    """Bits a spike by which the latent beats the tracker, for units that had no part in it."""
    data, gain = load("ca1_openfield_r2192")[0], 0.0
    (train, test), group = np.split(np.arange(len(data.X)), [4300]), np.arange(data.X.shape[1]) % 5
    for held in group == np.arange(5)[:, None]:
        X, others = data.X[:, held], data.X[:, ~held]
        model = ManifoldGPLVM().fit(others[train], data.y[train], data.times[train])
        for sign, path in ((1, model.transform(others, data.times)), (-1, data.y)):
            curves = ManifoldGPDecoder(prior="uniform", calibrate=False).fit(X[train], path[train])
            rates = curves.tuning_curves(path[test]) + 1e-4
            gain += sign * (xlogy(X[test], rates) - rates).sum()
    return gain / data.X[test].sum() / np.log(2)


def run() -> Iterator[str]:
    rows = [[name, *np.transpose([choose(name, seed) for seed in range(10)])] for name in RIVALS]
    yield table(
        ["ten draws", "score picks it", "error over supervised", "at most"],
        [[name, int(right.sum()), ratios.mean(), ratios.max()] for name, right, ratios in rows],
    )
    refining = [
        [f"simulated {m}: error over the labels'", refined(m)] for m in ("circle", "euclidean")
    ]
    gain = ["open field: bits a spike gained over the tracker", spikes_predicted()]
    yield table(["with labels", "result"], [*head_direction(), *refining, gain])
    yield table(
        ["no labels", "error", "worst of 3 seeds", "best peer", "ratio", "seconds", "CEBRA's"],
        [unlabelled(name) for name in ("hd_mouse12", "ca1_openfield_r2192", "fly_ring")],
    )
