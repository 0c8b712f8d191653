"""Finding the latent from activity alone."""

from skmanifold.latent.estimator import ManifoldGPLVM

__all__ = ["ManifoldGPLVM"]
