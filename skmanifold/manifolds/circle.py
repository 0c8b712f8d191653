"""The circle."""

from skmanifold.manifolds.torus import Torus


class Circle(Torus):
    """One angle, such as head direction or the orientation of a grating.

    Parameters
    ----------
    period : float, optional
        One turn: 360 for degrees, 180 for orientations in degrees. The default means radians, and
        refuses labels that look like degrees.
    """

    def dimension(self, n_columns: int) -> int:
        if n_columns != 1:
            raise ValueError(
                f"On a circle y is one angle for each row; got {n_columns} columns. For several "
                'angles pass manifold="torus", and for unit vectors manifold="sphere".'
            )
        return super().dimension(n_columns)

    def n_columns(self, dimension: int | None) -> int:
        return dimension or 1
