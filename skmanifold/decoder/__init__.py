"""The decoder: its estimator, its posterior and its stream."""

from skmanifold.decoder.estimator import ManifoldGPDecoder
from skmanifold.decoder.posterior import Posterior
from skmanifold.decoder.stream import Stream

__all__ = ["ManifoldGPDecoder", "Posterior", "Stream"]
