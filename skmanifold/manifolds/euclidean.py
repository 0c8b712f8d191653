"""Flat space."""

import numpy as np

from skmanifold.manifolds.axes import Axis, Ticks, share_nodes
from skmanifold.manifolds.base import Manifold
from skmanifold.manifolds.glitches import isolated
from skmanifold.manifolds.product import Product

# New labels stray a little past the training range, as a share of that range on each side.
MARGIN = 0.04
# Simulated labels stay in [-BOX, BOX].
BOX = 2.0
# Columns whose spreads differ by less than this are taken to be in one unit.
ALIKE = 3.0
# Past these the squares of the labels' spread leave float64.
SMALLEST, LARGEST = 1e-100, 1e100


class Euclidean(Manifold):
    """Positions, velocities or any other real columns.

    Where columns differ much in size, the decoder finds from the activity whether they are in one
    unit, as the length and width of a track are, or each in its own.
    """

    def outliers(self, y: np.ndarray) -> np.ndarray:
        return isolated(y)

    def by_column(self, y: np.ndarray) -> Manifold | None:
        spreads = y.std(axis=0)[np.ptp(y, axis=0) > 0]
        if len(spreads) < 2 or spreads.max() < ALIKE * spreads.min():
            return None
        return Product([(self, 1)] * y.shape[1])

    def check(self, y: np.ndarray) -> None:
        for span in np.ptp(y[~isolated(y)] if np.abs(y).max() > LARGEST else y, axis=0):
            if span and not SMALLEST < span < LARGEST:
                raise ValueError(
                    f"A column of y spans {span:.3g}, and the limits are {SMALLEST:g} and "
                    f"{LARGEST:g}. Give the labels in another unit."
                )

    def embed(self, points: np.ndarray) -> np.ndarray:
        return points

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return vectors

    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        return base + tangent

    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        return points - base

    def bounded(self, n_columns: int) -> np.ndarray:
        return np.ones(n_columns, dtype=bool)

    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        low, high = y.min(axis=0), y.max(axis=0)
        extents = (high - low) * (1 + 2 * MARGIN)
        counts = share_nodes(extents, n_nodes)
        extents[extents == 0] = 1e-6 * (extents.max() or 1.0)
        return [
            Ticks(self, centre + extent * ((np.arange(k)[:, None] + 0.5) / k - 0.5), extent / k)
            for centre, extent, k in zip((low + high) / 2, extents, counts, strict=True)
        ]

    def uniform(self, n_points: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-BOX, BOX, (n_points, n_columns))

    def walk(self, start: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return np.abs((start + moves.cumsum(axis=0) - BOX) % (4 * BOX) - 2 * BOX) - BOX

    def aligned(self, points: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Under any affine map, as a latent has no unit."""
        known = ~np.isnan(y[:, 0])
        offsets, centre = points - points[known].mean(axis=0), y[known].mean(axis=0)
        return centre + offsets @ np.linalg.lstsq(offsets[known], y[known] - centre)[0]

    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        names = "xyz"[:n_columns] if n_columns <= 3 else [f"column {i}" for i in range(n_columns)]
        return [(name, None) for name in names]
