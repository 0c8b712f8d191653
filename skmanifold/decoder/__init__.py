"""The decoder: its estimator, its posterior and its stream."""

from skmanifold.decoder.estimator import ManifoldGPDecoder
from skmanifold.decoder.stream import Stream
from skmanifold.posteriors.posterior import Posterior

__all__ = ["ManifoldGPDecoder", "Posterior", "Stream"]
