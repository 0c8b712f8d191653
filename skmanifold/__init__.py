"""scikit-learn estimators for reading signals out of neural populations."""

from skmanifold import (
    compose,
    datasets,
    inspection,
    manifolds,
    metrics,
    model_selection,
    nef,
    preprocessing,
    priors,
    replay,
)
from skmanifold.decoder import Diagnosis, ManifoldGPDecoder, Posterior, Stream
from skmanifold.latent import ManifoldGPLVM
from skmanifold.nef import NEFEncoder, NEFRegressor, NeuronCountEstimator
from skmanifold.persistence import format_1 as _format_1

_format_1.answer_for_old_paths()

__all__ = [
    "Diagnosis",
    "ManifoldGPDecoder",
    "ManifoldGPLVM",
    "NEFEncoder",
    "NEFRegressor",
    "NeuronCountEstimator",
    "Posterior",
    "Stream",
    "compose",
    "datasets",
    "inspection",
    "manifolds",
    "metrics",
    "model_selection",
    "nef",
    "preprocessing",
    "priors",
    "replay",
]
