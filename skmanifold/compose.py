"""Any regressor as a decoder of labels on a manifold."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from skmanifold.inputs.activity import note_names, trial_stamps
from skmanifold.inputs.containers import is_pynapple, label_names, like_input, times_of
from skmanifold.inputs.labels import join_labels, read_labels, warn_set_aside
from skmanifold.inputs.trials import Trials
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.metrics import GeodesicScoreMixin
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.routing import apply_with_times, fit_with_times
from skmanifold.rows import check_weights, count_rows, unmasked

__all__ = ["ManifoldTargetRegressor"]


class ManifoldTargetRegressor(
    MetaEstimatorMixin, GeodesicScoreMixin, RegressorMixin, VersionedEstimator
):
    """Fit a regressor on the manifold's embedding, and project its answers back.

    Ridge on raw angles meets a seam, and on raw quaternions two signs for one rotation. On the
    embedding it is a fair baseline. It requests `times`, and hands them on only if the regressor
    takes them, so it can also end a Pipeline that is given `times`.

    Parameters
    ----------
    regressor : estimator
        A regressor, or a Pipeline that ends in one. One that takes a single output, or has an
        earlier step that needs y, is fitted once for each column of the embedding.
    manifold : str or Manifold, default="euclidean"
        Where the labels live.

    Attributes
    ----------
    regressors_ : list of estimators
        The fitted clones: one, or one for each column.
    manifold_ : Manifold
        The manifold.
    set_aside_ : dict
        How many "missing_labels" and "glitched_labels" training passed over.
    """

    __metadata_request__fit = {"times": True}  # noqa: RUF012
    __metadata_request__predict = {"times": True}  # noqa: RUF012

    def __init__(self, regressor: Any, manifold: str | Manifold = "euclidean") -> None:
        self.regressor = regressor
        self.manifold = manifold

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.regressor).input_tags
        tags.target_tags.multi_output = True
        return tags

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the regressor to the rows that have a label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Activity, or trials of it as for the decoder.
        y : array-like of shape (n_samples,) or (n_samples, n_columns)
            Labels. NaN is a row whose label was lost.
        times : array-like of shape (n_samples,), optional
            A stamp for each row.
        sample_weight : array-like of shape (n_samples,), optional
            Handed on to the regressor, or to the last step of a Pipeline.

        Returns
        -------
        ManifoldTargetRegressor
            Itself.
        """
        self.manifold_ = clone(get_manifold(self.manifold))
        self._label_names, times = label_names(y), times_of(X, times)
        trials, X = self._join(X, reset=True)
        y = join_labels(self.manifold_, y, trials)
        labels, self._flat, self.set_aside_ = read_labels(self.manifold_, y, X)
        rows = np.flatnonzero(~np.isnan(labels[:, 0]))
        if not len(rows):
            raise ValueError("Too few labelled rows: y is NaN in every row.")
        stamps, weights = trial_stamps(times, trials, len(labels)), None
        if sample_weight is not None:
            weights = check_weights(trials.join_weights(sample_weight), len(labels))[rows]
        self._convention = self.manifold_.convention(labels[rows])
        targets = self.manifold_.embed(labels[rows])
        together = targets.shape[1] > 1 and _takes_many_outputs(self.regressor)
        parts = [targets] if together else list(targets.T)
        self.regressors_ = [
            fit_with_times(clone(self.regressor), X, part, stamps, rows, weights) for part in parts
        ]
        warn_set_aside(self.set_aside_)
        return self

    def _join(self, X: Any, reset: bool) -> tuple[Trials, Any]:
        """X with one row for each bin. All else about it is the regressor's to check."""
        trials = Trials.of(X)
        listed = trials.lengths is not None and not trials.stacked
        for i, part in enumerate(X if listed else [X]):
            note_names(self, part, reset and not i)
        joined = trials.join(X, "X")
        return trials, indexable(joined.values if is_pynapple(joined) else unmasked(joined))[0]

    def predict(self, X: ArrayLike, times: ArrayLike | None = None) -> Any:
        """Labels, in the shape, unit and range of the training labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row.

        Returns
        -------
        ndarray
            The labels.
        """
        check_is_fitted(self)
        trials, joined = self._join(X, reset=False)
        stamps = trial_stamps(times_of(X, times), trials, count_rows(joined))
        parts = [apply_with_times(part, "predict", joined, stamps) for part in self.regressors_]
        points = self.manifold_.project(np.column_stack(list(map(np.asarray, parts))).astype(float))
        labels = self.manifold_.express(points, self._convention)
        return like_input(labels[:, 0] if self._flat else labels, X, self._label_names)

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in `fit`."""
        return self.regressors_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if X had any."""
        return self.regressors_[0].feature_names_in_


def _takes_many_outputs(estimator: Any) -> bool:
    """A Pipeline does if its last step does, and no other needs y."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step is not None and step != "passthrough"]
        # A selector's tags do not speak for the function that it scores by.
        reading = any(
            get_tags(step).target_tags.required or hasattr(step, "score_func")
            for step in steps[:-1]
        )
        return not reading and _takes_many_outputs(steps[-1])
    return get_tags(estimator).target_tags.multi_output
