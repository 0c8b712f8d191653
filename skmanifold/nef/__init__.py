"""The Neural Engineering Framework as estimators, and the analyses behind a neuron count.

nengo is imported only when one of these is used.
"""

from skmanifold.nef.analysis import (
    error_curve,
    legendre_error_table,
    legendre_likeness,
    mean_squared_decoders,
    population_basis,
    singular_value_growth,
)
from skmanifold.nef.count import NeuronCountEstimator
from skmanifold.nef.encoder import NEFEncoder
from skmanifold.nef.law import Law, fit_law
from skmanifold.nef.network import size_network
from skmanifold.nef.regressor import NEFRegressor

__all__ = [
    "Law",
    "NEFEncoder",
    "NEFRegressor",
    "NeuronCountEstimator",
    "error_curve",
    "fit_law",
    "legendre_error_table",
    "legendre_likeness",
    "mean_squared_decoders",
    "population_basis",
    "singular_value_growth",
    "size_network",
]
