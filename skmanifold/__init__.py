"""scikit-learn estimators for reading signals out of neural populations."""

from skmanifold.decoder import ManifoldGPDecoder

__all__ = ["ManifoldGPDecoder"]
