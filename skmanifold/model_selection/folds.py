"""Contiguous folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from skmanifold.options import check_number
from skmanifold.rows import count_rows


class BlockedKFold(BaseCrossValidator):
    """Folds of consecutive rows, with a gap between each test block and the training rows.

    Neighbouring bins are nearly copies of each other, so shuffled folds flatter a decoder.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds. Every row is tested once.
    gap : int, default=0
        How many rows on each side of the test block are left out of training.

    Examples
    --------
    >>> [train.tolist() for train, _ in BlockedKFold(3, gap=1).split(range(6))]
    [[3, 4, 5], [0, 5], [0, 1, 2]]
    """

    def __init__(self, n_splits: int = 5, gap: int = 0) -> None:
        self.n_splits = check_number("n_splits", n_splits, 2, integer=True)
        self.gap = check_number("gap", gap, integer=True)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. The arguments are not used."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The training and test rows of each fold, in order. Only the length of X is used."""
        rows = np.arange(count_rows(X))
        if self.n_splits > len(rows):
            raise ValueError(f"n_splits={self.n_splits} is more than the {len(rows)} rows.")
        for test in np.array_split(rows, self.n_splits):
            train = rows[(rows < test[0] - self.gap) | (rows > test[-1] + self.gap)]
            if not len(train):
                raise ValueError(f"gap={self.gap} leaves none of the {len(rows)} rows to train on.")
            yield train, test
