"""Several decoders on the same folds."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, stats
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.parallel import Parallel, delayed

from skmanifold.inputs.activity import read_stamps
from skmanifold.inputs.containers import times_of
from skmanifold.inputs.labels import join_labels
from skmanifold.inputs.trials import Trials
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.model_selection.folds import BlockedKFold
from skmanifold.routing import apply_with_times, fit_with_times
from skmanifold.rows import check_length, count_rows
from skmanifold.tables import aligned

LEVEL = 0.95
# The interval rests on the slowest few cosines of the differences: this many at most, and few
# enough that each lasts this many correlation times.
MOST_COSINES, FEWEST_COSINES, CORRELATION_TIMES = 24, 4, 10


class Comparison(dict[str, list[Any]]):
    """The result of `compare_decoders`: a dict of columns, with one row for each decoder.

    It prints as a table, and ``pandas.DataFrame(result)`` takes it. Its columns are:

    - ``name``;
    - ``error``, the mean geodesic error over all tested rows, and ``fold0_error``, ...;
    - ``seconds``, the mean time to fit and predict one fold;
    - ``difference``, its error less the first decoder's, with the 95 % interval
      ``difference_low`` to ``difference_high``.

    Attributes
    ----------
    predictions, errors : dict of ndarray
        Each decoder's answer and error for every row, NaN where it was not tested. They and
        `y` have the shape of any trials.
    y : ndarray
        The labels.
    manifold : Manifold
        Where they live.
    """

    predictions: dict[str, Any]
    errors: dict[str, Any]
    y: Any
    manifold: Manifold

    def __repr__(self) -> str:
        folds = [column for column in self if column.startswith("fold")]
        rows = [["decoder", "error", f"minus {self['name'][0]} [95 %]", "seconds", "error by fold"]]
        for i, name in enumerate(self["name"]):
            mid, low, high = (self[f"difference{end}"][i] for end in ("", "_low", "_high"))
            difference = f"{mid:+.3g} [{low:+.3g}, {high:+.3g}]" if i else ""
            by_fold = " ".join(f"{self[column][i]:.3g}" for column in folds)
            rows.append(
                [
                    str(name),
                    f"{self['error'][i]:.4g}",
                    difference,
                    f"{self['seconds'][i]:.2f}",
                    by_fold,
                ]
            )
        return aligned(rows)


def compare_decoders(
    estimators: Mapping[str, Any],
    X: ArrayLike,
    y: ArrayLike,
    manifold: str | Manifold = "euclidean",
    times: ArrayLike | None = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    groups: ArrayLike | None = None,
) -> Comparison:
    """Cross-validate several decoders on the same folds, and compare each with the first.

    `times` reaches every estimator that takes them, whether or not metadata routing is on. The
    interval allows for the correlation between neighbouring rows.

    Parameters
    ----------
    estimators : dict
        Each decoder under its name. The first is the reference.
    X : array-like of shape (n_samples, n_features)
        Activity, or trials of it as for the decoder. Folds then hold whole trials.
    y : array-like
        Labels. Rows where they are NaN are not scored.
    manifold : str or Manifold, default="euclidean"
        Where the labels live.
    times : array-like of shape (n_samples,), optional
        A stamp for each row.
    cv : int, splitter or iterable of splits, default=5
        A number means that many folds of `BlockedKFold`, or with `groups` of ``GroupKFold``.
    n_jobs : int, optional
        How many fits to run at once.
    groups : array-like, optional
        The group of each row or trial, for the splitter.

    Returns
    -------
    Comparison
        A dict of columns that prints as a table.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError("estimators must be a dict of one or more estimators, by name.")
    space, trials, (X,) = get_manifold(manifold), Trials.of(X), indexable(X)
    y = space.as_array(join_labels(space, y, trials))
    labels, n_items = space.read(y, strict=True), count_rows(X)
    check_length("y", len(labels), len(trials.rows(np.arange(n_items))))
    data = _Data(X, y, read_stamps(times_of(X, times), trials, len(labels)), trials)
    if cv is None or isinstance(cv, int):
        cv = BlockedKFold(cv or 5) if groups is None else GroupKFold(cv or 5)
    splits = list(check_cv(cv).split(X, trials.part(y), groups))
    outcomes = Parallel(n_jobs=n_jobs)(
        delayed(_run)(clone(estimator), data, train, test)
        for estimator in estimators.values()
        for train, test in splits
    )

    result, tests = Comparison(), [trials.rows(test) for _, test in splits]
    result.predictions, result.errors, result.y, result.manifold = {}, {}, y, space
    for i, name in enumerate(estimators):
        _add(result, name, labels, tests, outcomes[i * len(tests) : (i + 1) * len(tests)])
    result.predictions = {name: trials.part(each) for name, each in result.predictions.items()}
    result.errors = {name: trials.part(each) for name, each in result.errors.items()}
    result.y = trials.part(y)
    return result


