"""A simulated population, and a real recording."""

from skmanifold.datasets.head_direction import fetch_head_direction
from skmanifold.datasets.population import make_population
from skmanifold.datasets.stand_in import head_direction_or_simulation

__all__ = ["fetch_head_direction", "head_direction_or_simulation", "make_population"]
