"""Spheres of any dimension."""

import math

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from skmanifold.manifolds.axes import Axis
from skmanifold.manifolds.base import Manifold
from skmanifold.manifolds.glitches import MOST

# How far from one a label's length may be, through rounding or interpolation.
SLACK = 0.2
# The root of x⁴ = x + 4, from Alexa's super-Fibonacci spirals (CVPR 2022).
PSI = 1.533751168755204


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The inner product over the last axis, which is kept."""
    return np.einsum("...i,...i->...", a, b)[..., None]


class Sphere(Manifold):
    """Directions, as unit vectors: d + 1 columns for a sphere of d dimensions.

    Distances are in radians.
    """

    #: The column that tangent frames are built around.
    _pole = -1
    _remedy = "Pass unit vectors: divide each row by its length, or convert angles to vectors."

    def dimension(self, n_columns: int) -> int:
        if n_columns < 2:
            raise ValueError(
                "On a sphere y holds unit vectors of two or more columns; got one column. For an "
                'angle pass manifold="circle".'
            )
        return n_columns - 1

    def _off_unit(self, y: np.ndarray) -> np.ndarray:
        return np.abs(np.linalg.norm(y, axis=1) - 1) > SLACK

    def glitches(self, y: np.ndarray) -> np.ndarray:
        stray = self._off_unit(y)
        return stray & (stray.mean() <= MOST)

    def check(self, y: np.ndarray) -> None:
        if (share := self._off_unit(y).mean()) > 0:
            raise ValueError(f"{share:.0%} of y's rows are far from unit length. {self._remedy}")

    def normalise(self, y: np.ndarray) -> np.ndarray:
        length = np.sqrt(dot(y, y))
        pole = np.eye(y.shape[-1])[self._pole]
        return np.where(length == 0, pole, y / np.where(length == 0, 1, length))

    def embed(self, points: np.ndarray) -> np.ndarray:
        return points

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return self.normalise(vectors)

    def _reflect(self, base: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The mirror that swaps `base` with the pole's axis. Its other columns are the frame."""
        normal = base.copy()
        normal[..., self._pole] += np.copysign(1, base[..., self._pole])
        return vectors - normal * (2 * dot(normal, vectors) / dot(normal, normal))

    @property
    def _across(self) -> slice:
        """The columns other than the pole's, which is the first or the last."""
        return slice(None, -1) if self._pole else slice(1, None)

    def _ambient(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        vectors = np.zeros((*tangent.shape[:-1], base.shape[-1]))
        vectors[..., self._across] = tangent
        return self._reflect(base, vectors)

    def _coordinates(self, base: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return self._reflect(base, vectors)[..., self._across]

    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        angle = np.sqrt(dot(tangent, tangent))
        return np.cos(angle) * base + np.sinc(angle / np.pi) * self._ambient(base, tangent)

    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        across = self._coordinates(base, points)
        across[..., 0] += 1e-100  # at the antipode any direction will do
        sine = np.sqrt(dot(across, across))
        return across * (np.arctan2(sine, dot(base, points)) / sine)

    def transport(self, start: np.ndarray, end: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        vectors = self._ambient(start, tangent)
        turn = dot(end, vectors) / np.maximum(1 + dot(start, end), 1e-12)
        return self._coordinates(end, vectors - turn * (start + end))

    def log_jacobian(self, tangent: np.ndarray) -> np.ndarray:
        shrink = np.sinc(np.sqrt(dot(tangent, tangent))[..., 0] / np.pi)
        # The floor keeps a density finite at the antipode, where a whole shell of tangents meets.
        return (tangent.shape[-1] - 1) * np.log(np.maximum(shrink, 0.05))

    def squared_distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.arccos(self._cosines(a, b)) ** 2

    def _cosines(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a.astype(np.float32) @ b.astype(np.float32).T).clip(-1, 1)

    def size(self, y: np.ndarray) -> np.ndarray:
        return np.ones(self.embed(y[:1]).shape[1])

    def pool(self, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values.mean(axis=-1, keepdims=True), values.shape)

    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        n = y.shape[1]
        area = 2 * np.pi ** (n / 2) / math.gamma(n / 2)
        return [Axis(self, spiral(n_nodes, n), (area / n_nodes) ** (1 / (n - 1)))]

    def uniform(self, n_points: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
        return self.normalise(rng.standard_normal((n_points, n_columns)))

    def n_columns(self, dimension: int | None) -> int:
        return (dimension or 2) + 1

    def chart(self, points: np.ndarray) -> np.ndarray:
        """The longitude, then the latitude along each further column."""
        radii = np.sqrt(np.cumsum(points**2, axis=-1))[..., :-1]
        radii[..., 0] = points[..., 0]
        return np.arctan2(points[..., 1:], radii)

    def unchart(self, coordinates: np.ndarray) -> np.ndarray:
        points = np.ones_like(coordinates[..., :1])
        for angle in np.split(coordinates, coordinates.shape[-1], axis=-1):
            points = np.concatenate([points * np.cos(angle), np.sin(angle)], axis=-1)
        return points

    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        latitudes = (
            ["latitude"] if n_columns == 3 else [f"latitude {i}" for i in range(1, n_columns - 1)]
        )
        return [("longitude (rad)", 2 * np.pi), *((f"{name} (rad)", None) for name in latitudes)]


def spiral(n_points: int, n_columns: int) -> np.ndarray:
    """Unit vectors that each have an equal share of the sphere around them."""
    index = np.arange(n_points) + 0.5
    share = index / n_points

    def ring(radius: np.ndarray | float, turns: np.ndarray) -> list[np.ndarray]:
        return [radius * np.sin(2 * np.pi * turns), radius * np.cos(2 * np.pi * turns)]

    if n_columns == 2:
        return np.column_stack(ring(1, share))
    if n_columns == 3:
        height = 1 - 2 * share
        return np.column_stack([*ring(np.sqrt(1 - height**2), index * (1 + 5**0.5) / 2), height])
    if n_columns == 4:
        return np.column_stack(
            ring(np.sqrt(share), index / 2**0.5) + ring(np.sqrt(1 - share), index / PSI)
        )
    vectors = ndtri(qmc.Halton(n_columns, seed=0).random(n_points))
    return vectors / np.sqrt(dot(vectors, vectors))
