"""Rotations in three dimensions."""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

from skmanifold.manifolds.axes import Axis
from skmanifold.manifolds.sphere import Sphere, dot, spiral
from skmanifold.options import check_flag
from skmanifold.rows import spread

# qqᵀ is symmetric, so its upper triangle holds it. The weights make small distances radians.
ROW, COLUMN = np.triu_indices(4)
WEIGHT = np.where(ROW == COLUMN, 2**0.5, 2.0)


class SO3(Sphere):
    """Rotations, as unit quaternions of either sign, or as scipy's ``Rotation``.

    The distance is the angle of the rotation from one to the other, in radians. This is the
    three-sphere with q and -q made one point, and every distance doubled.

    Parameters
    ----------
    scalar_first : bool, default=False
        Whether the columns are w, x, y, z. The default is x, y, z, w, as in scipy.
    """

    _remedy = (
        "Pass unit quaternions. Convert Euler angles with "
        "scipy.spatial.transform.Rotation.from_euler(...).as_quat()."
    )

    def __init__(self, scalar_first: bool = False) -> None:
        self.scalar_first = scalar_first

    @property
    def _pole(self) -> int:  # type: ignore[override]
        return 0 if self.scalar_first else -1

    def as_array(self, y: Any) -> np.ndarray:
        if isinstance(y, list | tuple) and y and isinstance(y[0], Rotation):
            y = Rotation.concatenate(y)
        if isinstance(y, Rotation):
            return np.roll(y.as_quat().reshape(-1, 4), int(self.scalar_first), axis=1)
        return super().as_array(y)

    def dimension(self, n_columns: int) -> int:
        check_flag("scalar_first", self.scalar_first)
        if n_columns != 4:
            raise ValueError(f"On SO(3) y has 4 columns; got {n_columns}. {self._remedy}")
        return 3

    def normalise(self, y: np.ndarray) -> np.ndarray:
        return super().normalise(y) * np.copysign(1, y[..., self._pole, None])

    def express(self, points: np.ndarray, convention: np.ndarray) -> np.ndarray:
        return self.normalise(points)

    def embed(self, points: np.ndarray) -> np.ndarray:
        return points[..., ROW] * points[..., COLUMN] * WEIGHT

    def project(self, vectors: np.ndarray) -> np.ndarray:
        outer = np.zeros((*vectors.shape[:-1], 4, 4))
        outer[..., ROW, COLUMN] = vectors / WEIGHT
        return self.normalise(np.linalg.eigh(outer, UPLO="U")[1][..., -1])

    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        return super().exp(base, tangent / 2)

    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        return 2 * super().log(base, points * np.copysign(1, dot(base, points)))

    def transport(self, start: np.ndarray, end: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        sign = np.copysign(1, dot(start, end))
        return sign * super().transport(start, sign * end, tangent)

    def log_jacobian(self, tangent: np.ndarray) -> np.ndarray:
        return super().log_jacobian(tangent / 2)

    def squared_distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return 4 * np.arccos(np.abs(self._cosines(a, b))) ** 2

    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        nodes = np.roll(spiral(n_nodes, 4), int(self.scalar_first), axis=1)
        return [Axis(self, self.normalise(nodes), (8 * np.pi**2 / n_nodes) ** (1 / 3))]

    def n_columns(self, dimension: int | None) -> int:
        return (dimension or 3) + 1

    def aligned(self, points: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Under a rotation before, one after, and perhaps the inverse: a turn of quaternions."""
        known = ~np.isnan(y[:, 0])
        own, truth, turns = points[known], y[known], []
        for anchor in spread(len(own), 8):  # signs are first matched by way of one row
            signs = (own @ own[anchor]) * (truth @ truth[anchor])
            for _ in range(5):
                turn = orthogonal_procrustes(own * signs[:, None], truth)[0]
                signs = dot(own @ turn, truth)[:, 0]
            turns.append(((signs**2).sum(), turn))
        return self.normalise(points @ max(turns, key=lambda each: each[0])[1])

    def chart(self, points: np.ndarray) -> np.ndarray:
        """The rotation vector."""
        return self.log(np.eye(4)[self._pole], points)

    def unchart(self, coordinates: np.ndarray) -> np.ndarray:
        return self.exp(np.eye(4)[self._pole], coordinates)

    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        # The vector changes sign at half a turn, so a coordinate can jump by anything up to 2π.
        return [(f"rotation about {name} (rad)", np.pi) for name in "xyz"]
