"""The statistics of `skmanifold.inspection`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from skmanifold.inspection import (
    ShiftTest,
    neuron_dropping_curve,
    shift_test_score,
    tuning_statistics,
)
from skmanifold.plotting.display import BLUE, GREY, ORANGE, Display
from skmanifold.tables import Table

LEVEL = 0.05


class _OfFunction(Display):
    """A display that is made of one function's result."""

    _function: Any

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *args: Any, ax: Any = None, **settings: Any
    ) -> Self:
        """Work out the statistic, and draw it.

        Parameters
        ----------
        estimator, X, y, *args
            For the function.
        ax : Axes or sequence of Axes, optional
            Where to draw.
        **settings
            For the function too.

        Returns
        -------
        Display
            The display.
        """
        make: Any = cls
        return make(cls._function(estimator, X, y, *args, **settings)).plot(ax)


@dataclass
class TuningStatisticsDisplay(_OfFunction):
    """Each unit's held-out deviance explained and its information, against its rate.

    Parameters
    ----------
    statistics : Table
        From :func:`~skmanifold.inspection.tuning_statistics`.
    """

    statistics: Table
    _function, _shape = staticmethod(tuning_statistics), (1, 2)

    def _draw(self, axes: list[Axes]) -> None:
        table, tuned = self.statistics, self.statistics["p_value"] < LEVEL
        titles = {"deviance_explained": "deviance explained", "information": "bits a spike"}
        for ax, (column, title) in zip(axes, titles.items(), strict=True):
            for units, face, label in ((tuned, BLUE, f"p < {LEVEL}"), (~tuned, "none", "the rest")):
                points = table["rate"][units], table[column][units]
                ax.plot(*points, "o", color=BLUE, mfc=face, ms=5, label=f"{label} ({units.sum()})")
            ax.axhline(0, color="k", ls=":", lw=1)
            ax.set(xlabel="rate", ylabel=title)
        axes[1].legend()


@dataclass
class NeuronDroppingDisplay(_OfFunction):
    """The error against the number of units, within the range of the sets that were drawn.

    Parameters
    ----------
    curve : Table
        From :func:`~skmanifold.inspection.neuron_dropping_curve`.
    """

    curve: Table
    _function = staticmethod(neuron_dropping_curve)

    def _draw(self, axes: list[Axes]) -> None:
        (ax,), curve, sizes = axes, self.curve, self.curve["n_units"]
        ax.fill_between(sizes, curve["lowest"], curve["highest"], color=BLUE, alpha=0.2, lw=0)
        ax.plot(sizes, curve["error"], "o-", color=BLUE)
        ax.set(xscale="log", xlabel="units", ylabel="held-out error (y's unit)", ylim=(0, None))
        ax.set_xticks(sizes, list(map(str, sizes)))
        ax.xaxis.set_minor_locator(NullLocator())


@dataclass
class ShiftTestDisplay(_OfFunction):
    """The error with the true labels, beside those with shifted ones.

    Parameters
    ----------
    test : ShiftTest
        From :func:`~skmanifold.inspection.shift_test_score`.
    """

    test: ShiftTest
    _function = staticmethod(shift_test_score)

    def _draw(self, axes: list[Axes]) -> None:
        (ax,), (score, shifted, p_value) = axes, self.test
        ax.hist(
            -shifted,
            np.linspace(0, -min(score, shifted.min()), 41).tolist(),
            color=GREY,
            ec="0.5",
            label="shifted",
        )
        ax.axvline(-score, color=ORANGE, label=f"true: p = {p_value:.2g}")
        ax.set(xlabel="held-out error (y's unit)", ylabel="shifts")
        ax.legend()
