"""A later day without its labels, and recordings whose units are made to change."""

import time
import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.peers import DATA, task_scores
from benchmarks.recordings import load
from benchmarks.report import table
from skmanifold import ManifoldGPDecoder


def pairs(name: str, backward: bool) -> Iterator[tuple[Any, Any, Any]]:
    """The first day, and three fifths of each later one with the rest of it."""
    import protocol

    path = DATA / f"days/{name}.npz"
    data, session = protocol.Recording.load(path), np.load(path)["session"]
    first, *later = np.unique(session)[:: -1 if backward else 1]
    for rows in (np.flatnonzero(session == day) for day in later):
        yield data[session == first], *(data[r] for r in np.split(rows, [len(rows) * 3 // 5]))


def fit(data: Any, manifold: Any = "euclidean") -> ManifoldGPDecoder:
    return ManifoldGPDecoder(manifold).fit(data.X, data.y, data.times)


def adapt(decoder: ManifoldGPDecoder, data: Any, labelled: slice = slice(0)) -> ManifoldGPDecoder:
    y = np.full_like(data.y, np.nan)
    y[labelled] = data.y[labelled]
    return deepcopy(decoder).partial_fit(data.X, y, data.times)


def adapt_and_refit(frozen: ManifoldGPDecoder, data: Any) -> tuple[list[Any], np.ndarray]:
    """Both decoders, and the seconds that each took."""
    decoders, clock = [], [time.process_time()]
    for make in (partial(adapt, frozen), partial(fit, manifold=frozen.manifold)):
        decoders.append(make(data))
        clock.append(time.process_time())
    return decoders, np.diff(clock)


def error(decoder: ManifoldGPDecoder, test: Any) -> float:
    return float(test.errors(decoder.predict(test.X, test.times)).mean())


def wrist(backward: bool) -> dict[str, float]:
    ((first, early, test),), minute = pairs("m1_wrist", backward), 1200
    (adapted, refit), times = adapt_and_refit(frozen := fit(first), early)
    peers = task_scores("days", "m1_wrist" + " backward" * backward)
    return {
        "frozen": error(frozen, test),
        "best peer without labels": min(
            line["error"] for peer, line in peers.items() if "refit" not in peer
        ),
        "adapted without labels": error(adapted, test),
        "its 90 % covers": adapted.predict_posterior(test.X, test.times).covers(test.y).mean(),
        "with the first minute's labels": error(adapt(frozen, early, slice(minute)), test),
        "with the last minute's labels": error(adapt(frozen, early, slice(-minute, None)), test),
        "refitted with all labels": error(refit, test),
        "seconds to adapt": times[0],
        "seconds to refit": times[1],
    }


def miniscope(backward: bool) -> dict[str, float]:
    days = list(pairs("ca1_miniscope", backward))
    frozen = chained = fit(days[0][0])
    errors = []
    for _, early, test in days:
        chained = adapt(chained, early)
        errors.append([error(each, test) for each in (frozen, adapt(frozen, early), chained)])
    names = "frozen", "adapted from the first day", "adapted from day to day"
    return dict(zip(names, np.mean(errors, axis=0), strict=True))


def changed(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With new gains, a fifth of the units lost, and a fifth given other units' spikes."""
    lost, moved, *_ = np.array_split(rng.permutation(X.shape[1]), 5)
    X, gains = X.copy(), rng.lognormal(0, 0.5, X.shape[1])
    X[:, moved], X[:, lost] = X[:, np.roll(moved, 1)], 0
    return rng.binomial(X, np.minimum(gains, 1)) + rng.poisson(X * np.maximum(gains - 1, 0))


def won_back(name: str) -> list[Any]:
    """Blocks take turns to be the first day, the later one and the test."""
    (data, manifold), errors = load(name), []
    for seed in range(1001, 1011):
        later = replace(data, X=changed(data.X.astype(int), np.random.default_rng(seed)))
        turn = (np.arange(len(data.X)) * 40 // len(data.X) + seed) % 5
        frozen, early, test = fit(data[turn < 2], manifold), later[turn // 2 == 1], later[turn == 4]
        decoders, times = adapt_and_refit(frozen, early)
        errors.append([*(error(each, test) for each in (frozen, *decoders)), *times])
    frozen, adapted, refit, *times = np.mean(errors, axis=0)
    won, worst = (frozen - adapted) / (frozen - refit), max(row[1] / row[0] for row in errors)
    return [name, frozen, adapted, refit, f"{won:.0%}", worst, *times]


def run() -> Iterator[str]:
    warnings.simplefilter("ignore", UserWarning)
    for name, scores in (("m1_wrist", wrist), ("ca1_miniscope, mean over days", miniscope)):
        columns = scores(False), scores(True)
        rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
        yield table([name, "forward", "backward"], rows)
    names = "hd_mouse12", "ca1_openfield_r2192", "ca1_wmaze", "ca1_bond", "hd_a2929"
    rows = [won_back(name) for name in names]
    header = ["frozen", "adapted", "refitted", "won back", "worst", "seconds to adapt", "to refit"]
    yield table(["with units changed", *header], rows)
