"""Handing `times` to an estimator that takes them, whether or not metadata routing is on."""

from __future__ import annotations

from typing import Any

from sklearn import config_context
from sklearn.utils.metadata_routing import get_routing_for_object


def takes_times(estimator: Any, method: str) -> bool:
    """Whether the estimator, or any step or estimator inside it, requests `times`."""
    with config_context(enable_metadata_routing=True):
        return bool(get_routing_for_object(estimator).consumes(method, ["times"]))


def call_with_times(estimator: Any, method: str, *args: Any, times: Any, **kwargs: Any) -> Any:
    """Call a method, with `times` if there are any and the estimator takes them."""
    # A fitted search takes no metadata in predict, but the estimator that it found does.
    while method == "predict" and hasattr(estimator, "best_estimator_"):
        estimator = estimator.best_estimator_
    if times is None or not takes_times(estimator, method):
        return getattr(estimator, method)(*args, **kwargs)
    with config_context(enable_metadata_routing=True):
        return getattr(estimator, method)(*args, times=times, **kwargs)
