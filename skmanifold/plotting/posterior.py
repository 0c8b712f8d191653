"""The posterior, with the true path on it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.inputs.activity import read_stamps, trial_stamps
from skmanifold.inputs.containers import times_of
from skmanifold.inputs.labels import join_labels
from skmanifold.inputs.timeline import Clock
from skmanifold.inputs.trials import Trials
from skmanifold.options import check_option
from skmanifold.plotting.display import (
    BLUE,
    ORANGE,
    Chart,
    Display,
    add_colourbar,
    draw_broken,
    draw_over_time,
    time_axis,
)

# Nodes that are on no lattice are summed into this many bins along each coordinate.
SCATTERED_BINS, MOST_TICKS = 24, 1000


@dataclass
class PosteriorDisplay(Display):
    """The posterior in grey, its mean in blue and the truth in orange. No line crosses a seam.

    Parameters
    ----------
    chart : Chart
        How labels become coordinates.
    nodes, mean, truth : ndarray
        Coordinates. `truth` may be None.
    proba : ndarray of shape (n_samples, n_nodes)
        The posterior.
    times : array-like or None
        The rows' stamps.
    kind : {"time", "map"}
        As in `from_estimator`.
    """

    chart: Chart
    nodes: np.ndarray
    proba: np.ndarray
    mean: np.ndarray
    truth: np.ndarray | None
    times: ArrayLike | None
    kind: str

    @classmethod
    def from_estimator(
        cls,
        estimator: ManifoldGPDecoder,
        X: ArrayLike,
        y: ArrayLike | None = None,
        times: ArrayLike | None = None,
        kind: str = "time",
        ax: Any = None,
        **decoding: Any,
    ) -> Self:
        """Decode some rows and draw their posterior.

        Parameters
        ----------
        estimator : ManifoldGPDecoder
            Fitted.
        X : array-like
            Activity. A few hundred rows are legible.
        y : array-like, optional
            The true labels.
        times : array-like, optional
            The rows' stamps.
        kind : {"time", "map"}, default="time"
            "time" has a panel for each coordinate. "map", for two dimensions, sums the posterior
            over the rows, with the first coordinate across and the second up.
        ax : Axes or sequence of Axes, optional
            Where to draw.
        **decoding
            `causal`, `prior` or `exposure`, for `predict_posterior`.

        Returns
        -------
        PosteriorDisplay
            The display.
        """
        chart = Chart.of(estimator.manifold_, estimator.nodes_)
        check_option("kind", kind, ["time", "map"] if len(chart.names) == 2 else ["time"])
        posterior = estimator.predict_posterior(X, times, **decoding)
        trials, times = Trials.of(X), times_of(X, times)
        truth = None if y is None else chart(join_labels(chart.manifold, y, trials))
        return cls(
            chart,
            chart(estimator.nodes_),
            trials.join(posterior.proba(), "proba"),
            chart(trials.join(posterior.mean, "mean")),
            truth,
            times if trials.lengths is None else trial_stamps(times, trials, trials.lengths.sum()),
            kind,
        ).plot(ax)

    @property
    def _shape(self) -> tuple[int, int]:
        return (len(self.chart.names) if self.kind == "time" else 1), 1

    @property
    def _panel(self) -> tuple[float, float]:  # type: ignore[override]
        return (9.0, 1.6 + 1.6 / self._shape[0]) if self.kind == "time" else (5.5, 4.6)

    def _edges(self, i: int) -> np.ndarray:
        ticks = np.unique(self.nodes[:, i])
        if 1 < len(ticks) <= MOST_TICKS and np.allclose(
            np.diff(ticks), half := ticks[1] - ticks[0]
        ):
            return np.append(ticks - half / 2, ticks[-1] + half / 2)
        return np.histogram_bin_edges(ticks, SCATTERED_BINS)

    def _paths(self) -> list[tuple[np.ndarray, np.ndarray, dict[str, Any]]]:
        """Each path, where its line is lifted in each coordinate, and its style."""
        stamps = read_stamps(self.times, Trials(), len(self.mean))
        gaps = Clock(None).read(stamps, len(self.mean))[:, None] > 1
        styles = [
            (self.truth, {"color": ORANGE, "label": "true", "lw": 1.6}),
            (self.mean, {"color": BLUE, "label": "decoded", "lw": 1.0}),
        ]
        return [
            (path, self.chart.seams(path) | gaps, style)
            for path, style in styles
            if path is not None
        ]

    def _draw(self, axes: list[Axes]) -> None:
        if self.kind == "map":
            edges = [self._edges(0), self._edges(1)]
            total = np.histogramdd(self.nodes, bins=edges, weights=self.proba.sum(axis=0))[0]
            mesh = axes[0].pcolormesh(*edges, total.T, cmap="Greys", vmin=0, rasterized=True)
            for path, breaks, style in self._paths():
                draw_broken(axes[0], path[:, 0], path[:, 1], breaks[:, 0] | breaks[:, 1], **style)
            axes[0].set(xlabel=self.chart.names[0], ylabel=self.chart.names[1], aspect="equal")
            add_colourbar(axes[0], mesh, "expected bins in each cell")
        else:
            x, name = time_axis(self.times, len(self.mean))
            for i, ax in enumerate(axes):
                edges_i = self._edges(i)
                bins = np.digitize(self.nodes[:, i], edges_i[1:-1])
                marginal = self.proba @ (bins[:, None] == np.arange(len(edges_i) - 1))
                scaled = marginal / marginal.max(axis=1, keepdims=True)
                draw_over_time(ax, x, scaled, edges_i[0], edges_i[-1], cmap="Greys", vmin=0, vmax=2)
                for path, breaks, style in self._paths():
                    draw_broken(ax, x, path[:, i], breaks[:, i], **style)
                ax.set(ylabel=self.chart.names[i].replace(" about", "\nabout"))
            axes[-1].set(xlabel=name)
        axes[0].legend(loc="upper right", fontsize="small", ncols=2)
