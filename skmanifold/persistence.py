"""What every estimator promises of its state: it is whole, and it says which format it is in."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from sklearn.base import BaseEstimator

#: Raise this, and migrate in `__setstate__`, when a fitted attribute or a class that one holds
#: is renamed, moved or changes its meaning. tests/saved has an estimator of each released format.
FORMAT_VERSION = 1

Fit = TypeVar("Fit", bound=Callable[..., Any])


class VersionedEstimator(BaseEstimator):
    """An estimator whose pickled state carries a format version."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, and this "
                f"release reads up to version {FORMAT_VERSION}. Upgrade skmanifold to load it."
            )
        super().__setstate__(state)


def all_or_nothing(fit: Fit) -> Fit:
    """Make a `fit` that fails or is interrupted leave its estimator as it was."""

    @wraps(fit)
    def guarded(self: BaseEstimator, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)
