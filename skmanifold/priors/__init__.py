"""What is believed of the labels before any activity is seen."""

from __future__ import annotations

from skmanifold.priors.autoregressive import Autoregressive
from skmanifold.priors.base import LabelPrior, Prior
from skmanifold.priors.brownian import Brownian
from skmanifold.priors.empirical import Empirical
from skmanifold.priors.occupancy import Occupancy
from skmanifold.priors.uniform import Uniform

__all__ = ["Autoregressive", "Brownian", "Empirical", "LabelPrior", "Occupancy", "Prior", "Uniform"]

PRIORS: dict[str, type[Prior]] = {
    "uniform": Uniform,
    "occupancy": Occupancy,
    "brownian": Brownian,
    "autoregressive": Autoregressive,
    "empirical": Empirical,
}
