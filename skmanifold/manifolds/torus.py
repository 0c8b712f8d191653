"""Products of circles."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.manifolds.axes import Axis, Ticks, share_nodes
from skmanifold.manifolds.base import Manifold
from skmanifold.manifolds.glitches import isolated

# Radians that were wrapped, in any convention, span fewer turns and stay nearer to zero than this.
MOST_TURNS = 3
FARTHEST_TURN = 10
# Noise that was added after wrapping takes less than this share of them outside one turn.
MOST_STRAYS = 0.15


def _wrapped(turns: np.ndarray) -> bool:
    span = np.ptp(turns)
    if span > MOST_TURNS or np.abs(turns).max() > FARTHEST_TURN:
        return False
    if span <= 1.01:
        return True
    turns = np.sort(turns)
    within = np.searchsorted(turns, turns + 1.01) - np.arange(len(turns))
    return within.max() >= (1 - MOST_STRAYS) * len(turns)


class Torus(Manifold):
    """One angle in each column.

    Parameters
    ----------
    period : float or array-like, optional
        One turn, for all columns or for each. The default means radians, and refuses labels that
        look like degrees.
    """

    def __init__(self, period: ArrayLike | None = None) -> None:
        self.period = period

    @property
    def _turn(self) -> np.ndarray:
        return np.asarray(2 * np.pi if self.period is None else self.period, dtype=float)

    def dimension(self, n_columns: int) -> int:
        numeric = self.period is None or np.asarray(self.period).dtype.kind in "iuf"
        turn = self._turn if numeric else np.array(np.nan)
        if turn.shape not in ((), (n_columns,)) or not (np.isfinite(turn) & (turn > 0)).all():
            raise ValueError(
                f"period must be a positive number, or one for each of y's {n_columns} column(s); "
                f"got {self.period!r}."
            )
        return n_columns

    def glitches(self, y: np.ndarray) -> np.ndarray:
        return isolated(y) & (np.abs(y) > self._turn).any(axis=1)

    def check(self, y: np.ndarray) -> None:
        if self.period is None and not all(map(_wrapped, y.T / (2 * np.pi))):
            name = type(self).__name__
            raise ValueError(
                f"y runs from {y.min():.4g} to {y.max():.4g}, more than a turn of period 2π. "
                f"For degrees, pass manifold={name}(period=360); for unwrapped radians, pass "
                f"manifold={name}(period=2 * np.pi)."
            )

    def convention(self, y: np.ndarray) -> np.ndarray:
        half = self._turn / 2
        return np.where((y < 0).sum(axis=0) > (y > half).sum(axis=0), -half, 0.0)

    def express(self, points: np.ndarray, convention: np.ndarray) -> np.ndarray:
        # Twice, since a tiny negative number rounds up to a whole turn the first time.
        return (points - convention) % self._turn % self._turn + convention

    def embed(self, points: np.ndarray) -> np.ndarray:
        radius = self._turn / (2 * np.pi)
        phase = points / radius
        return np.concatenate([radius * np.cos(phase), radius * np.sin(phase)], axis=-1)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        d = vectors.shape[-1] // 2
        return np.arctan2(vectors[..., d:], vectors[..., :d]) * (self._turn / (2 * np.pi))

    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        return base + tangent

    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        difference = points - base
        return difference - self._turn * np.rint(difference / self._turn)

    def size(self, y: np.ndarray) -> np.ndarray:
        return np.tile(np.broadcast_to(self._turn / (2 * np.pi), y.shape[1]), 2)

    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        turns = np.broadcast_to(self._turn, y.shape[1])
        counts = share_nodes(np.ones(len(turns)), n_nodes)
        return [
            Ticks(Torus(turn), start + np.arange(k)[:, None] * turn / k, turn / k)
            for turn, start, k in zip(turns.tolist(), self.convention(y), counts, strict=True)
        ]

    def uniform(self, n_points: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
        return rng.random((n_points, n_columns)) * self._turn

    def n_columns(self, dimension: int | None) -> int:
        return dimension or (len(self._turn) if self._turn.ndim else 2)

    def walk(self, start: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return (start + moves.cumsum(axis=0)) % self._turn

    def aligned(self, points: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each angle is a constant, plus or minus any of the points' angles."""
        known, radius = ~np.isnan(y[:, 0]), self._turn / (2 * np.pi)
        sums = np.array([row for row in product((0, 1, -1), repeat=y.shape[1]) if any(row)])
        phases = (points / radius) @ sums.T
        overlap = np.exp(-1j * phases[known]).T @ np.exp(1j * y[known] / radius)
        best = np.abs(overlap).argmax(axis=0)
        return (
            (phases[:, best] + np.angle(overlap[best, np.arange(len(best))])) * radius % self._turn
        )

    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        axes: list[tuple[str, float | None]] = []
        for i, turn in enumerate(np.broadcast_to(self._turn, n_columns).tolist(), 1):
            unit = " (rad)" if np.isclose(turn, 2 * np.pi) else " (°)" if turn in (180, 360) else ""
            axes.append((f"angle {i}{unit}" if n_columns > 1 else f"angle{unit}", turn))
        return axes
