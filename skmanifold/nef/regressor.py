"""A population as a regressor."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from skmanifold.inputs.activity import read_activity
from skmanifold.inputs.labels import read_function
from skmanifold.nef import ridge
from skmanifold.nef.base import PopulationEstimator
from skmanifold.nef.design import Designer
from skmanifold.nef.export import build_network
from skmanifold.nef.population import MAX_NEURONS, SILENT, Neurons, Population, evaluate
from skmanifold.nef.spikes import Spikes
from skmanifold.options import check_flag, check_number, check_seed
from skmanifold.persistence import all_or_nothing
from skmanifold.rows import blocks, check_weights, spread

#: The most values in the matrix that is solved: 16 GB of them.
MAX_MATRIX = 2 * 10**9
# The usual population and the wide one are compared on at least and at most this many rows.
FEWEST_TO_COMPARE, COMPARED_ROWS = 40, 4000

# Each neuron's variance is averaged over this many rows.
VARIANCE_ROWS = 1000
#: The inputs, the targets and the weights.
Samples = tuple[Any, np.ndarray, np.ndarray]


class NEFRegressor(MultiOutputMixin, RegressorMixin, PopulationEstimator):
    """Compute a function with a population of neurons, as a nengo connection does.

    Memory does not grow with the number of rows, unless a `solver` is given.

    Parameters
    ----------
    n_neurons, neuron_type, max_rates, intercepts, encoders, radius, random_state
        As in :class:`NEFEncoder`. Where columns have long tails or are many, and the neurons are
        left to their defaults, it also tries a population that spans the whole range nearly
        linearly, and keeps the one with less error on held-out rows.
    noise : float or "auto", default="auto"
        The noise that the decoders must withstand, as a share of the highest rate: nengo's `reg`.
        "auto" chooses by leave-one-out, from 0.03 up, since spikes are about that noisy.
    fit_intercept : bool, default=True
        Whether to add an unpenalised constant to the output.
    solver : nengo solver, optional
        Takes the place of `noise`, and is given the whole matrix of activities.
    synapse : float or nengo.Lowpass, optional
        Takes the place of `noise` too: the decoders are then the best for spikes that are read
        through it. In seconds.
    design : bool, default=False
        Whether to choose encoders, intercepts and rates for the function, for up to 2,000 neurons.
        Rates are among the highest of `max_rates`, and encoders or intercepts that are given stay
        as they are drawn. Without a `synapse` it designs for nengo's, of 5 ms.

    Attributes
    ----------
    decoders_ : ndarray of shape (n_neurons,) or (n_neurons, n_outputs)
        ``predict(X)`` is ``activities(X) @ decoders_ + intercept_``.
    intercept_ : float or ndarray of shape (n_outputs,)
        The constant. The neurons' own are in `intercepts_`.
    noise_ : float or None
        The noise in use, or None with a `solver`, a `synapse` or a design.
    set_aside_ : dict
        How many "missing_labels" training passed over. No finite value is ever a glitch.
    encoders_, max_rates_, intercepts_, gain_, bias_, centre_, scale_ : ndarray
        As in :class:`NEFEncoder`.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray
        Their names, if X had any.

    Examples
    --------
    >>> X = np.linspace(0, 10, 200)[:, None]
    >>> regressor = NEFRegressor(n_neurons=300, random_state=0).fit(X, np.sin(X[:, 0]))
    >>> regressor.score(X, np.sin(X[:, 0])) > 0.99
    True
    """

    def __init__(
        self,
        n_neurons: int = 1000,
        neuron_type: Any = None,
        max_rates: Any = None,
        intercepts: Any = None,
        encoders: Any = None,
        radius: float | str = "auto",
        random_state: Any = None,
        noise: float | str = "auto",
        fit_intercept: bool = True,
        solver: Any = None,
        *,
        synapse: Any = None,
        design: bool = False,
    ) -> None:
        super().__init__(
            n_neurons, neuron_type, max_rates, intercepts, encoders, radius, random_state
        )
        self.noise = noise
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.synapse = synapse
        self.design = design

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Draw the neurons and solve for their decoders.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The function's inputs, in any units.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), or callable
            Its values, or as in nengo the function of one row. Rows with NaN are passed over.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        NEFRegressor
            Itself.
        """
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, designed: Population | None) -> Self:
        check_number("noise", self.noise, also=["auto"])
        check_flag("fit_intercept", self.fit_intercept)
        inputs = read_activity(self, X, reset=True)
        (targets, flat, self.set_aside_), usable = read_function(
            evaluate(y, inputs), inputs.shape[0]
        )
        weights = check_weights(sample_weight, len(targets))
        rows = np.flatnonzero(usable & (weights > 0))
        if not len(rows):
            raise ValueError("Too few labelled rows: all that have a finite y have zero weight.")
        n = check_number("n_neurons", self.n_neurons, 1, MAX_NEURONS, integer=True)
        if n * (min(n, len(rows)) if self.solver is None else len(rows)) > MAX_MATRIX:
            raise ValueError(
                f"n_neurons={n} with {len(rows)} rows needs a matrix of more than {MAX_MATRIX:,} "
                "values. Use fewer neurons."
            )

        rng, function = check_seed(self.random_state), (inputs, targets, weights)
        if self._spikes and (self.solver is not None or self.noise != "auto"):
            raise ValueError(
                "synapse and design set the noise themselves: give no noise or solver."
            )
        if designed:
            self._fit_ball(inputs[rows])
            self._keep(designed)
        elif self.design:
            self._design(function, rows, rng)
        else:
            self._choose(function, rows, rng)
        decoders, intercept, self.noise_ = self._decode(function, rows, rng)
        self.decoders_ = decoders[:, 0] if flat else decoders
        self.intercept_: Any = intercept[0] if flat else intercept
        return self

    @property
    def _spikes(self) -> Spikes | None:
        return Spikes.of(self.synapse, check_flag("design", self.design), self.neuron_type)

    def _design(self, function: Samples, rows: np.ndarray, rng: np.random.RandomState) -> None:
        inputs, targets, weights = (part[rows] for part in function)
        x, spikes = self._fit_ball(inputs), self._spikes
        assert spikes is not None
        if np.ptp(weights):
            drawn = rng.choice(len(x), max(len(x), 3000), p=weights / weights.sum())
            x, targets = x[drawn], targets[drawn]
        neurons = Neurons(self.neuron_type, self.max_rates, self.intercepts, self.encoders)
        designer = Designer(x, targets, neurons, spikes, rng, bool(self.fit_intercept))
        self._keep(designer.design(self.n_neurons))

    def _choose(self, function: Samples, rows: np.ndarray, rng: np.random.RandomState) -> None:
        """Draw the usual population, or the wide one."""
        inputs = function[0]
        wide = (
            len(rows) >= FEWEST_TO_COMPARE
            and self._may_be_wide(inputs[rows])
            and self._wide_is_better(function, rows, deepcopy(rng))
        )
        self._draw(inputs, rows, rng, wide)

    def _wide_is_better(
        self, function: Samples, rows: np.ndarray, rng: np.random.RandomState
    ) -> bool:
        """By the error on some rows, of each population as fitted to others."""
        (inputs, targets, weights), rows = function, rows[spread(len(rows), COMPARED_ROWS)]
        held, errors = rows[::4], []
        for wide in (False, True):
            self._draw(inputs, rows, rng, wide)
            decoders, intercept, _ = self._decode(function, np.setdiff1d(rows, held), rng)
            residuals = self._rates(inputs[held]) @ decoders + intercept - targets[held]
            errors.append(weights[held] @ residuals**2 + 1e-300)
        return bool(np.log(errors[1] / errors[0]).mean() < 0)

    def _decode(
        self, function: Samples, rows: np.ndarray, rng: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray, float | None]:
        """The decoders, the constant and the noise, from these rows."""
        inputs, targets, weights = (part[rows] for part in function)

        def rates(index: np.ndarray, dtype: type) -> np.ndarray:
            return self._rates(inputs[index], dtype)

        if not any(
            rates(part, np.float32).any()
            for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // 100)
        ):
            raise ValueError(SILENT)
        if self.solver is not None:
            return *self._solve(self._rates(inputs), targets, weights, rng), None
        if spikes := self._spikes:
            some = spread(len(rows), VARIANCE_ROWS)
            variances = spikes.variance(self.population_.neuron_type, rates(some, np.float32))
            penalties = np.average(variances, 0, weights[some])
            found = ridge.solve_with(rates, penalties, targets, weights, bool(self.fit_intercept))
            return *found, None
        noise = None if self.noise == "auto" else float(self.noise)
        return ridge.solve(rates, self.n_neurons, targets, weights, noise, bool(self.fit_intercept))

    def _solve(
        self, activities: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """With the user's solver."""
        import nengo

        if not isinstance(self.solver, nengo.solvers.Solver) or self.solver.weights:
            raise ValueError(
                f"solver must be a nengo solver with weights=False; got {self.solver!r}."
            )
        # Decoders that cannot be negative cannot reach below a mean that was taken off.
        if isinstance(self.solver, nengo.solvers.Nnls):
            level = np.minimum(y.min(axis=0), 0)
        else:
            level = np.average(y, axis=0, weights=weights)
        # The largest weight is 1, so that the solver still finds the highest rate in the matrix.
        roots = np.sqrt(weights / weights.max())[:, None]
        decoders = self.solver(
            activities * roots, (y - self.fit_intercept * level) * roots, rng=rng
        )[0]
        decoders = np.reshape(decoders, (-1, y.shape[1]))
        return decoders, self.fit_intercept * np.average(y - activities @ decoders, 0, weights)

    def activities(self, X: ArrayLike) -> np.ndarray:
        """Each neuron's steady firing rate.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The function's inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_neurons)
            In Hz.
        """
        return self._rates(self._check(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The function as the population computes it, without noise.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The function's inputs.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            Its values.
        """
        inputs = self._check(X)
        parts = blocks(inputs.shape[0], len(self.decoders_), 2**19)
        return (
            np.concatenate([self._rates(inputs[rows]) @ self.decoders_ for rows in parts])
            + self.intercept_
        )

    def to_nengo(self, label: str | None = None, seed: int | None = None) -> Any:
        """The population as a network, which joins any ``with nengo.Network():`` that is open.

        Parameters
        ----------
        label : str, optional
            The network's label.
        seed : int, optional
            Its seed, which sets the neurons' initial voltages.

        Returns
        -------
        nengo.Network
            With nodes `input` and `output` in the units of X and y, and its `ensemble`. It has no
            synapse of its own, so filter what leaves `output`. It warns if the neurons, once
            simulated, cannot keep to the rates that `predict` uses.
        """
        check_is_fitted(self)
        decoders = self.decoders_.reshape(len(self.decoders_), -1)
        intercept = np.atleast_1d(self.intercept_)
        return build_network(
            self.population_, self.centre_, self.scale_, decoders, intercept, label, seed
        )
