"""What is promised of saved state: it is whole, it is plain data, and it names its format."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from sklearn.base import BaseEstimator

from skmanifold.persistence import format_1
from skmanifold.persistence.plain import from_plain, to_plain

#: For each older format, from its state to that of the next. doc/architecture.rst has the recipe.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: format_1.migrate}
FORMAT_VERSION = len(MIGRATIONS) + 1


class Versioned:
    """An object that is pickled as plain data, with a format version."""

    def __getstate__(self) -> dict[str, Any]:
        return {**to_plain(vars(self)), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version", 1)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, and this "
                f"release reads up to version {FORMAT_VERSION}. Upgrade skmanifold to load it."
            )
        for older in range(version, FORMAT_VERSION):
            state = MIGRATIONS[older](state)
        vars(self).update(from_plain(state))


class VersionedEstimator(Versioned, BaseEstimator):
    """An estimator that is saved in that way."""


def all_or_nothing[Fit: Callable[..., Any]](fit: Fit) -> Fit:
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
