"""Save one small estimator of each kind in today's format, with its input and its answers.

Run this once for each new format version. The folders of earlier versions never change.
"""

import pickle
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

from skmanifold import ManifoldGPDecoder, NEFEncoder, NEFRegressor, NeuronCountEstimator
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle, Euclidean, Product
from skmanifold.persistence import FORMAT_VERSION
from skmanifold.preprocessing import LagFeatures
from skmanifold.priors import Empirical

SMALL = {"n_nodes": 60, "n_inducing": 16}
CHAIN = {"prior": Empirical(n_states=30), "correlated_noise": 0.5, "conditional_steps": 2}
BOTH = Product([(Circle(), 1), (Euclidean(), 1)])
ESTIMATORS = {
    "decoder": (
        ManifoldGPDecoder("circle", likelihood="negative_binomial", prior="brownian", **SMALL),
        "circle",
    ),
    "decoder_chain": (ManifoldGPDecoder("circle", **CHAIN, **SMALL), "circle"),
    "decoder_product": (ManifoldGPDecoder(BOTH, likelihood="zero_inflated_poisson", **SMALL), BOTH),
    "decoder_rotations": (
        ManifoldGPDecoder("so3", likelihood="gaussian", prior="autoregressive", **SMALL),
        "so3",
    ),
    "encoder": (NEFEncoder(20, random_state=0), "circle"),
    "regressor": (NEFRegressor(20, random_state=0), "circle"),
    "count": (NeuronCountEstimator(5.0, random_state=0), "circle"),
    "target_regressor": (ManifoldTargetRegressor(Ridge(), "circle"), "circle"),
    "lags": (LagFeatures(), "circle"),
}

if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir()
    for name, (estimator, manifold) in ESTIMATORS.items():
        X, y = make_population(manifold, 310, 6, step=0.4, peaks=(5, 9), random_state=0)
        estimator.fit(X[:300], y[:300])
        answers = getattr(estimator, "predict", None) or estimator.transform
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator, protocol=4))
        np.savez(folder / f"{name}.npz", X=X[300:], expected=answers(X[300:]))
