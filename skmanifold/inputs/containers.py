"""pandas and pynapple objects: the stamps that they bring, and answers in their form.

Neither library is imported until one of its objects has been given.
"""

from typing import Any, NamedTuple

import numpy as np

from skmanifold.inputs.trials import Trials
from skmanifold.persistence.plain import saved_as


def is_pynapple(values: Any) -> bool:
    return hasattr(values, "t") and hasattr(values, "time_support")


def _parts(X: Any) -> list[Any]:
    trials = Trials.of(X)
    return [X] if trials.lengths is None or trials.stacked else list(X)


def own_stamps(values: Any) -> Any:
    """Those of a pynapple series, or a pandas index of dates or durations. Otherwise None."""
    if is_pynapple(values):
        return values.t
    index: Any = values.index if hasattr(values, "iloc") else None
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    return index if getattr(getattr(index, "dtype", None), "kind", "") in ("M", "m") else None


def times_of(X: Any, times: Any) -> Any:
    """The `times` that were given, or else those that X or all its trials bring."""
    if times is not None:
        return times
    parts = _parts(X)
    found = [own_stamps(part) for part in parts]
    if any(stamps is None for stamps in found):
        return None
    return found[0] if parts[0] is X else found


def label_names(y: Any) -> list[Any] | None:
    """Those of y's columns, or of its first trial's."""
    first = y[0] if isinstance(y, list | tuple) and len(y) else y
    if hasattr(first, "columns"):
        return list(first.columns)
    return [first.name] if hasattr(first, "iloc") else None


@saved_as("container")
class Container(NamedTuple):
    """The `index` of all rows: pandas's own or, with a time `support`, pynapple's stamps."""

    index: Any
    support: np.ndarray | None
    label_names: list[Any] | None

    @classmethod
    def of(cls, X: Any, label_names: list[Any] | None) -> Container | None:
        """None for arrays."""
        parts = _parts(X)
        if all(hasattr(part, "iloc") for part in parts):
            return cls(parts[0].index.append([part.index for part in parts[1:]]), None, label_names)
        if all(map(is_pynapple, parts)):
            support = np.vstack([part.time_support.values for part in parts])
            return cls(np.concatenate([part.t for part in parts]), support, label_names)
        return None

    def wrap(self, values: np.ndarray, rows: np.ndarray, trials: Trials, names: Any) -> Any:
        """The values of these rows, under these names for their columns."""
        if trials.lengths is not None:
            pairs = zip(trials.part(values), trials.part(rows), strict=True)
            return [self.wrap(*pair, Trials(), names) for pair in pairs]
        if self.support is None:
            import pandas as pd

            if values.ndim == 1:
                return pd.Series(values, self.index[rows], name=names[0] if names else None)
            return pd.DataFrame(values, self.index[rows], names)
        import pynapple as nap

        stamps, (starts, ends) = self.index[rows], self.support.T
        # Of the epochs of many trials, those that hold these rows.
        own = (starts <= stamps.max(initial=-np.inf)) & (ends >= stamps.min(initial=np.inf))
        whole = len(rows) == len(self.index)
        support = nap.IntervalSet(np.unique(self.support[own | whole], axis=0))
        # pynapple would sort the stamps and not the values, but it indexes in any order.
        order, columns = (
            stamps.argsort(kind="stable"),
            {"columns": names} if values.ndim > 1 else {},
        )
        kind = nap.TsdFrame if columns else nap.Tsd
        series = kind(stamps[order], values[order], time_support=support, **columns)
        return series if (np.diff(stamps) >= 0).all() else series[order.argsort()]


def like_input(values: np.ndarray, X: Any, names: list[Any] | None = None) -> Any:
    """One value or label for each row of X, in the form that X has."""
    trials, container = Trials.of(X), Container.of(X, names)
    if container is None:
        return trials.part(values)
    return container.wrap(values, np.arange(len(values)), trials, names)
