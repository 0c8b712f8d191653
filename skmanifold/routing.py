"""Handing `times` to an estimator that takes them, whether or not metadata routing is on."""

from collections.abc import Iterator
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from skmanifold.rows import count_rows


def _transformers(pipeline: Pipeline) -> Iterator[Any]:
    return (step for _, step in pipeline.steps[:-1] if step is not None and step != "passthrough")


def _call(estimator: Any, method: str, *args: Any, times: Any, **kwargs: Any) -> Any:
    """With `times` if the method names them, or routes them to an estimator that requests them."""
    function = getattr(estimator, method)
    if times is None:
        return function(*args, **kwargs)
    if "times" in signature(function).parameters:
        return function(*args, times=times, **kwargs)
    with config_context(enable_metadata_routing=True):
        try:
            routed = get_routing_for_object(estimator).consumes(method, ["times"])
        except NotImplementedError:  # it says that it routes nothing
            routed = False
        if routed:
            return function(*args, times=times, **kwargs)
    return function(*args, **kwargs)


def apply_with_times(estimator: Any, method: str, X: Any, times: Any) -> Any:
    """`predict` or `transform`, through any Pipeline, and past a search to what it found."""
    if hasattr(estimator, "best_estimator_"):
        return apply_with_times(estimator.best_estimator_, method, X, times)
    if not isinstance(estimator, Pipeline):
        return _call(estimator, method, X, times=times)
    for step in _transformers(estimator):
        X = apply_with_times(step, "transform", X, times)
    return apply_with_times(estimator[-1], method, X, times)


def fit_with_times(
    estimator: Any,
    X: Any,
    y: np.ndarray,
    times: np.ndarray | None,
    rows: np.ndarray | None = None,
    sample_weight: np.ndarray | None = None,
) -> Any:
    """Fit on the `rows` that y and the weights are for, or on all.

    A Pipeline's steps transform every row, so that those that read neighbours see no false gaps.
    """
    if isinstance(estimator, Pipeline):
        for step in _transformers(estimator):
            X = apply_with_times(fit_with_times(step, X, y, times, rows), "transform", X, times)
        fit_with_times(estimator[-1], X, y, times, rows, sample_weight)
        return estimator
    if rows is not None and len(rows) < count_rows(X):
        X, times = _safe_indexing(X, rows), None if times is None else times[rows]
    extra = {} if sample_weight is None else {"sample_weight": sample_weight}
    _call(estimator, "fit", X, y, times=times, **extra)
    return estimator
