"""The decoder's tuning curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import binned_statistic

from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.inputs.activity import read_rows
from skmanifold.inputs.labels import join_labels, read_labels
from skmanifold.neighbours import nearest
from skmanifold.plotting.display import BLUE, GREY, Chart, Display, add_colourbar
from skmanifold.rows import dense, spread

LINE_POINTS, MAP_POINTS, DATA_BINS, MOST_VIEWS = 240, 56, 30, 3
# A place is unvisited if no label is within this share of the labels' spread,
# times the square of the dimension.
REACH = 0.04


class View(NamedTuple):
    """One neuron along some coordinates, with the others held at its preferred place."""

    title: str
    names: list[str]
    ticks: list[np.ndarray]
    mean: np.ndarray
    std: np.ndarray
    visited: np.ndarray
    labels: np.ndarray
    activity: np.ndarray


@dataclass
class TuningCurveDisplay(Display):
    """Tuning curves: lines in one dimension, maps in two, and slices through the peak in more.

    A line has a band of two standard deviations, and the data's means in bins. A map has the rows
    of highest activity as dots. Grey is where the labels never went.

    Parameters
    ----------
    views : list
        What each panel shows.
    n_columns : int
        How many panels go in a row.
    """

    views: list[View]
    n_columns: int
    _panel = (3.5, 2.8)

    @classmethod
    def from_estimator(
        cls,
        estimator: ManifoldGPDecoder,
        X: ArrayLike,
        y: ArrayLike,
        neurons: Sequence[int] | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted decoder's curves.

        Parameters
        ----------
        estimator : ManifoldGPDecoder
            Fitted.
        X, y : array-like
            Its training rows.
        neurons : sequence of int, optional
            Columns of X. The default is the three whose tuning explains most of their variance.
        ax : Axes or sequence of Axes, optional
            Where to draw.

        Returns
        -------
        TuningCurveDisplay
            The display.
        """
        manifold, chart = estimator.manifold_, Chart.of(estimator.manifold_, estimator.nodes_)
        rows_read = read_rows(estimator, X, None, reset=False, dtype=float)
        activity = dense(rows_read.X)
        labels = read_labels(manifold, join_labels(manifold, y, rows_read.trials), activity).points
        rows = np.flatnonzero(~np.isnan(labels[:, 0]))
        rows = rows[spread(len(rows), 20_000)]
        labels, activity = labels[rows], activity[rows]
        fitted = estimator.tuning_curves(labels)
        coordinates = chart(labels)
        nodes = chart(estimator.nodes_)
        if neurons is None:
            neurons = np.argsort(-fitted.var(axis=0) / (np.nanvar(activity, axis=0) + 1e-12))[
                :3
            ].tolist()
        d = len(chart.names)
        size = manifold.size(labels)
        names = getattr(estimator, "feature_names_in_", None)
        planes = list(combinations(range(d), min(d, 2)))[:MOST_VIEWS]
        views = []
        for neuron in neurons:
            for plane in planes:
                n_points = LINE_POINTS if d == 1 else MAP_POINTS
                ticks = [np.linspace(nodes[:, i].min(), nodes[:, i].max(), n_points) for i in plane]
                where = np.tile(
                    coordinates[fitted[:, neuron].argmax()], (n_points ** len(plane), 1)
                )
                where[:, plane] = np.stack(np.meshgrid(*ticks), axis=-1).reshape(len(where), -1)
                points = manifold.unchart(where)
                mean, std = estimator.tuning_curves(points, return_std=True)
                squared = nearest(manifold.embed(points) / size, manifold.embed(labels) / size)[1][
                    :, 0
                ]
                # Few labels leave wider spaces between them.
                visited = squared < max(REACH * d**2, 6 * len(labels) ** (-1 / d) / d) ** 2
                title = f"neuron {neuron}" if names is None else str(names[neuron])
                shown = coordinates[:, plane], activity[:, neuron] if d <= 2 else np.empty(0)
                views.append(
                    View(
                        title,
                        [chart.names[i] for i in plane],
                        ticks,
                        mean[:, neuron],
                        std[:, neuron],
                        visited,
                        *shown,
                    )
                )
        per_row = len(planes) if d > 2 else max(n for n in (1, 2, 3, 4) if len(views) % n == 0)
        return cls(views, per_row).plot(ax)

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.views) // self.n_columns, self.n_columns

    def _draw(self, axes: list[Axes]) -> None:
        for ax, view in zip(axes, self.views, strict=True):
            (_draw_line if len(view.ticks) == 1 else _draw_map)(ax, view)
            ax.set(title=view.title, xlabel=view.names[0])
        if len(self.views[0].ticks) == 1:
            axes[0].legend(fontsize="small")


def _draw_line(ax: Axes, view: View) -> None:
    (x,), present = view.ticks, ~np.isnan(view.activity)
    if not view.visited.all():
        across = ax.get_xaxis_transform()
        ax.fill_between(
            x, 0, 1, where=(~view.visited).tolist(), color=GREY, transform=across, label="unvisited"
        )
    ax.fill_between(
        x, view.mean - 2 * view.std, view.mean + 2 * view.std, color=BLUE, alpha=0.3, lw=0
    )
    ax.plot(x, view.mean, color=BLUE, label="GP ± 2 sd")
    means, edges, _ = binned_statistic(
        view.labels[present, 0], view.activity[present], bins=DATA_BINS
    )
    ax.plot((edges[1:] + edges[:-1]) / 2, means, "k.", ms=4, label="data")
    ax.set(xlim=(x[0], x[-1]), ylabel="activity per bin")


def _draw_map(ax: Axes, view: View) -> None:
    values = np.where(view.visited, view.mean, np.nan).reshape(len(view.ticks[1]), -1)
    mesh = ax.pcolormesh(
        *view.ticks, values, cmap=colormaps["viridis"].with_extremes(bad=GREY), rasterized=True
    )
    highest = np.argsort(-np.nan_to_num(view.activity, nan=-np.inf))[
        : min(60, len(view.activity) // 20)
    ]
    # A sparse unit's highest rows run out into those in which it did not fire.
    x, y = view.labels[highest[view.activity[highest] > np.nanmin(view.activity, initial=np.inf)]].T
    ax.scatter(x, y, s=5, c="white", edgecolors="black", linewidths=0.3)
    add_colourbar(ax, mesh, "activity per bin")
    ax.set(
        ylabel=view.names[1],
        aspect="equal" if 0.2 < np.ptp(view.ticks[0]) / np.ptp(view.ticks[1]) < 5 else "auto",
    )
