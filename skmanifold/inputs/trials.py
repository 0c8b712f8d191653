"""Trials: joined end to end on the way in, and parted again on the way out."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skmanifold.persistence.plain import saved_as
from skmanifold.rows import check_length, count_rows, unmasked


@saved_as("trials")
class Trials(NamedTuple):
    """How rows were given: as one recording if `lengths` is None, else as a list or one array."""

    lengths: np.ndarray | None = None
    stacked: bool = False

    @classmethod
    def of(cls, X: Any, ndim: int = 2) -> Trials:
        """Those of X, each trial of which has at least `ndim` axes."""
        listed = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.dtype == object)
        if isinstance(X, np.ndarray) and X.ndim > ndim:
            lengths, listed = np.full(len(X), X.shape[1]), False
        elif listed and len(X) and np.ndim(X[0]) >= ndim:
            lengths = np.array([count_rows(trial) for trial in X])
        else:
            return cls()
        if not len(lengths) or not lengths.all():
            raise ValueError("Give at least one trial, and at least one bin in every trial.")
        return cls(lengths, not listed)

    @property
    def starts(self) -> np.ndarray:
        """The first row of each."""
        return (
            np.zeros(1, dtype=int) if self.lengths is None else self.lengths.cumsum() - self.lengths
        )

    def take(self, trials: np.ndarray) -> Trials:
        """Only these."""
        return self if self.lengths is None else self._replace(lengths=self.lengths[trials])

    def rows(self, trials: np.ndarray) -> np.ndarray:
        """The rows of these trials. In one recording, each row counts as a trial."""
        if self.lengths is None:
            return trials
        lengths = self.lengths[trials]
        return np.arange(lengths.sum()) + np.repeat(
            self.starts[trials] - lengths.cumsum() + lengths, lengths
        )

    def join(self, values: Any, name: str) -> Any:
        """One row for each bin, from one entry for each trial."""
        if self.lengths is None or values is None:
            return values
        check_length(name, count_rows(values), len(self.lengths), unit="trials")
        if (
            isinstance(values, np.ndarray)
            and values.ndim > 1
            and (self.lengths == values.shape[1]).all()
        ):
            return values.reshape(-1, *values.shape[2:])
        parts = [part if sparse.issparse(part) else np.asarray(unmasked(part)) for part in values]
        for i, (part, length) in enumerate(zip(parts, self.lengths, strict=True)):
            if part.shape != (length, *parts[0].shape[1:]):
                raise ValueError(
                    f"Trial {i} has {length} bins, and {name} has shape {part.shape} there. Give "
                    f"{name} one row for each bin, and the same columns in every trial."
                )
        return sparse.vstack(parts) if sparse.issparse(parts[0]) else np.concatenate(parts)

    def join_shared(self, values: Any, name: str) -> Any:
        """As `join`, where one row of values may also serve all trials alike, as a clock does."""
        if self.lengths is not None and np.ndim(next(iter(values))) == 0:
            values = [values] * len(self.lengths)
        return self.join(values, name)

    def join_weights(self, weights: Any) -> Any:
        """As `join`, where a trial may also have one weight for all its bins."""
        if self.lengths is None or not hasattr(weights, "__len__"):
            return weights
        if np.ndim(next(iter(weights))) == 0:
            check_length("sample_weight", len(weights), len(self.lengths), unit="trials")
            return np.repeat(weights, self.lengths)
        return self.join(weights, "sample_weight")

    def part(self, values: np.ndarray, axis: int = 0) -> Any:
        """The inverse of `join`, for rows along this axis."""
        if self.lengths is None:
            return values
        if not self.stacked:
            return np.split(values, self.starts[1:], axis=axis)
        return values.reshape(
            *values.shape[:axis], len(self.lengths), -1, *values.shape[axis + 1 :]
        )
