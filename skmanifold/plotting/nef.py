"""Figures of NEF populations."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skmanifold.nef import (
    NEFEncoder,
    NEFRegressor,
    NeuronCountEstimator,
    error_curve,
    legendre_likeness,
    population_basis,
)
from skmanifold.nef.analysis import PopulationBasis
from skmanifold.plotting.display import BLUE, ORANGE, Display

NEURON_SETTINGS = ("neuron_type", "max_rates", "intercepts", "random_state")


@dataclass
class NEFTuningDisplay(Display):
    """Firing rates along one feature, with the others at their centre.

    Parameters
    ----------
    values : ndarray of shape (n_points,)
        Of the feature.
    rates : ndarray of shape (n_points, n_neurons)
        In Hz.
    name : str
        The feature's.
    """

    values: np.ndarray
    rates: np.ndarray
    name: str

    @classmethod
    def from_estimator(
        cls,
        estimator: NEFEncoder | NEFRegressor,
        feature: int = 0,
        n_neurons: int = 30,
        ax: Any = None,
    ) -> Self:
        """Draw some neurons of a fitted population.

        Parameters
        ----------
        estimator : NEFEncoder or NEFRegressor
            Fitted.
        feature : int, default=0
            The column of X to vary.
        n_neurons : int, default=30
            How many of the neurons that read it to draw.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        NEFTuningDisplay
            The display.
        """
        check_is_fitted(estimator)
        sweep = np.linspace(-1, 1, 201)
        rates = estimator.population_.rates(
            sweep[:, None] * np.eye(estimator.n_features_in_)[feature]
        )
        shown = np.flatnonzero(estimator.encoders_[:, feature])[:n_neurons]
        name = (
            str(estimator.feature_names_in_[feature])
            if hasattr(estimator, "feature_names_in_")
            else f"x{feature}"
        )
        return cls(
            estimator.centre_[feature] + sweep * estimator.scale_[feature], rates[:, shown], name
        ).plot(ax)

    def _draw(self, axes: list[Axes]) -> None:
        for rates in self.rates.T:
            axes[0].plot(self.values, rates, color=BLUE if rates[-1] > rates[0] else ORANGE, lw=1)
        axes[0].set(xlabel=self.name, ylabel="firing rate (Hz)", xlim=self.values[[0, -1]])


@dataclass
class BasisDisplay(Display):
    """A population's basis functions, each beside the Legendre polynomial of its order.

    Parameters
    ----------
    basis : PopulationBasis
        From :func:`skmanifold.nef.population_basis`.
    """

    basis: PopulationBasis
    _panel = (2.2, 2.7)

    @classmethod
    def from_estimator(
        cls,
        estimator: NEFEncoder | NEFRegressor | NeuronCountEstimator,
        n_components: int = 5,
        ax: Any = None,
    ) -> Self:
        """Draw the basis of a one-dimensional population with an estimator's kind of neurons.

        Parameters
        ----------
        estimator : NEFEncoder, NEFRegressor or NeuronCountEstimator
            It need not be fitted.
        n_components : int, default=5
            How many functions to draw.
        ax : Axes or sequence of Axes, optional
            Where to draw.

        Returns
        -------
        BasisDisplay
            The display.
        """
        settings = {name: getattr(estimator, name) for name in NEURON_SETTINGS}
        return cls(
            population_basis(getattr(estimator, "n_neurons", 1000), n_components, **settings)
        ).plot(ax)

    @property
    def _shape(self) -> tuple[int, int]:
        return 1, len(self.basis.singular_values)

    def _draw(self, axes: list[Axes]) -> None:
        points, likeness = self.basis.points, legendre_likeness(self.basis)
        for order, ax in enumerate(axes):
            polynomial = legendre.Legendre.basis(order)(points) * np.sqrt(2 * order + 1)
            ax.plot(points, self.basis.functions[:, order], color=BLUE, label="population")
            ax.plot(points, polynomial, "--", color=ORANGE, label="Legendre")
            ax.set(
                title=f"order {order}\ncosine {likeness[order]:.3f}",
                xlabel="x / radius",
                ylim=(-3.5, 3.5),
            )
        axes[0].set(ylabel="value, at unit mean square")
        axes[0].legend(loc="lower center", fontsize="small")


@dataclass
class NeuronCountDisplay(Display):
    """Error against the number of neurons, with the target and the count marked.

    Parameters
    ----------
    n_neurons : ndarray of shape (n_sizes,)
        The sizes.
    errors : ndarray of shape (n_sizes, n_populations)
        From :func:`skmanifold.nef.error_curve`.
    target : float
        The error to meet.
    count : int or None
        The size that meets it.
    """

    n_neurons: np.ndarray
    errors: np.ndarray
    target: float
    count: int | None

    @classmethod
    def from_estimator(
        cls, estimator: NeuronCountEstimator, X: ArrayLike, y: ArrayLike, ax: Any = None
    ) -> Self:
        """Simulate sizes around a fitted count.

        Parameters
        ----------
        estimator : NeuronCountEstimator
            Fitted.
        X, y : array-like
            The samples that it was fitted to.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        NeuronCountDisplay
            The display.
        """
        check_is_fitted(estimator)
        largest = min(6 * (estimator.n_neurons_ or 1000), estimator.max_neurons)
        sizes = np.unique(np.geomspace(max(1, largest / 50), largest, 10).round().astype(int))
        errors = error_curve(
            X, y, sizes.tolist(), radius=estimator.radius_, **estimator.population_settings()
        )
        return cls(sizes, errors, estimator.target_mse, estimator.n_neurons_).plot(ax)

    def _draw(self, axes: list[Axes]) -> None:
        (ax,), (low, high) = axes, np.quantile(self.errors, [0.1, 0.9], axis=1)
        ax.fill_between(
            self.n_neurons, low, high, color=BLUE, alpha=0.3, lw=0, label="8 populations in 10"
        )
        ax.loglog(self.n_neurons, self.errors.mean(axis=1), color=BLUE, label="mean")
        ax.axhline(self.target, color="black", ls=":", label="target")
        if self.count is not None:
            ax.axvline(self.count, color=ORANGE, ls="--", label=f"{self.count} neurons")
        ax.set(xlabel="number of neurons", ylabel="mean squared error, with noise")
        ax.legend(fontsize="small")
