"""Products of manifolds."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from skmanifold.manifolds.axes import Axis
from skmanifold.manifolds.base import Manifold


class Product(Manifold):
    """Several labels side by side, such as heading with position.

    The decoder scales each factor by its own spread, so their units may differ. The distance is
    the root of the sum of the factors' squared distances, each in its own unit.

    Parameters
    ----------
    factors : list of (Manifold, int)
        Each factor, and how many columns of y it takes, in order.

    Examples
    --------
    >>> from skmanifold.manifolds import Circle, Euclidean, Product
    >>> Product([(Circle(), 1), (Euclidean(), 2)]).dimension(3)
    3
    """

    def __init__(self, factors: Sequence[tuple[Manifold, int]]) -> None:
        self.factors = factors

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return all(factor.smooth for factor, _ in self.factors)

    def _split(self, layout: str, *arrays: np.ndarray) -> Iterator[tuple[Any, ...]]:
        """Each factor with its part of each array: a [p]oint, [t]angent or [e]mbedding."""
        starts = [0] * len(arrays)
        for factor, n_columns in self.factors:
            parts = []
            for i, (kind, array) in enumerate(zip(layout, arrays, strict=True)):
                width = factor.dimension(n_columns) if kind == "t" else n_columns
                if kind == "e":
                    width = len(factor.embed(np.ones(n_columns)))
                parts.append(array[..., starts[i] : starts[i] + width])
                starts[i] += width
            yield factor, *parts

    def _each(self, method: str, layout: str, *arrays: np.ndarray) -> list[Any]:
        return [getattr(factor, method)(*parts) for factor, *parts in self._split(layout, *arrays)]

    def _join(self, method: str, layout: str, *arrays: np.ndarray) -> np.ndarray:
        return np.concatenate(self._each(method, layout, *arrays), axis=-1)

    def dimension(self, n_columns: int) -> int:
        def is_pair(item: Any) -> bool:
            return (
                isinstance(item, Sequence)
                and len(item) == 2
                and isinstance(item[0], Manifold)
                and isinstance(item[1], Integral)
                and int(item[1]) >= 1
            )

        if not isinstance(self.factors, Sequence) or not all(map(is_pair, self.factors)):
            raise ValueError(
                "factors must be a list of (manifold, number of columns), such as "
                f"[(Circle(), 1), (Euclidean(), 2)]; got {self.factors!r}."
            )
        if (total := sum(n for _, n in self.factors)) != n_columns:
            raise ValueError(f"The factors take {total} columns and y has {n_columns}.")
        return sum(factor.dimension(n) for factor, n in self.factors)

    def glitches(self, y: np.ndarray) -> np.ndarray:
        return np.any(self._each("glitches", "p", y), axis=0)

    def outliers(self, y: np.ndarray) -> np.ndarray:
        return np.any(self._each("outliers", "p", y), axis=0)

    def by_column(self, y: np.ndarray) -> Manifold | None:
        found = self._each("by_column", "p", y)
        if all(factor is None for factor in found):
            return None
        return Product([(new or old, n) for new, (old, n) in zip(found, self.factors, strict=True)])

    def check(self, y: np.ndarray) -> None:
        self._each("check", "p", y)

    def normalise(self, y: np.ndarray) -> np.ndarray:
        return self._join("normalise", "p", y)

    def unsnapped(self, y: np.ndarray) -> np.ndarray:
        return self._join("unsnapped", "p", y)

    def convention(self, y: np.ndarray) -> np.ndarray:
        return self._join("convention", "p", y)

    def express(self, points: np.ndarray, convention: np.ndarray) -> np.ndarray:
        return self._join("express", "pp", points, convention)

    def embed(self, points: np.ndarray) -> np.ndarray:
        return self._join("embed", "p", points)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return self._join("project", "e", vectors)

    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        return self._join("exp", "pt", base, tangent)

    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self._join("log", "pp", base, points)

    def transport(self, start: np.ndarray, end: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        shape = np.broadcast_shapes(start.shape[:-1], end.shape[:-1], tangent.shape[:-1])
        tangent = np.broadcast_to(tangent, (*shape, tangent.shape[-1]))
        return self._join("transport", "ppt", start, end, tangent)

    def log_jacobian(self, tangent: np.ndarray) -> np.ndarray:
        return np.sum(self._each("log_jacobian", "t", tangent), axis=0)

    def size(self, y: np.ndarray) -> np.ndarray:
        return self._join("size", "p", y)

    def pool(self, values: np.ndarray) -> np.ndarray:
        return self._join("pool", "t", values)

    def bounded(self, n_columns: int) -> np.ndarray:
        return np.concatenate([factor.bounded(n) for factor, n in self.factors])

    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        axes, remaining = [], self.dimension(y.shape[1])
        for factor, part in self._split("p", y):
            d = factor.dimension(part.shape[1])
            new = factor.axes(part, max(1, round(n_nodes ** (d / remaining))))
            n_nodes //= int(np.prod([len(axis.nodes) for axis in new]))
            remaining -= d
            axes += new
        return axes

    def uniform(self, n_points: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
        return np.hstack([factor.uniform(n_points, n, rng) for factor, n in self.factors])

    def n_columns(self, dimension: int | None) -> int:
        return sum(n for _, n in self.factors)

    def walk(self, start: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return self._join("walk", "pt", start, moves)

    def aligned(self, points: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self._join("aligned", "pp", points, y)

    def chart(self, points: np.ndarray) -> np.ndarray:
        return self._join("chart", "p", points)

    def unchart(self, coordinates: np.ndarray) -> np.ndarray:
        return self._join("unchart", "t", coordinates)

    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        return [axis for factor, n in self.factors for axis in factor.chart_axes(n)]
