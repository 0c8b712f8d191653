"""How activity scatters around its tuning curves."""

from skmanifold.likelihoods.base import Likelihood, Moments, Sample
from skmanifold.likelihoods.gaussian import Gaussian
from skmanifold.likelihoods.negative_binomial import NegativeBinomial
from skmanifold.likelihoods.poisson import Poisson
from skmanifold.likelihoods.zero_inflated_poisson import ZeroInflatedPoisson

__all__ = ["LIKELIHOODS", "Likelihood", "Moments", "Sample"]

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "zero_inflated_poisson": ZeroInflatedPoisson,
    "gaussian": Gaussian,
}
