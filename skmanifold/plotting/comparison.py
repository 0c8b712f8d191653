"""Decoders beside each other, and beside the truth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skmanifold.inputs.labels import join_labels
from skmanifold.inputs.trials import Trials
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.model_selection import Comparison, compare_decoders
from skmanifold.plotting.display import BLUE, Chart, Display, colour
from skmanifold.routing import apply_with_times


@dataclass
class _OfComparison(Display):
    comparison: Comparison

    @classmethod
    def from_estimator(
        cls,
        estimators: Mapping[str, Any],
        X: ArrayLike,
        y: ArrayLike,
        ax: Any = None,
        **comparing: Any,
    ) -> Self:
        """Compare some decoders, and draw the result.

        Parameters
        ----------
        estimators : dict
            Each decoder under its name.
        X, y : array-like
            Activity and labels.
        ax : Axes or sequence of Axes, optional
            Where to draw.
        **comparing
            `manifold`, `times`, `cv` and `n_jobs`, for ``compare_decoders``.

        Returns
        -------
        Display
            The display.
        """
        return cls(compare_decoders(estimators, X, y, **comparing)).plot(ax)


class ComparisonDisplay(_OfComparison):
    """Each decoder's error by fold, and its difference from the first with a 95 % interval.

    Parameters
    ----------
    comparison : Comparison
        From ``compare_decoders``.
    """

    _panel = (4.2, 2.8)
    _shape = (1, 2)

    def _draw(self, axes: list[Axes]) -> None:
        result, (errors, differences) = self.comparison, axes
        by_fold = np.transpose([result[column] for column in result if column.startswith("fold")])
        for i, folds in enumerate(by_fold):
            errors.barh(i, result["error"][i], 0.6, color=colour(i), alpha=0.6)
            errors.plot(folds, np.full(len(folds), i), "k.")
            low, high = result["difference_low"][i], result["difference_high"][i]
            differences.plot([low, high], [i, i], color=colour(i))
            differences.plot(result["difference"][i], i, "o", color=colour(i))
        differences.axvline(0, color="black", ls=":", lw=1)
        errors.set(xlabel="mean error (y's unit); dots are folds")
        differences.set(xlabel=f"difference from {result['name'][0]}, 95 % interval")
        for ax in axes:
            ax.set(ylim=(len(by_fold) - 0.5, -0.5))
            ax.set_yticks(
                range(len(by_fold)), result["name"] if ax is errors else [""] * len(by_fold)
            )


class ErrorSpreadDisplay(_OfComparison):
    """For each decoder, the share of rows whose error is under each value.

    Parameters
    ----------
    comparison : Comparison
        From ``compare_decoders``.
    """

    def _draw(self, axes: list[Axes]) -> None:
        shares = np.linspace(0, 0.99, 200)
        for i, (name, errors) in enumerate(self.comparison.errors.items()):
            dashes = ("-", "--", "-.", ":")[i % 4]
            axes[0].plot(
                np.nanquantile(np.concatenate(errors, axis=None), shares),
                shares,
                dashes,
                color=colour(i),
                label=name,
            )
        axes[0].set(
            xlabel="error (y's unit)", ylabel="share of rows with less error", xlim=0, ylim=(0, 1)
        )
        axes[0].legend(loc="lower right")


@dataclass
class DecodedDisplay(Display):
    """Decoded against true values, with a panel for each coordinate.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels.
    manifold : str or Manifold
        Where they live.
    """

    y_true: ArrayLike
    y_pred: ArrayLike
    manifold: str | Manifold = "euclidean"
    _panel = (3.6, 3.5)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        times: ArrayLike | None = None,
        manifold: str | Manifold | None = None,
        ax: Any = None,
    ) -> Self:
        """Decode some rows with any fitted estimator.

        Parameters
        ----------
        estimator : estimator
            Fitted.
        X, y : array-like
            Held-out activity and labels.
        times : array-like, optional
            Their stamps.
        manifold : str or Manifold, optional
            The default is the estimator's `manifold_`, or Euclidean space if it has none.
        ax : Axes or sequence of Axes, optional
            Where to draw.

        Returns
        -------
        DecodedDisplay
            The display.
        """
        predicted = apply_with_times(estimator, "predict", X, times=times)
        space = get_manifold(manifold or getattr(estimator, "manifold_", "euclidean"))
        trials = Trials.of(X)
        return cls(join_labels(space, y, trials), trials.join(predicted, "X"), space).plot(ax)

    @property
    def _chart(self) -> Chart:
        return Chart.of(get_manifold(self.manifold), self.y_true)

    @property
    def _shape(self) -> tuple[int, int]:
        return 1, len(self._chart.names)

    def _draw(self, axes: list[Axes]) -> None:
        chart = self._chart
        for ax, name, true, decoded in zip(
            axes, chart.names, chart(self.y_true).T, chart(self.y_pred).T, strict=True
        ):
            ax.plot(true, decoded, ".", color=BLUE, ms=3, alpha=0.4, rasterized=True)
            ends = np.nanmin(true), np.nanmax(true)
            ax.plot(ends, ends, "k:", lw=1)
            ax.set(xlabel=f"true {name}", ylabel=f"decoded {name}", aspect="equal")
