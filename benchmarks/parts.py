"""What the parts of the calibration are worth, and the hand-written routines beside a library's."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy import optimize
from sklearn.cluster import KMeans

from benchmarks.recordings import evaluate
from benchmarks.report import seconds, table
from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.decoder.fitting.plain import PlainFit
from skmanifold.decoder.methods.honesty import Family, Honesty
from skmanifold.decoder.methods.nodes.calibration import NodeFamily
from skmanifold.metrics import mean_geodesic_error
from skmanifold.neighbours import kmeans, nearest
from skmanifold.posteriors.calibration import Calibration, Trend


def unseen_arc() -> float:
    """The least coverage over twelve seeds, on a third of a ring that training never saw."""
    found = []
    for seed in range(12):
        X, y = make_population("circle", 8000, likelihood="gaussian", random_state=seed)
        seen = np.flatnonzero(y[:4000] > 2 * np.pi / 3)
        decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X[seen], y[seen], times=seen)
        covered = decoder.predict_posterior(X[4000:]).covers(y[4000:])
        found.append(covered[y[4000:] < 2 * np.pi / 3].mean())
    return min(found)


def six_dimensions() -> float:
    errors = []
    for seed in range(2):
        X, y = make_population("euclidean", 4000, dimension=6, random_state=seed)
        decoder = ManifoldGPDecoder(prior="brownian").fit(X[:3000], y[:3000])
        errors.append(mean_geodesic_error(y[3000:], decoder.predict(X[3000:])))
    return float(np.mean(errors))


def error_on(name: str) -> float:
    return evaluate(name, False, lambda _: {})[0].error


def calibration_rows() -> Iterator[list[Any]]:
    never = patch.object(NodeFamily, "_mean_is_best", False)
    always = patch.object(NodeFamily, "_mean_is_best", True)
    for part, measure, what, without in (
        (
            "the slip",
            unseen_arc,
            "least coverage of an unseen arc",
            patch.object(PlainFit, "slip", lambda *_: None),
        ),
        ("the trend", six_dimensions, "error in R⁶", patch.object(Trend, "fit", lambda *_: None)),
        ("keeping the mean", partial(error_on, "s1_reach"), "error on s1_reach", never),
        ("letting it move", partial(error_on, "v1_calcium"), "error on v1_calcium", always),
    ):
        with without:
            lacking = measure()
        yield [part, what, measure(), lacking]


def kmeans_row() -> list[Any]:
    points = np.random.default_rng(0).normal(size=(23_000, 10)).cumsum(axis=0)
    ours = partial(kmeans, points, 1150, np.random.default_rng(0))
    theirs = partial(KMeans(1150, init="random", n_init=1, max_iter=4).fit, points.astype("f4"))
    losses = (nearest(points, centres)[1].mean() for centres in (ours(), theirs().cluster_centers_))
    return ["k-means, beside scikit-learn's", seconds(ours), seconds(theirs), *losses]


def search_row() -> list[Any]:
    """Each calibration of the open field's Brownian decoder, by both searches in turn."""
    found, search = [], Honesty.search

    def both(honesty: Honesty, family: Family, start: float) -> Calibration:
        def run(method: Any) -> tuple[float, float]:
            losses, judge = [], Honesty._judge

            def noted(*arguments: Any) -> Any:
                losses.append((outcome := judge(*arguments)).loss)
                return outcome

            family._made = type(family._made)()
            with patch.object(Honesty, "_judge", noted):
                return seconds(method, 1), min(losses)

        options = {"initial_simplex": [[0, 0], [1, 0], [0, 0.125]], "xatol": 0.1, "fatol": 0.05}
        simplex = partial(
            optimize.minimize,
            lambda point: honesty._judge(family, *point).loss,
            [0, 0],
            method="Nelder-Mead",
            bounds=[honesty.widths, honesty.tails],
            options=options,
        )
        found.append([run(partial(search, honesty, family, start)), run(simplex)])
        return Calibration()

    with patch.object(Honesty, "search", both):
        evaluate("ca1_openfield_r2192", False, lambda _: {"prior": "brownian"})
    return ["the calibration's search, beside Nelder-Mead", *np.mean(found, axis=0).T.ravel()]


def run() -> Iterator[str]:
    yield table(["part", "measure", "with", "without"], list(calibration_rows()))
    yield table(
        ["routine", "our seconds", "theirs", "our loss", "theirs"], [kmeans_row(), search_row()]
    )
