"""The spaces that labels live in."""

from skmanifold.manifolds.base import Manifold
from skmanifold.manifolds.circle import Circle
from skmanifold.manifolds.euclidean import Euclidean
from skmanifold.manifolds.product import Product
from skmanifold.manifolds.so3 import SO3
from skmanifold.manifolds.sphere import Sphere
from skmanifold.manifolds.torus import Torus
from skmanifold.manifolds.track import Track
from skmanifold.options import check_option

__all__ = [
    "SO3",
    "Circle",
    "Euclidean",
    "Manifold",
    "Product",
    "Sphere",
    "Torus",
    "Track",
    "get_manifold",
]

MANIFOLDS: dict[str, type[Manifold]] = {
    "euclidean": Euclidean,
    "circle": Circle,
    "torus": Torus,
    "sphere": Sphere,
    "so3": SO3,
}


def get_manifold(manifold: str | Manifold) -> Manifold:
    """The manifold with this name, or the manifold itself."""
    if isinstance(manifold, Manifold):
        return manifold
    return MANIFOLDS[
        check_option("manifold", manifold, MANIFOLDS, "a skmanifold.manifolds object")
    ]()
