"""What is believed of the labels before any activity is seen."""

from skmanifold.priors.autoregressive import Autoregressive
from skmanifold.priors.base import LabelPrior, Prior
from skmanifold.priors.brownian import Brownian
from skmanifold.priors.dynamics import Dynamics, Markov, Walk
from skmanifold.priors.empirical import Empirical
from skmanifold.priors.occupancy import Occupancy
from skmanifold.priors.switching import Switching
from skmanifold.priors.trajectory import Trajectory
from skmanifold.priors.uniform import Uniform

__all__ = [
    "Autoregressive",
    "Brownian",
    "Dynamics",
    "Empirical",
    "LabelPrior",
    "Markov",
    "Occupancy",
    "Prior",
    "Switching",
    "Trajectory",
    "Uniform",
    "Walk",
]

PRIORS: dict[str, type[Prior]] = {
    "uniform": Uniform,
    "occupancy": Occupancy,
    "brownian": Brownian,
    "autoregressive": Autoregressive,
    "empirical": Empirical,
    "switching": Switching,
}
