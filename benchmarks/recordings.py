"""The decoder against every peer on every recording, by the peers' own protocol."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean

from benchmarks.peers import DATA, results, time_peer, timed_fold
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.manifolds import Circle

PEER_NAMES = ["ridge", "wiener", "pynapple", "simpl", "replay", "xgboost", "cebra", "gru", "gru3"]


class Score(NamedTuple):
    """Over all folds. `seconds` is the median CPU time of one fold's fit and predict."""

    error: float
    coverage: np.ndarray
    seconds: float


def load(name: str) -> tuple[Any, Any]:
    """The recording, and its manifold."""
    import protocol

    data = protocol.Recording.load(DATA / f"{name}.npz")
    return data, Circle(data.period) if data.manifold == "circle" else data.manifold


def evaluate(
    name: str, short: bool, settings: Callable[[int], dict[str, Any]]
) -> tuple[Score, list[ManifoldGPDecoder]]:
    """With the settings for each fold. Returns the fitted decoders too."""
    import protocol

    data, manifold = load(name)
    errors, levels, times, decoders = [], [], [], []
    for i, (train, test) in enumerate(protocol.folds(data, short)):
        start = time.process_time()
        decoder = ManifoldGPDecoder(manifold, **settings(i)).fit(
            train.X, train.y, times=train.times
        )
        predicted = decoder.predict(test.X, times=test.times)
        times.append(time.process_time() - start)
        errors += [*test.errors(predicted)]
        levels += [*decoder.predict_posterior(test.X, test.times).credible_level(test.y)]
        decoders.append(decoder)
    return Score(
        np.mean(errors), np.mean(np.c_[levels] <= [0.5, 0.9], axis=0), np.median(times)
    ), decoders


def beside_replay(name: str, decoder: ManifoldGPDecoder) -> np.ndarray:
    """Our seconds and replay's, on the same fold. They take turns, as a machine's pace drifts."""
    train, test = timed_fold(name)

    def call() -> None:
        decoder.fit(train.X, train.y, times=train.times).predict(test.X, times=test.times)

    return np.median([(seconds(call), time_peer("replay", name)) for _ in range(5)], axis=0)


def peer_errors() -> dict[tuple[str, bool], dict[str, float]]:
    """For each recording, with full and with short training."""
    errors: dict[tuple[str, bool], dict[str, float]] = {}
    for result in results():
        errors.setdefault((result["set"], result["short"]), {})[result["peer"]] = result["error"]
    return errors


def title(name: str, short: bool) -> str:
    return name + ", 3 min" * short


def run() -> Iterator[str]:
    accuracy, honesty, ratios, gru = [], [], [], {}
    for (name, short), peers in peer_errors().items():
        score = evaluate(name, short, lambda _: {})[0]
        ratios.append(score.error / min(peers.values()))
        others = [f"{peers[peer]:.2f}" if peer in peers else "" for peer in PEER_NAMES]
        accuracy.append([title(name, short), *others, f"**{score.error:.2f}**", ratios[-1]])
        gru[name] = gru.get(name) or time_peer("gru", name)
        honesty.append(
            [
                title(name, short),
                *(f"{c:.1%}" for c in score.coverage),
                score.seconds,
                gru[name],
                gru[name] / score.seconds,
            ]
        )
    yield table(["recording", *PEER_NAMES, "ours", "over best"], accuracy)
    yield f"The geometric mean of the last column is {gmean(np.maximum(ratios, 0.25)):.3f}.\n"
    yield table(
        ["recording", "50 % covers", "90 % covers", "seconds", "GRU's", "times as fast"], honesty
    )

    rows = []
    for name in ("hd_mouse12", "ca1_openfield_r2192"):
        score, decoders = evaluate(name, False, lambda _: {"prior": "brownian"})
        ours, replay = beside_replay(name, decoders[0])
        errors = score.error, peer_errors()[name, False]["pynapple"]
        rows.append([name, *errors, f"{score.coverage[1]:.1%}", ours, replay, replay / ours])
    yield 'And with ``prior="brownian"``:\n'
    yield table(
        ["recording", "error", "pynapple's", "90 % covers", "seconds", "replay's", "times as fast"],
        rows,
    )
