"""Working through the rows of a recording: their weights, blocks of them, and a spread sample."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

#: How activity is validated where it may be sparse or have missing values.
INCOMPLETE: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan"}
GOLDEN = (5**0.5 - 1) / 2


def check_length(name: str, length: int, n_rows: int, other: str = "X") -> None:
    """Refuse an argument that does not have one entry for each row."""
    if length != n_rows:
        raise ValueError(
            f"{name} has {length} rows and {other} has {n_rows}: inconsistent numbers of samples. "
            "Give them the same length, one row for each bin."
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


def dense(X: Any) -> np.ndarray:
    """Rows of a sparse or dense matrix, as an array."""
    return X.toarray() if sparse.issparse(X) else X
