"""A summary of where the training labels went, from which any label prior can be made."""

from dataclasses import dataclass, replace

import numpy as np

from skmanifold.manifolds.grid import Grid
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import run_lengths, spread

# Alternate blocks of this many check each other's occupancy.
OCCUPANCY_BLOCKS = 10
# A step longer than this many times the root-mean-square step is a jump, not motion.
JUMP_LENGTH = 8.0
# Steps are summarised from at most this many rows.
MOST_ROWS = 50_000


def count_visits(grid: Grid, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of rows in each cell, (2, nodes), from alternate blocks of rows."""
    n_nodes, half = len(grid.nodes), np.arange(len(labels)) * OCCUPANCY_BLOCKS // len(labels) % 2
    return np.bincount(grid.locate(labels) + half * n_nodes, weights, 2 * n_nodes).reshape(2, -1)


@saved_as("motion")
@dataclass(frozen=True)
class Motion:
    """`products[p]` is (dimension, p + 1, p + 1): the mean outer product of a step and the p
    before it, over `n_steps[p]` rows."""

    grid: Grid
    visits: np.ndarray
    products: list[np.ndarray]
    n_steps: list[int]
    #: How much faster than a random walk the labels spread, over the rows that it takes to tell.
    drift: np.ndarray | float = 1.0
    #: The widths that the occupancy may be smoothed by, as shares of the grid's side.
    bandwidths: tuple[float, ...] = (0.0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
    #: The share of the occupancy that is spread evenly, so that no label is ruled out.
    unvisited: float = 0.01
    #: Even a perfectly smooth path keeps this share of its step variance as noise.
    least_noise: float = 1e-6

    @classmethod
    def summarise(
        cls, grid: Grid, labels: np.ndarray, steps: np.ndarray, weights: np.ndarray, n_lags: int
    ) -> Motion:
        """Rows of zero weight are passed over, whatever their labels."""
        manifold = grid.manifold
        # The steps between labelled rows, each in the frame at its end.
        rows = np.flatnonzero(weights)[:MOST_ROWS]
        start, end = labels[rows[:-1]], labels[rows[1:]]
        elapsed = np.add.reduceat(steps[: rows[-1] + 1], rows[:-1] + 1)
        moves = -manifold.log(end, start) / np.sqrt(elapsed)[:, None]
        # A long wait hides how far a bounded label went, so the shortest waits speak for all.
        usable = (elapsed <= max(1, np.quantile(elapsed, 0.25, method="lower"))) & (
            elapsed < np.inf
        )
        for _ in range(2 * usable.any()):
            usable &= (moves**2 <= JUMP_LENGTH**2 * (usable @ moves**2) / usable.sum()).all(axis=1)
        regular = usable & (elapsed == 1)
        depth = np.where(regular, run_lengths(~np.roll(regular, 1)), 0)

        lagged, products, n_steps = [moves], [], []
        for order in range(n_lags + 1):
            if order:
                lagged.append(manifold.transport(start, end, np.roll(lagged[-1], 1, axis=0)))
            chosen = weights[rows[1:]] * (usable & (depth >= order))
            stacked = np.stack([move.T for move in lagged], axis=1)
            product = stacked @ (stacked * chosen).transpose(0, 2, 1) / (chosen.sum() or 1)
            products.append(manifold.pool(product.T).T)
            n_steps.append(int(np.count_nonzero(chosen)))
        return cls(grid, count_visits(grid, labels, weights), products, n_steps)

    def over(self, span: int, labels: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> Motion:
        """With the `drift` over this many rows.

        In very short bins each step repeats the last, so a walk of such steps would lag far behind.
        """
        ends = np.flatnonzero(run_lengths((steps != 1) | (weights == 0)) > span)
        if span == 1 or len(ends) < span:
            return self
        ends, manifold = ends[spread(len(ends), MOST_ROWS)], self.grid.manifold
        moved = manifold.pool((manifold.log(labels[ends], labels[ends - span]) ** 2).mean(axis=0))
        return replace(self, drift=np.maximum(moved / span / self.step_variance, 1))

    @property
    def flat(self) -> np.ndarray:
        """Equal weights on the nodes."""
        return np.full(len(self.grid.nodes), 1 / len(self.grid.nodes))

    @property
    def least_variance(self) -> np.ndarray:
        """Labels that never move get this much, which keeps a path's precision invertible."""
        return (1e-4 * self.grid.spacing) ** 2

    @property
    def step_variance(self) -> np.ndarray:
        """Of one step, along each tangent coordinate. With no step seen, any is possible."""
        if not self.n_steps[0]:
            return self.grid.extent**2
        return np.maximum(self.products[0][:, 0, 0], self.least_variance)
