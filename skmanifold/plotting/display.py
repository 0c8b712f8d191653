"""What all displays share: their panels, their colours, and how labels are laid out."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skmanifold.inputs.timeline import check_times
from skmanifold.manifolds import Manifold

#: Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, ORANGE = COLOURS[:2]
GREY = "0.85"


def colour(i: int) -> str:
    """The i-th colour of the palette, which repeats."""
    return COLOURS[i % len(COLOURS)]


class Display(ABC):
    """A figure that holds what it shows."""

    #: The width and height of one panel in a new figure, in inches.
    _panel = (4.4, 3.4)

    @property
    def _shape(self) -> tuple[int, int]:
        return 1, 1

    @abstractmethod
    def _draw(self, axes: list[Axes]) -> None: ...

    def plot(self, ax: Any = None) -> Self:
        """Draw the figure, and keep it as `figure_`, its panels as `axes_`, and the first as `ax_`.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        Display
            Itself.
        """
        rows, columns = self._shape
        if ax is None:
            size = self._panel[0] * columns, self._panel[1] * rows
            ax = plt.subplots(rows, columns, figsize=size, layout="constrained")[1]
        elif isinstance(ax, Axes) and rows * columns > 1 and (cell := ax.get_subplotspec()):
            ax.remove()
            ax = cell.subgridspec(rows, columns).subplots()
        self.axes_: list[Axes] = list(np.ravel(ax))
        if len(self.axes_) != rows * columns:
            raise ValueError(
                f"ax must be one Axes, or {rows * columns} of them; got {len(self.axes_)}."
            )
        self.ax_, self.figure_ = self.axes_[0], self.axes_[0].figure
        self._draw(self.axes_)
        return self


class Chart(NamedTuple):
    """Labels as coordinates to draw, in the range that `like` is in."""

    manifold: Manifold
    convention: np.ndarray
    names: tuple[str, ...]
    periods: tuple[float | None, ...]

    @classmethod
    def of(cls, manifold: Manifold, like: ArrayLike) -> Chart:
        points = manifold.read(like)
        names, periods = zip(*manifold.chart_axes(points.shape[1]), strict=True)
        return cls(manifold, manifold.convention(points), names, periods)

    def __call__(self, labels: ArrayLike) -> np.ndarray:
        """(rows, dimension)."""
        return self.manifold.chart(
            self.manifold.express(self.manifold.read(labels), self.convention)
        )

    def seams(self, coordinates: np.ndarray) -> np.ndarray:
        """For each row and coordinate, whether a seam lies between it and the row before."""
        half = np.array([np.inf if period is None else period / 2 for period in self.periods])
        return np.abs(np.diff(coordinates, axis=0, prepend=coordinates[:1])) > half


def draw_broken(ax: Axes, x: np.ndarray, y: np.ndarray, breaks: np.ndarray, **style: Any) -> None:
    """A line that is lifted before each row where `breaks` is true."""
    rows = np.flatnonzero(breaks)
    ax.plot(np.insert(x.astype(float), rows, np.nan), np.insert(y, rows, np.nan), **style)


def add_colourbar(ax: Axes, mesh: Any, label: str) -> None:
    """A colour bar as tall as the panel, whatever its aspect."""
    ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)


def time_axis(times: ArrayLike | None, n_rows: int) -> tuple[np.ndarray, str]:
    """Where each row goes, and the axis's name. Stamps that do not always rise give way to rows."""
    if times is not None and (np.diff(stamps := check_times(times, n_rows)) > 0).all():
        dated = np.asarray(times).dtype.kind in "MmO"
        return (stamps - stamps[0], "time (s)") if dated else (stamps, "time")
    return np.arange(n_rows, dtype=float), "bin"


def draw_over_time(
    ax: Axes, x: np.ndarray, values: np.ndarray, low: float, high: float, **style: Any
) -> Any:
    """(rows, heights) as a heat map from `low` to `high`, left blank across gaps in x."""
    step = np.median(np.diff(x)) if len(x) > 1 else 1.0
    gaps = np.flatnonzero(np.diff(x) > 1.5 * step) + 1
    edges = np.append(np.insert(x - step / 2, gaps, x[gaps - 1] + step / 2), x[-1] + step / 2)
    heights = np.linspace(low, high, values.shape[1] + 1)
    return ax.pcolormesh(
        edges,
        heights,
        np.insert(values.astype(float), gaps, np.nan, axis=0).T,
        rasterized=True,
        **style,
    )
