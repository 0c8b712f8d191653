"""Neighbouring bins as features."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from skmanifold.inputs.activity import read_rows
from skmanifold.inputs.timeline import Clock
from skmanifold.options import check_number
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.rows import dense, rows_left, run_lengths

MAX_LAGS = 10_000


class LagFeatures(TransformerMixin, VersionedEstimator):
    """Put each bin beside its neighbours, which makes RidgeCV a Wiener filter.

    It never reaches across a gap, a restart of the clock or the edge of a trial: there, as at
    the ends of the recording, the last bin within reach is repeated.

    Parameters
    ----------
    before, after : int, default=2
        How many earlier and later bins to add. ``after=0`` is causal.

    Attributes
    ----------
    time_step_ : float or None
        The median step of the training rows' `times`.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray
        Their names, if X had any.

    Examples
    --------
    >>> LagFeatures(before=1, after=0).fit_transform([[1], [2], [3], [4]], times=[0, 1, 9, 10])
    array([[1., 1.],
           [1., 2.],
           [3., 3.],
           [3., 4.]])
    """

    __metadata_request__fit = {"times": True}  # noqa: RUF012
    __metadata_request__transform = {"times": True}  # noqa: RUF012

    def __init__(self, before: int = 2, after: int = 2) -> None:
        self.before = before
        self.after = after

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None, times: ArrayLike | None = None) -> Self:
        """Note the number of features and the usual step.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Activity.
        y : ignored
            Not used.
        times : array-like of shape (n_samples,), optional
            A stamp for each row.

        Returns
        -------
        LagFeatures
            Itself.
        """
        for name in ("before", "after"):
            check_number(name, getattr(self, name), 0, MAX_LAGS, integer=True)
        self._clock = Clock.fit(read_rows(self, X, times, reset=True).stamps)
        self.time_step_ = self._clock.unit
        return self

    def transform(self, X: ArrayLike, times: ArrayLike | None = None) -> Any:
        """All features at the earliest lag, then all at the next, and so on.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row. Without them, rows are consecutive.

        Returns
        -------
        ndarray of shape (n_samples, (before + 1 + after) * n_features)
            The features.
        """
        rows = read_rows(self, X, times, reset=False, dtype=np.float64)
        values, breaks = dense(rows.X), rows.steps(self._clock) > 1
        lags = np.arange(-self.before, self.after + 1)
        lags = lags.clip(-run_lengths(breaks)[:, None], rows_left(breaks)[:, None])
        lagged = values[np.arange(len(values))[:, None] + lags]
        return rows.trials.part(lagged.reshape(len(values), -1))

    def fit_transform(
        self, X: ArrayLike, y: Any = None, times: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, then transform, both with `times`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Activity.
        y : ignored
            Not used.
        times : array-like of shape (n_samples,), optional
            A stamp for each row.

        Returns
        -------
        ndarray
            As from `transform`.
        """
        return self.fit(X, times=times).transform(X, times=times)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names such as ``x0[t-1]``.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input features.

        Returns
        -------
        ndarray of str
            One for each output feature.
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        lags = range(-self.before, self.after + 1)
        return np.array([f"{name}[t{lag:+d}]" for lag in lags for name in names], dtype=object)
