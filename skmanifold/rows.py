"""Working through the rows of a recording: their weights, blocks, runs and samples of them."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import signal, sparse

GOLDEN = (5**0.5 - 1) / 2


def check_length(name: str, length: int, n_rows: int, other: str = "X", unit: str = "rows") -> None:
    """Refuse an argument that does not have one entry for each row."""
    if length != n_rows:
        raise ValueError(
            f"{name} has {length} {unit} and {other} has {n_rows}: inconsistent numbers of "
            "samples. Give them the same length."
        )


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """One non-negative weight for each row, in a new array."""
    weights = np.array(1.0 if sample_weight is None else sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    check_length("sample_weight", len(weights), n_rows)
    if weights.ndim > 1 or not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must hold one finite, non-negative number for each row.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; give some a weight above zero.")
    return weights


def blocks(n_rows: int, cells_per_row: int, cells: int = 2**18) -> Iterator[slice]:
    """Consecutive slices of about `cells` values each. The default fits a core's cache."""
    size = max(1, cells // max(1, cells_per_row))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def spread(n_rows: int, at_most: int) -> np.ndarray:
    """Sorted rows from all over a recording, which unlike a stride keep step with no rhythm."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    rows = np.sort((np.modf(np.arange(at_most) * GOLDEN)[0] * n_rows).astype(int))
    return rows[np.diff(rows, prepend=-1) > 0]  # np.unique would hash them, which is slower


def steps_of(rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The steps of these rows as a sequence of their own, which restarts where it skips."""
    return np.where(np.diff(rows, prepend=-2) == 1, steps[rows], np.inf)


def runs_of(steps: np.ndarray, most: int, n_runs: int) -> tuple[np.ndarray, np.ndarray]:
    """About `most` rows, as runs from all over a recording, and the steps that lead to them."""
    rows = np.flatnonzero(np.arange(len(steps)) * n_runs % len(steps) < most)
    return rows, steps_of(rows, steps)


def picked(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns, in a new array. One of -1 is all NaN."""
    result = values[:, columns]
    result[:, columns < 0] = np.nan
    return result


def dense(X: Any) -> np.ndarray:
    """Rows of a sparse or dense matrix, as an array."""
    return X.toarray() if sparse.issparse(X) else X


def unmasked(values: Any) -> Any:
    """With NaN for what is masked."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    return np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values.data


def count_rows(X: Any) -> int:
    """Of an array, a sparse matrix, a table or a list."""
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def running_mean(
    values: np.ndarray, bins: float, breaks: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The exponential average of the rows before each row, and the one after the last.

    It is `start` at the first row, and zero again at each of the `breaks`.
    """
    keep = math.exp(-1 / bins)
    if len(values) == 1:
        means = start * ~breaks[:, None]
    else:
        means = signal.lfilter([0, 1 - keep], [1, -keep], values, axis=0, zi=start * ~breaks[0])[0]
    if len(values) > 1 and breaks[1:].any():
        # What came before a break is taken off as it fades, so many trials cost no more than one.
        first = 1 + breaks[1:].argmax()
        age = run_lengths(breaks[first:])
        means[first:] -= keep ** age[:, None] * means[first:][np.arange(len(age)) - age]
    return means, keep * means[-1:] + (1 - keep) * values[-1:]


def stretches(breaks: np.ndarray) -> Iterator[slice]:
    """The runs of rows that start at row 0 and wherever `breaks` is true."""
    edges = [0, *(np.flatnonzero(breaks[1:]) + 1).tolist(), len(breaks)]
    return (slice(start, stop) for start, stop in pairwise(edges))


def run_lengths(breaks: np.ndarray) -> np.ndarray:
    """How many rows of its own run come before each row."""
    rows = np.arange(len(breaks))
    return rows - np.maximum.accumulate(np.where(breaks, rows, 0))


def rows_left(breaks: np.ndarray) -> np.ndarray:
    """How many rows of its own run come after each row."""
    return run_lengths(np.roll(breaks, -1)[::-1])[::-1]
