"""The decoder: its estimator, its posterior and its stream."""

from skmanifold.decoder.adapting.diagnosis import Diagnosis
from skmanifold.decoder.estimator import ManifoldGPDecoder
from skmanifold.decoder.stream import Stream
from skmanifold.posteriors.posterior import Posterior

__all__ = ["Diagnosis", "ManifoldGPDecoder", "Posterior", "Stream"]
