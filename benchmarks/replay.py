"""Events with a known answer beside the peer, a maze as a graph, and agreement in sleep."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.io import loadmat

from benchmarks.peers import DATA, task_scores, time_peer
from benchmarks.recordings import load
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import fetch_head_direction
from skmanifold.manifolds import Track
from skmanifold.metrics import geodesic_distances
from skmanifold.replay import decode_events

EDGES = [[3, 2], [2, 1], [1, 0], [2, 4], [4, 5]]
# The wells and the corners, as read off a plot of the positions.
MAZES = {
    "ca1_wmaze": Track(
        [[252, 405], [253, 152], [362, 152], [365, 405], [472, 152], [477, 400]], EDGES
    ),
    "ca1_bond": Track([[180, 155], [179, 75], [214, 75], [214, 155], [245, 75], [246, 152]], EDGES),
}


def correlation_p_value(weights: np.ndarray, along: np.ndarray, rng: np.random.Generator) -> float:
    """Of one event's (bins, nodes). With shuffled bins, only the covariance changes."""
    time = np.arange(len(weights)) - (len(weights) - 1) / 2
    shuffled = rng.permuted(np.tile(time, (199, 1)), axis=1)
    ties = np.abs(shuffled @ weights @ along) >= np.abs(time @ weights @ along)
    return (ties.sum() + 1) / 200


def scores(name: str) -> dict[str, float]:
    import events
    import protocol

    found = defaultdict(list)
    for seed, (train, test) in enumerate(protocol.folds(load(name)[0])):
        rng = np.random.default_rng(seed)
        made = events.make_events(test, rng)
        decoder = ManifoldGPDecoder().fit(train.X, train.y, times=train.times)
        call = partial(decode_events, decoder, made.X, events.BIN_SIZE, seed)
        result, paths, noise = call(), made.kind == 0, made.kind == 2
        along, rows = MAZES[name].linearize(decoder.nodes_), made.X.reshape(-1, made.X.shape[2])
        each = decoder.predict_posterior(rows, prior="occupancy").proba()
        by_event = each.reshape(len(paths), events.N_BINS, -1)
        correlated = np.array([correlation_p_value(w, along, rng) < 0.05 for w in by_event[paths]])
        errors = np.linalg.norm(result.posterior.mean - made.y, axis=2)
        speed = np.linalg.norm(np.diff(made.y, axis=1), axis=2).mean(axis=1) / events.BIN_SIZE
        backward = np.arange(len(paths)) % 2 == 0
        for measure, values in {
            "wrong kind": result.probability.argmax(axis=1) != made.kind,
            "path error": errors[paths],
            "90 % covers": result.posterior.covers(made.y),
            "speed over the true one": np.median((result.speed / speed)[paths]),
            "right direction": (result.reversed == backward)[paths],
            "fragmented with p < 0.05": result.p_value[noise] < 0.05,
            "paths with p < 0.05": result.p_value[paths] < 0.05,
            "the same by weighted correlation": correlated,
            "seconds": seconds(partial(call, n_shuffles=0), 2),
        }.items():
            found[measure].append(np.mean(values))
    return {measure: float(np.mean(values)) for measure, values in found.items()}


def peer_scores(name: str) -> dict[str, float]:
    peer = task_scores("events", name)["replay"]
    return {
        "wrong kind": peer["error"],
        "path error": peer["path_error"],
        "seconds": time_peer("events", name),
    }


def along_the_track(manifold: Any, prior: str, seed: int = 0) -> float:
    import protocol

    errors: list[float] = []
    for train, test in protocol.folds(load("ca1_wmaze")[0]):
        decoder = ManifoldGPDecoder(manifold, prior=prior, random_state=seed).fit(
            train.X, train.y, train.times
        )
        predicted = decoder.predict(test.X, times=test.times)
        errors += [*geodesic_distances(test.y, predicted, MAZES["ca1_wmaze"])]
    return float(np.mean(errors))


def agreement_in_sleep() -> Iterator[list[str]]:
    data, sleep = fetch_head_direction(DATA), loadmat(DATA / "dataHD.mat")["Qsws"][:120_000]
    halves = [ManifoldGPDecoder("circle").fit(data.X[:, i::2], data.y, data.times) for i in (0, 1)]
    for width in (2, 10):
        X = sleep.reshape(-1, width, sleep.shape[1]).sum(axis=1)
        a, b = (
            half.predict_posterior(X[:, i::2], prior="switching", exposure=width / 10)
            for i, half in enumerate(halves)
        )
        agree = geodesic_distances(a.mean, b.mean, "circle") < 1.645 * np.hypot(a.std, b.std)
        yield [f"{10 * width} ms", f"{agree.mean():.1%}"]


def run() -> Iterator[str]:
    columns = [each(name) for name in MAZES for each in (scores, peer_scores)]
    yield table(
        ["events", *(title for name in MAZES for title in (name, "the peer"))],
        [[measure, *(column.get(measure, "") for column in columns)] for measure in columns[0]],
    )
    manifolds = MAZES["ca1_wmaze"], "euclidean"
    auto = np.array([[along_the_track(m, "auto", seed) for m in manifolds] for seed in range(6)])
    rows = [["auto", *auto[0]], ["auto, mean of six seeds", *auto.mean(axis=0)]]
    rows += [[p, *(along_the_track(m, p) for m in manifolds)] for p in ("brownian", "uniform")]
    yield table(["error along ca1_wmaze", "with Track", "without"], rows)
    yield table(["20 min of slow-wave sleep, switching", "agree"], list(agreement_in_sleep()))
