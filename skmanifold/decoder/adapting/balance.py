"""Sharing newer rows out among the places more as training's rows were.

Curves that have drifted give some places' rows to a neighbour. Refitted to that, they learn to do
so for good. A small handicap for the places that got too many tips those rows back, and leaves
alone the rows that plainly belong there.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from torch import Tensor

from skmanifold.emissions.base import Bins, Places, Term, Weights
from skmanifold.emissions.emission import Emission
from skmanifold.neighbours import farthest_points

# Visits are compared in this many regions, as wide as this share of training's spread.
REGIONS, WIDTH = 40, 0.5
# A bin's log-likelihood moves by this share of the log of the visits' ratio, and by this at most.
STRENGTH, MOST = 0.25, 0.1


@dataclass(frozen=True)
class Handicap(Term):
    """A constant for each state."""

    constants: np.ndarray

    def features(self, bins: Bins, like: Tensor) -> list[Tensor]:
        return []

    def weights(self, states: Places) -> Weights:
        return Weights([], states.points.new_tensor(self.constants[states.rows]))


def balanced(
    emission: Emission, labels: np.ndarray, trained: np.ndarray, decoded: np.ndarray
) -> Emission:
    """Given each state's embedded label, and its share of training's rows and of the newer ones."""
    centres = labels[farthest_points(labels, REGIONS)[0]]
    spread = (trained @ (labels - trained @ labels) ** 2).sum() + 1e-300
    regions = softmax(-cdist(labels, centres, "sqeuclidean") / (WIDTH**2 * spread), axis=1)
    ratios = np.log((trained @ regions + 1e-4) / (decoded @ regions + 1e-4))
    handicap = Handicap(regions @ np.clip(STRENGTH * ratios, -MOST, MOST))
    return replace(emission, terms=(handicap, *emission.terms))
