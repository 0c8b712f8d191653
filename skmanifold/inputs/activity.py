"""X, with the names of its units, its trials and its stamps."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skmanifold.inputs.containers import times_of
from skmanifold.inputs.timeline import Clock, check_times
from skmanifold.inputs.trials import Trials
from skmanifold.rows import blocks, dense, unmasked


class Rows(NamedTuple):
    """Activity with one row for each bin, each row's stamp if it has one, and their trials."""

    X: Any
    stamps: np.ndarray | None
    trials: Trials

    def steps(self, clock: Clock) -> np.ndarray:
        """The step that leads to each row."""
        steps = clock.read(self.stamps, self.X.shape[0])
        steps[self.trials.starts] = np.inf
        return steps


def unit_names(X: Any) -> list[str] | None:
    """Those of a table's columns, or of the entries of one of its rows."""
    names = X.axes[-1] if hasattr(X, "iloc") else getattr(X, "columns", None)
    if names is None:
        return None
    return list(map(str, names.tolist() if hasattr(names, "tolist") else names))


def names_of(X: Any) -> list[str] | None:
    """Those of the units of a recording, or of its first trial."""
    trials = Trials.of(X)
    return unit_names(X if trials.lengths is None or trials.stacked else X[0])


def check_names(known: list[str] | None, names: list[str] | None) -> None:
    """Refuse units that are not those known, in their order, if both have names."""
    if known is None or names is None or names == known:
        return
    lacking = [name for name in known if name not in names]
    problem = f"these are missing: {lacking[:5]}" if lacking else "their order or number differs"
    raise ValueError(
        f"The feature names should match those that were passed during fit, but {problem}. Give "
        "the same units as columns, in the same order."
    )


def note_names(estimator: Any, X: Any, reset: bool) -> None:
    """Keep the units' names in `fit`, and hold X to them afterwards."""
    if reset:
        estimator._unit_names = unit_names(X)
    else:
        check_names(estimator._unit_names, unit_names(X))


def read_activity(estimator: Any, X: Any, reset: bool, **checks: Any) -> Any:
    """X as an array or a sparse matrix. `checks` are those of scikit-learn's `check_array`."""
    if not reset:
        check_is_fitted(estimator)
    # scikit-learn looks only at names that are all strings, and refuses a mixture.
    mixed = hasattr(X, "iloc") and len({isinstance(name, str) for name in X.axes[-1]}) > 1
    given = X.set_axis(range(X.shape[-1]), axis=X.ndim - 1) if mixed else unmasked(X)
    values = validate_data(estimator, given, reset=reset, accept_sparse="csr", **checks)
    note_names(estimator, X, reset)
    return values


def read_rows(estimator: Any, X: Any, times: Any, reset: bool, **checks: Any) -> Rows:
    """A recording or trials, in which values may be missing. X may bring its own `times`."""
    trials, times = Trials.of(X), times_of(X, times)
    checks["ensure_all_finite"] = "allow-nan"
    if trials.lengths is None or trials.stacked:
        values = read_activity(estimator, trials.join(X, "X"), reset, **checks)
    else:
        read_activity(estimator, X[0], reset, **checks)
        for trial in X:
            check_names(estimator._unit_names, unit_names(trial))
        values = check_array(trials.join(X, "X"), accept_sparse="csr", input_name="X", **checks)
    return Rows(values, read_stamps(times, trials, values.shape[0]), trials)


def read_stamps(times: Any, trials: Trials, n_rows: int) -> np.ndarray | None:
    """One for each row."""
    return None if times is None else check_times(trials.join_shared(times, "times"), n_rows)


def trial_stamps(times: Any, trials: Trials, n_rows: int) -> np.ndarray | None:
    """For an estimator that knows no trials: stamps that step backwards as each one starts."""
    stamps = read_stamps(times, trials, n_rows)
    if trials.lengths is None:
        return stamps
    stamps = np.arange(n_rows, dtype=float) if stamps is None else stamps
    within = stamps - np.repeat(stamps[trials.starts], trials.lengths)
    return within - (np.ptp(within) + 1) * np.repeat(np.arange(len(trials.lengths)), trials.lengths)


def read_bin(x: Any, n_units: int, names: list[str] | None) -> np.ndarray:
    """One bin as a row. scikit-learn's checks would take longer than decoding it."""
    if names is not None:
        check_names(names, unit_names(x))
    row = np.asarray(dense(unmasked(x)), dtype=float)
    if row.shape not in ((n_units,), (1, n_units)) or np.isinf(row).any():
        raise ValueError(
            f"x must be one bin of {n_units} features, none of them infinite; got shape "
            f"{row.shape}."
        )
    return row.reshape(1, -1)


def snapshot(X: Any) -> Any:
    """A copy that the caller cannot change later, in a byte a value where it fits."""
    if sparse.issparse(X):
        return sparse.csr_array(X, copy=True)
    if X.min() >= 0 and X.max() < 256:
        compact = X.astype(np.uint8)
        if all(np.array_equal(compact[rows], X[rows]) for rows in blocks(*X.shape)):
            return compact
    return X.copy()
