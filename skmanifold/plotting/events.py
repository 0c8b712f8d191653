"""A page of replay events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.plotting.display import Chart, Display, colour
from skmanifold.replay import Events
from skmanifold.replay.events import KINDS
from skmanifold.rows import dense

EVENTS_IN_A_ROW, SHOWN, HEIGHTS = 6, 12, 60


class Panel(NamedTuple):
    """One event: its counts with the units in order, and its posterior by bins and heights."""

    title: str
    counts: np.ndarray
    density: np.ndarray
    probability: np.ndarray


@dataclass
class EventsDisplay(Display):
    """Events side by side. Each has its raster, its posterior, and the probability of each kind.

    The units are in the order of their peaks along the coordinate that is drawn.

    Parameters
    ----------
    panels : list
        What each event shows.
    name : str
        Of the coordinate.
    limits : (float, float)
        Its range.
    bin_size : float
        In seconds.
    """

    panels: list[Panel]
    name: str
    limits: tuple[float, float]
    bin_size: float
    _panel = (2.1, 3.8)

    @classmethod
    def from_estimator(
        cls,
        estimator: ManifoldGPDecoder,
        events: Any,
        result: Events,
        which: Sequence[int] | None = None,
        coordinate: int = 0,
        ax: Any = None,
    ) -> Self:
        """Draw some decoded events.

        Parameters
        ----------
        estimator : ManifoldGPDecoder
            Fitted.
        events : array-like or list
            As given to ``decode_events``.
        result : Events
            What it returned.
        which : sequence of int, optional
            The events to draw. The default is the twelve with the most spikes.
        coordinate : int, default=0
            Of the labels. A track has only one.
        ax : Axes or sequence of Axes, optional
            Where to draw.

        Returns
        -------
        EventsDisplay
            The display.
        """
        chart = Chart.of(estimator.manifold_, estimator.nodes_)
        nodes = chart(estimator.nodes_)[:, coordinate]
        mean, std = estimator.tuning_curves(estimator.nodes_, return_std=True)
        order = nodes[(mean - 2 * std).argmax(axis=0)].argsort(kind="stable")
        n_heights = min(HEIGHTS, len(np.unique(nodes)))
        heights = np.minimum(n_heights * (nodes - nodes.min()) // np.ptp(nodes), n_heights - 1)
        if which is None:
            spikes = np.array([np.nansum(dense(event)) for event in events])
            which = np.argsort(-spikes, kind="stable")[:SHOWN].tolist()
        panels = [
            Panel(
                f"event {i}, p = {result.p_value[i]:.2g}",
                np.asarray(dense(events[i]))[:, order],
                result.posterior[i].proba() @ (heights[:, None] == np.arange(n_heights)),
                result.probability[i],
            )
            for i in which
        ]
        return cls(
            panels, chart.names[coordinate], (nodes.min(), nodes.max()), result.bin_size
        ).plot(ax)

    @property
    def _shape(self) -> tuple[int, int]:
        return -(-len(self.panels) // EVENTS_IN_A_ROW), min(len(self.panels), EVENTS_IN_A_ROW)

    def _draw(self, axes: list[Axes]) -> None:
        for ax in axes:
            ax.set_axis_off()
        for i, (ax, panel) in enumerate(zip(axes, self.panels, strict=False)):
            kinds, raster, path = (
                ax.inset_axes((0, low, 1, high))
                for low, high in ((0.93, 0.05), (0.57, 0.33), (0, 0.54))
            )
            end, first = 1000 * self.bin_size * len(panel.counts), i % EVENTS_IN_A_ROW == 0
            shown: dict[str, Any] = {
                "aspect": "auto",
                "origin": "lower",
                "interpolation": "nearest",
            }
            raster.imshow(panel.counts.T, cmap="Greys", vmin=0, vmax=3, **shown)
            raster.set(xticks=[], yticks=[], ylabel="units" * first)
            path.imshow(
                np.sqrt(panel.density.T), cmap="Blues", extent=(0, end, *self.limits), **shown
            )
            path.set(xlabel="ms", ylabel=self.name * first)
            path.tick_params(labelleft=first)
            left = panel.probability.cumsum() - panel.probability
            bars = kinds.barh(0, panel.probability, left=left, color=[colour(k) for k in range(3)])
            kinds.set(xlim=(0, 1), xticks=[], yticks=[])
            kinds.set_title(panel.title, fontsize="medium")
        axes[0].figure.legend(bars, KINDS, ncols=3, loc="outside upper center", frameon=False)
