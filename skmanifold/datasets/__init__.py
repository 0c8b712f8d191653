"""A simulated population, and a real recording."""

from skmanifold.datasets.head_direction import fetch_head_direction
from skmanifold.datasets.population import make_population

__all__ = ["fetch_head_direction", "make_population"]
