"""Errors and scores that measure along the manifold, so that 359° is near 1°."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from skmanifold.inputs.labels import join_labels, label_trials
from skmanifold.inputs.trials import Trials
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.routing import apply_with_times
from skmanifold.rows import check_length, check_weights

__all__ = [
    "GeodesicScorer",
    "align_latent",
    "geodesic_distances",
    "geodesic_r2_score",
    "make_geodesic_scorer",
    "mean_geodesic_error",
]


def _read(
    y_true: Any, y_pred: Any, space: Manifold, trials: Trials
) -> tuple[np.ndarray, np.ndarray]:
    truth = space.read(join_labels(space, y_true, trials, "y_true"), "y_true", strict=True)
    predicted = space.read(join_labels(space, y_pred, trials, "y_pred"), "y_pred")
    check_length("y_pred", len(predicted), len(truth), "y_true")
    if truth.shape != predicted.shape:
        raise ValueError(f"y_true has {truth.shape[1]} column(s) and y_pred {predicted.shape[1]}.")
    return truth, predicted


def _labelled(
    y_true: Any, y_pred: Any, space: Manifold, sample_weight: Any, trials: Trials
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    truth, predicted = _read(y_true, y_pred, space, trials)
    weights = check_weights(trials.join_weights(sample_weight), len(truth))
    rows = ~np.isnan(truth[:, 0]) & (weights > 0)
    if not rows.any():
        raise ValueError("y_true has no row with a finite label and a weight above zero.")
    if np.isnan(predicted[rows]).any():
        raise ValueError("y_pred is NaN or infinite in rows that have a label.")
    return truth[rows], predicted[rows], weights[rows]


def geodesic_distances(
    y_true: ArrayLike, y_pred: ArrayLike, manifold: str | Manifold = "euclidean"
) -> Any:
    """The distance along the manifold between matching rows.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_columns)
        Labels, or trials of them.
    manifold : str or Manifold, default="euclidean"
        Where they live.

    Returns
    -------
    ndarray of shape (n_samples,)
        In y's unit; in radians on spheres and rotations. NaN where a label is NaN.

    Examples
    --------
    >>> from skmanifold.manifolds import Circle
    >>> geodesic_distances([359], [1], manifold=Circle(period=360))
    array([2.])
    """
    space = get_manifold(manifold)
    trials = label_trials(space, y_pred)
    return trials.part(space.distance(*_read(y_true, y_pred, space, trials)))


def align_latent(
    y_true: ArrayLike, latent: ArrayLike, manifold: str | Manifold = "euclidean"
) -> Any:
    """A latent that was found without labels, moved into their frame, to be scored as ever.

    It moves by the manifold's own symmetries: a turn or mirror of a circle, a sphere or the
    rotations; those and any exchange or sum of a torus's angles; any affine map of flat space.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_columns)
        Labels, or trials of them. Rows that are NaN play no part in choosing the symmetry.
    latent : array-like
        As from `ManifoldGPLVM.transform`.
    manifold : str or Manifold, default="euclidean"
        Where both live.

    Returns
    -------
    ndarray
        The latent of every row, in the shape and range of `y_true`.

    Examples
    --------
    >>> from skmanifold.manifolds import Circle
    >>> align_latent([10, 20, 50], [5, 355, 325], Circle(period=360)).round()
    array([10., 20., 50.])
    """
    space = get_manifold(manifold)
    trials = label_trials(space, latent)
    truth, points = _read(y_true, latent, space, trials)
    known = _labelled(y_true, latent, space, None, trials)[0]
    moved = space.express(space.aligned(points, truth), space.convention(known))
    return trials.part(moved.reshape(space.as_array(join_labels(space, y_true, trials)).shape))


def mean_geodesic_error(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    manifold: str | Manifold = "euclidean",
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean geodesic distance, over the rows whose true label is finite.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_columns)
        Labels, or trials of them.
    manifold : str or Manifold, default="euclidean"
        Where they live.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        The error.
    """
    space = get_manifold(manifold)
    return _mean_error(
        space, *_labelled(y_true, y_pred, space, sample_weight, label_trials(space, y_pred))
    )


def _mean_error(
    space: Manifold, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray
) -> float:
    return float(np.average(space.distance(truth, predicted), weights=weights))


def geodesic_r2_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    manifold: str | Manifold = "euclidean",
    sample_weight: ArrayLike | None = None,
) -> float:
    """1 - Σ d(y, ŷ)² / Σ d(y, ȳ)², where ȳ is the mean of the true labels on the manifold.

    In Euclidean space this is scikit-learn's R² with ``multioutput="variance_weighted"``.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_columns)
        Labels. Rows whose true label is NaN are left out.
    manifold : str or Manifold, default="euclidean"
        Where they live.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        The score.
    """
    space = get_manifold(manifold)
    return _r2(space, *_labelled(y_true, y_pred, space, sample_weight, label_trials(space, y_pred)))


def _r2(space: Manifold, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    residual = weights @ space.distance(truth, predicted) ** 2
    if (truth == truth[0]).all():
        return float(residual == 0)
    return float(1 - residual / (weights @ space.distance(truth, space.mean(truth, weights)) ** 2))


class GeodesicScoreMixin:
    """Gives a regressor with a `manifold_` its `score`."""

    __metadata_request__score = {"times": True}  # noqa: RUF012
    manifold_: Manifold
    predict: Callable[..., Any]

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """R² with geodesic distances, over the rows that have a label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity.
        y : array-like
            The true labels.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.

        Returns
        -------
        float
            1 is perfect, and 0 is no better than the labels' mean.
        """
        predicted, space = self.predict(X, times), self.manifold_
        return _r2(space, *_labelled(y, predicted, space, sample_weight, Trials.of(X)))


class GeodesicScorer:
    """The negated mean geodesic error, as a scorer that requests `times`.

    Parameters
    ----------
    manifold : str or Manifold
        Where the labels live.
    """

    def __init__(self, manifold: str | Manifold) -> None:
        self.manifold = get_manifold(manifold)

    def __repr__(self) -> str:
        return f"make_geodesic_scorer({self.manifold})"

    def __call__(
        self,
        estimator: Any,
        X: ArrayLike,
        y_true: ArrayLike,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        predicted = apply_with_times(estimator, "predict", X, times=times)
        rows = _labelled(y_true, predicted, self.manifold, sample_weight, Trials.of(X))
        return -_mean_error(self.manifold, *rows)

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this of a scorer while routing is off."""
        return True

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=self)
        request.score.add_request(param="times", alias=True)
        request.score.add_request(param="sample_weight", alias=True)
        return request


def make_geodesic_scorer(manifold: str | Manifold = "euclidean") -> GeodesicScorer:
    """A scorer for `scoring=`: the mean geodesic error, negated so that greater is better.

    Under metadata routing it hands `times` on to `predict`, through a Pipeline too, if the
    estimator takes them.

    Parameters
    ----------
    manifold : str or Manifold, default="euclidean"
        Where the labels live.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, times=None, sample_weight=None)``.
    """
    return GeodesicScorer(manifold)
