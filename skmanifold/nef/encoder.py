"""From X to firing rates."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from skmanifold.inputs.activity import read_activity
from skmanifold.nef.base import PopulationEstimator
from skmanifold.options import check_seed
from skmanifold.persistence import all_or_nothing


class NEFEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PopulationEstimator):
    """The firing rates of a nengo ensemble that represents X.

    Parameters
    ----------
    n_neurons : int, default=1000
        Up to a million.
    neuron_type : nengo neuron type, optional
        Any that has tuning curves. The default is ``nengo.LIF()``.
    max_rates, intercepts : nengo distribution or array-like of shape (n_neurons,), optional
        The defaults are nengo's.
    encoders : nengo distribution or array-like of shape (n_neurons, n_features), optional
        They are scaled to unit length. With a numeric `radius` the default is nengo's. With
        "auto", most neurons read only one to three columns, which suits tabular data better.
    radius : float or "auto", default="auto"
        "auto" maps each column's 1st to 99th percentile onto [-1, 1]. A number is the radius of
        the ensemble, which then sees X as it is.
    random_state : int, Generator or RandomState, optional
        The seed of the population.

    Attributes
    ----------
    encoders_, max_rates_, intercepts_, gain_, bias_ : ndarray
        Those of each neuron, as in nengo.
    population_ : Population
        All of those together.
    centre_, scale_ : ndarray of shape (n_features,)
        The neurons see ``(X - centre_) / scale_``.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray
        Their names, if X had any.

    Examples
    --------
    >>> NEFEncoder(n_neurons=50, random_state=0).fit_transform([[0.0], [1.0], [2.0]]).shape
    (3, 50)
    """

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Scale the columns and draw the neurons.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The values to represent.
        y : ignored
            Not used.

        Returns
        -------
        NEFEncoder
            Itself.
        """
        values = read_activity(self, X, reset=True)
        self._draw(values, np.arange(values.shape[0]), check_seed(self.random_state))
        self._n_features_out = self.n_neurons
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each neuron's steady firing rate.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The values to represent.

        Returns
        -------
        ndarray of shape (n_samples, n_neurons)
            In Hz.
        """
        return self._rates(self._check(X))
