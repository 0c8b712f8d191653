"""Whether the error bars can be trusted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.inputs.labels import join_labels
from skmanifold.inputs.trials import Trials
from skmanifold.metrics import geodesic_distances
from skmanifold.plotting.display import BLUE, Display

STD_GROUPS = 8


@dataclass
class CalibrationDisplay(Display):
    """Coverage against level, and error against predicted std. Honest is on the diagonal.

    Parameters
    ----------
    levels, errors, std : ndarray of shape (n_samples,)
        Each labelled row's credible level, geodesic error and predicted std.
    """

    levels: np.ndarray
    errors: np.ndarray
    std: np.ndarray
    _panel = (3.8, 3.6)
    _shape = (1, 2)

    @classmethod
    def from_estimator(
        cls,
        estimator: ManifoldGPDecoder,
        X: ArrayLike,
        y: ArrayLike,
        times: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Check a fitted decoder on rows that it was not fitted to.

        Parameters
        ----------
        estimator : ManifoldGPDecoder
            Fitted.
        X, y : array-like
            Held-out activity and labels.
        times : array-like, optional
            Their stamps.
        ax : Axes or two of them, optional
            Where to draw.

        Returns
        -------
        CalibrationDisplay
            The display.
        """
        posterior = estimator.predict_posterior(X, times)
        trials, manifold = Trials.of(X), estimator.manifold_
        std, mean, levels = (
            np.asarray(trials.join(part, "X"))
            for part in (posterior.std, posterior.mean, posterior.credible_level(y))
        )
        errors = geodesic_distances(join_labels(manifold, y, trials), mean, manifold)
        rows = ~np.isnan(errors)
        return cls(levels[rows], errors[rows], std[rows]).plot(ax)

    def _draw(self, axes: list[Axes]) -> None:
        coverage, spread = axes
        levels = np.linspace(0, 1, 51)
        coverage.plot(
            levels, (self.levels[:, None] <= levels).mean(axis=0), color=BLUE, label="decoder"
        )
        coverage.set(xlabel="level of the region", ylabel="share of labels covered")
        groups = np.array_split(self.std.argsort(), min(STD_GROUPS, len(self.std)))
        std, errors = (
            [np.sqrt(np.mean(v[rows] ** 2)) for rows in groups] for v in (self.std, self.errors)
        )
        spread.plot(std, errors, "o-", color=BLUE)
        spread.set(xlabel="predicted std (y's unit)", ylabel="root-mean-square error")
        for ax, top in ((coverage, 1), (spread, 1.1 * max(*std, *errors))):
            ax.plot([0, top], [0, top], "k:", lw=1, label="honest")
            ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
        coverage.legend(loc="upper left")