class _Data(NamedTuple):
    """X as it was given, and the labels and stamps with one row for each bin."""

    X: Any
    y: np.ndarray
    stamps: np.ndarray | None
    trials: Trials

    def take(self, index: np.ndarray) -> tuple[Any, Any, Any]:
        """X, y and times of these rows or trials."""
        rows, trials = self.trials.rows(index), self.trials.take(index)
        times = None if self.stamps is None else trials.part(self.stamps[rows])
        return _safe_indexing(self.X, index), trials.part(self.y[rows]), times


def _run(
    estimator: Any, data: _Data, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    fit_with_times(estimator, *data.take(train))
    X, _, times = data.take(test)
    predicted = apply_with_times(estimator, "predict", X, times=times)
    return data.trials.take(test).join(predicted, "predict's answer"), time.perf_counter() - start


def _add(
    result: Comparison,
    name: str,
    labels: np.ndarray,
    tests: list[np.ndarray],
    outcomes: list[tuple[np.ndarray, float]],
) -> None:
    """One decoder's row, from its answers and its seconds on each fold."""
    y, space, known = result.y, result.manifold, ~np.isnan(labels[:, 0])
    predictions, total, by_fold = np.full(y.shape, np.nan), np.zeros(len(y)), {}
    for i, (test, (predicted, _)) in enumerate(zip(tests, outcomes, strict=True)):
        predictions[test] = np.reshape(np.asarray(predicted), y[test].shape)
        distances = space.distance(labels[test], space.read(predictions[test]))
        total[test] += distances
        by_fold[f"fold{i}_error"] = np.ma.masked_array(distances, ~known[test]).mean()
    tested = np.bincount(np.concatenate(tests), minlength=len(y))
    errors, scored = total / np.where(tested, tested, np.nan), known & (tested > 0)
    result.predictions[name], result.errors[name] = predictions, errors
    differences = (errors - next(iter(result.errors.values())))[scored]
    mean, margin = differences.mean(), _margin(differences)
    row = {
        "error": errors[scored].mean(),
        "difference": mean,
        "difference_low": mean - margin,
        "difference_high": mean + margin,
        "seconds": np.mean([seconds for _, seconds in outcomes]),
        **by_fold,
    }
    result.setdefault("name", []).append(name)
    for column, value in row.items():
        result.setdefault(column, []).append(float(np.ma.filled(value, np.nan)))


def _margin(values: np.ndarray) -> float:
    """Half the interval for the mean of a correlated series.

    Its slowest cosine components are nearly independent and have the variance that the mean has,
    so they give a t interval (Müller 2007).
    """
    power = fft.dct(values - values.mean(), norm="ortho")[1:] ** 2
    if not power.any():
        return 0.0
    correlation_time = max(1.0, power[:MOST_COSINES].mean() / power.mean())
    n = int(
        np.clip(len(values) / (CORRELATION_TIMES * correlation_time), FEWEST_COSINES, MOST_COSINES)
    )
    power = power[:n]
    return float(stats.t.ppf((1 + LEVEL) / 2, len(power)) * np.sqrt(power.mean() / len(values)))
