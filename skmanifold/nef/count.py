"""How many neurons a function needs."""

import warnings
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmanifold.inputs.activity import read_activity
from skmanifold.inputs.labels import read_function
from skmanifold.nef.analysis import legendre_error_table, scale_to_radius, simulate
from skmanifold.nef.counting.legendre import design, fit_series
from skmanifold.nef.counting.simulation import MOST_POINTS, Simulation
from skmanifold.nef.counting.sizing import Count, count_designed, count_drawn
from skmanifold.nef.design import MAX_DESIGNED
from skmanifold.nef.law import Law, fit_law
from skmanifold.nef.population import MAX_NEURONS, Neurons, Population, evaluate
from skmanifold.nef.regressor import NEFRegressor
from skmanifold.nef.spikes import Spikes
from skmanifold.options import check_flag, check_number, check_option
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.rows import blocks, dense, spread
from skmanifold.threads import serial_blas

# The series is cut where its remainder is this share of the target, as the law was published.
REMAINDER = 0.1
# Points are too few once leaving one out makes the error this many times as large.
TOO_FEW = 1.5
# The most points that `regressor_` is fitted to.
KEPT_POINTS = 10_000


class NeuronCountEstimator(MultiOutputMixin, RegressorMixin, VersionedEstimator):
    """The fewest neurons with which nengo computes a function to a given error.

    For activities A on the given points and decoders d from ``LstsqL2(reg=noise)``, a population's
    error is ``mean((A d - f)²) + (noise · max A)² · sum(d²)``, averaged over the outputs. With a
    `synapse` it is the error of spiking neurons, read through that. Either holds on new points.

    Parameters
    ----------
    target_mse : float, default=1e-3
        The error to meet, in y's unit squared.
    noise : float, default=0.1
        The noise in each rate, as a share of the highest.
    neuron_type : nengo neuron type, optional
        The default is ``nengo.LIF()``.
    max_rates, intercepts : nengo distribution, optional
        The defaults are nengo's.
    radius : float, optional
        The ensemble's. The default is the length of X's longest row. X is never centred.
    quantile : float, optional
        The share of random populations that must meet the target. By default their mean must.
    method : {"auto", "law"}, default="auto"
        "auto" simulates populations, and gives the true count. "law" is the published law, for
        functions of one variable, with its constants fitted to these neurons and this noise.
    max_neurons : int, default=100_000
        The largest count to consider, up to a million.
    n_jobs : int, optional
        How many cores simulate populations. The answer is the same for any number.
    random_state : int, Generator or RandomState, optional
        The seed of the populations.
    encoders : nengo distribution or array-like of shape (n_directions, n_features), optional
        The default is nengo's. Each neuron takes one of an array's rows at random.
    synapse : float or nengo.Lowpass, optional
        In seconds. It takes the place of `noise`.
    design : bool, default=False
        Whether to count neurons that are chosen for the function, up to 2,000, as in
        :class:`NEFRegressor`. Without a `synapse` it designs for nengo's, of 5 ms.
    speed : float, default=2.0
        With spikes: how fast the input moves along each dimension, in radii a second. The default
        crosses the range once a second, and 0 is an input that is held.

    Attributes
    ----------
    n_neurons_ : int or None
        The count. None, with a warning, if `max_neurons` do not meet the target.
    regressor_ : NEFRegressor or None
        A fitted population of that size, whose ``to_nengo()`` is the network. Unless it is
        designed, it is drawn and fitted when it is first asked for.
    mse_ : float
        The error with that many neurons, or with `max_neurons`.
    legendre_coef_ : ndarray of shape (n_terms,) or (n_terms, n_outputs)
        The Legendre series of the function of ``X / radius_``.
    legendre_powers_ : ndarray of shape (n_terms, n_features)
        Each term's order in each column. In one dimension they are 0, 1, 2, ...
    law_ : Law or None
        The law's constants, with ``method="law"``.
    radius_ : float
        The radius in use.
    set_aside_ : dict
        How many "missing_labels" were passed over. No finite value is ever a glitch.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray
        Their names, if X had any.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 201)[:, None]
    >>> count = NeuronCountEstimator(target_mse=1e-3, random_state=0).fit(X, X[:, 0] ** 2)
    >>> 120 < count.n_neurons_ < 200
    True
    """

    def __init__(
        self,
        target_mse: float = 1e-3,
        noise: float = 0.1,
        neuron_type: Any = None,
        max_rates: Any = None,
        intercepts: Any = None,
        radius: float | None = None,
        quantile: float | None = None,
        method: str = "auto",
        max_neurons: int = 100_000,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        encoders: Any = None,
        synapse: Any = None,
        design: bool = False,
        speed: float = 2.0,
    ) -> None:
        self.target_mse = target_mse
        self.noise = noise
        self.neuron_type = neuron_type
        self.max_rates = max_rates
        self.intercepts = intercepts
        self.radius = radius
        self.quantile = quantile
        self.method = method
        self.max_neurons = max_neurons
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.encoders = encoders
        self.synapse = synapse
        self.design = design
        self.speed = speed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def population_settings(self) -> dict[str, Any]:
        """The parameters that describe the populations, as :mod:`skmanifold.nef` takes them."""
        names = "noise", "random_state", "n_jobs", "neuron_type", "max_rates", "intercepts"
        settings = {name: getattr(self, name) for name in (*names, "encoders", "speed")}
        spikes = Spikes.of(self.synapse, self.design, self.neuron_type)
        return {**settings, "synapse": spikes.synapse if spikes else None}

    @all_or_nothing
    @serial_blas()
    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Find the count, and the Legendre series.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points at which the function matters.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), or callable
            Its values there, or as in nengo the function of one point. Rows with NaN are left out.

        Returns
        -------
        NeuronCountEstimator
            Itself.
        """
        target = check_number("target_mse", self.target_mse, above=True)
        most = check_number("max_neurons", self.max_neurons, 1, MAX_NEURONS, integer=True)
        check_number("quantile", self.quantile, 0.01, 0.99, also=[None])
        by_law = check_option("method", self.method, ["auto", "law"]) == "law"
        inputs = dense(read_activity(self, X, reset=True, dtype=np.float64))
        if by_law and (inputs.shape[1] > 1 or self.quantile is not None):
            raise ValueError(
                'method="law" gives the mean error of a function of one variable. With '
                f'{inputs.shape[1]} feature(s) and quantile={self.quantile}, pass method="auto".'
            )
        spikes = Spikes.of(
            self.synapse, check_flag("design", self.design), self.neuron_type, self.speed
        )
        if spikes and (by_law or (self.design and self.quantile is not None)):
            raise ValueError(
                'method="law" knows nothing of spikes, and a design is one population, with no '
                "quantile. Leave those out with synapse or design."
            )
        (targets, flat, self.set_aside_), usable = read_function(evaluate(y, inputs), len(inputs))
        (x, self.radius_), targets = scale_to_radius(inputs[usable], self.radius), targets[usable]
        self.legendre_powers_, series = fit_series(x, targets, REMAINDER * target)
        self.legendre_coef_ = series[:, 0] if flat else series

        self.law_: Law | None = None
        simulation = simulate(x, targets, **self.population_settings())
        if by_law:
            self.law_ = fit_law(legendre_error_table(**self.population_settings()))
            count = Count(*self.law_.solve(np.abs(series).mean(axis=1), target, most))
        elif self.design:
            count = count_designed(simulation, target, most)
        else:
            count = count_drawn(simulation, target, self.quantile, most)
        self.n_neurons_, self.mse_ = count.n_neurons, count.error
        if count.n_neurons is None:
            simulation.check()
        self._warn(count, simulation, by_law)

        rows = spread(len(x), KEPT_POINTS)
        settings: Any = {"synapse": spikes.synapse} if spikes else {"noise": self.noise}
        regressor = NEFRegressor(radius=self.radius_, random_state=simulation.seed, **settings)
        regressor.set_params(
            **cast(Neurons, simulation.neurons)._asdict(), design=self.design, fit_intercept=False
        )
        self._regressor = (
            regressor.set_params(n_neurons=count.n_neurons) if count.n_neurons else None
        )
        self._points: Any = inputs[usable][rows], targets[rows, 0] if flat else targets[rows]
        self._designed: Population | None = count.population
        return self

    @property
    def regressor_(self) -> NEFRegressor | None:
        """A fitted population of the counted size, or None if there is no count."""
        check_is_fitted(self)
        if self._points is None:
            raise AttributeError("This count was saved without its points: fit it again.")
        if self._regressor is not None and not hasattr(self._regressor, "decoders_"):
            self._regressor._fit(*self._points, None, self._designed)
        return self._regressor

    def _warn(self, count: Count, simulation: Simulation, by_law: bool) -> None:
        """Of no count, or of one that more points would lower."""
        few = ""
        if not by_law and len(simulation.x) < MOST_POINTS:
            size = min(count.n_neurons or self.max_neurons, 3 * len(simulation.x))
            found = (
                simulation.judge(count.population)[0]
                if count.population
                else simulation.run(size, 1)
            )
            lost = float((found.distortion_elsewhere - found.distortion).mean())
            if lost > (1 - 1 / TOO_FEW) * max(count.error, self.target_mse):
                few = (
                    f"{len(simulation.x)} points are too few to tell what this function needs: "
                    "decoders that are solved on them do far worse on new ones. Give more."
                )
        if count.n_neurons is None:
            cause = few or (
                "Tuning curves are smooth, so a step, a fast oscillation or noise in y leaves an "
                "error that falls slowly or not at all, and a large y scales it up. Raise "
                "target_mse or max_neurons, or smooth the function."
            )
            if count.lag > count.error / 2:
                cause = (
                    f"These neurons lag behind an input that moves at speed={self.speed:g}, "
                    "however many. Raise max_rates or target_mse, or lower speed."
                )
            most = min(self.max_neurons, MAX_DESIGNED) if self.design else self.max_neurons
            few = (
                f"No count up to max_neurons={most:,} meets target_mse={self.target_mse:g}: the "
                f"best error is {count.error:.3g}. {cause}"
            )
        if few:
            warnings.warn(few, stacklevel=4)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The Legendre series at these points.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The points.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Its values.
        """
        inputs = read_activity(self, X, reset=False, dtype=np.float64)
        parts = (dense(inputs[rows]) for rows in blocks(inputs.shape[0], len(self.legendre_coef_)))
        return np.concatenate(
            [design(x / self.radius_, self.legendre_powers_) @ self.legendre_coef_ for x in parts]
        )
