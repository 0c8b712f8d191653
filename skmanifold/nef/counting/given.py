"""A user's own tuning curves, in the place of nengo's neurons."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import check_array

from skmanifold.rows import check_length


@dataclass(frozen=True)
class GivenCurves:
    """The `columns` of a matrix that has a row for each of the `points`."""

    points: KDTree
    matrix: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, activities: Any, points: np.ndarray | None = None) -> GivenCurves:
        """Without `points`, the rows are evenly spaced from -1 to 1."""
        matrix = check_array(activities, dtype=float, ensure_min_samples=2, input_name="activities")
        points = np.linspace(-1, 1, len(matrix))[:, None] if points is None else points
        check_length("activities", len(matrix), len(points))
        return cls(KDTree(points), matrix, np.arange(matrix.shape[1]))

    def draw(
        self, n_neurons: int, dimension: int, rng: np.random.RandomState, n_populations: int = 1
    ) -> GivenCurves:
        """Populations one after another, none of which has a neuron twice."""
        if n_neurons > len(self.columns):
            raise ValueError(
                f"activities has {len(self.columns)} columns, one for each neuron, and n_neurons "
                f"asks for {n_neurons}."
            )
        drawn = [rng.permutation(self.columns)[:n_neurons] for _ in range(n_populations)]
        return replace(self, columns=np.concatenate(drawn))

    def __getitem__(self, neurons: slice) -> GivenCurves:
        return replace(self, columns=self.columns[neurons])

    def rates(self, x: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        return self.matrix[np.ix_(self.points.query(x)[1], self.columns)].astype(dtype)
