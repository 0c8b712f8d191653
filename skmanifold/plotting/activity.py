"""The population's activity over time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.inputs.activity import read_rows, trial_stamps
from skmanifold.inputs.containers import times_of
from skmanifold.plotting.display import Chart, Display, draw_over_time, time_axis
from skmanifold.rows import dense


@dataclass
class ActivityDisplay(Display):
    """Activity as a heat map, with the neurons sorted by their preferred place.

    Parameters
    ----------
    activity : ndarray of shape (n_samples, n_neurons)
        With each neuron's tuning curve scaled to run from 0 to 1.
    order : ndarray of shape (n_neurons,)
        The columns, from the bottom up.
    name : str
        The coordinate that they are sorted by.
    times : array-like or None
        The rows' stamps.
    """

    activity: np.ndarray
    order: np.ndarray
    name: str
    times: ArrayLike | None = None
    _panel = (9.0, 3.0)

    @classmethod
    def from_estimator(
        cls,
        estimator: ManifoldGPDecoder,
        X: ArrayLike,
        times: ArrayLike | None = None,
        coordinate: int = 0,
        ax: Any = None,
    ) -> Self:
        """Draw some rows, sorted by where a fitted decoder's curves peak.

        Parameters
        ----------
        estimator : ManifoldGPDecoder
            Fitted.
        X : array-like
            Activity.
        times : array-like, optional
            The rows' stamps.
        coordinate : int, default=0
            Which coordinate of the peak to sort by.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        ActivityDisplay
            The display.
        """
        chart = Chart.of(estimator.manifold_, estimator.nodes_)
        mean, std = estimator.tuning_curves(estimator.nodes_, return_std=True)
        sure = mean - 2 * std  # so that a peak is never a guess about an unvisited place
        order = chart(estimator.nodes_)[sure.argmax(axis=0), coordinate].argsort(kind="stable")
        low, high = mean.min(axis=0), mean[sure.argmax(axis=0), np.arange(len(order))]
        times, rows = times_of(X, times), read_rows(estimator, X, None, reset=False)
        if rows.trials.lengths is not None:
            times = trial_stamps(times, rows.trials, rows.X.shape[0])
        scaled = (dense(rows.X) - low) / np.where(high > low, high - low, np.inf)
        return cls(scaled, order, chart.names[coordinate], times).plot(ax)

    def _draw(self, axes: list[Axes]) -> None:
        (ax,), (x, name) = axes, time_axis(self.times, len(self.activity))
        mesh = draw_over_time(
            ax,
            x,
            self.activity[:, self.order],
            -0.5,
            len(self.order) - 0.5,
            cmap="Greys",
            vmin=0,
            vmax=2,
        )
        ax.set(xlabel=name, ylabel=f"neuron's rank by\npreferred {self.name}")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        ax.figure.colorbar(mesh, ax=ax, label="activity / peak of tuning", extend="max")
