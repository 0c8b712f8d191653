import pickle

import numpy as np
import pytest
import torch

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import geodesic_distances
from skmanifold.priors import Empirical

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
CHAIN = {
    "prior": Empirical(0.3, 0),
    "correlated_noise": 0.7,
    "conditional_steps": 3,
    "tempering": 1,
}


@pytest.mark.parametrize(
    ("manifold", "parameters"),
    [
        ("circle", {}),
        ("circle", {"prior": "brownian", "likelihood": "negative_binomial"}),
        ("circle", CHAIN),
        ("euclidean", {"prior": "brownian", "likelihood": "gaussian"}),
        ("so3", {"prior": "autoregressive"}),
    ],
)
def test_a_gpu_gives_the_cpu_answer_and_a_model_without_tensors(manifold, parameters):
    X, y = make_population(manifold, 4000, random_state=0)
    X = np.where(np.arange(4000)[:, None] % 100 + np.arange(X.shape[1]) == 0, np.nan, X)
    cpu, gpu = (
        ManifoldGPDecoder(manifold, device=device, **parameters).fit(X[:2500], y[:2500])
        for device in ("cpu", "cuda")
    )
    expected, found = cpu.predict_posterior(X[2500:]), gpu.predict_posterior(X[2500:])
    assert geodesic_distances(expected.mean, found.mean, manifold).mean() < 2e-3
    assert found.std == pytest.approx(expected.std, rel=0.05)
    assert found.elbo == pytest.approx(expected.elbo, rel=1e-3)
    assert np.abs(found.credible_level(y[2500:]) - expected.credible_level(y[2500:])).mean() < 0.01
    assert np.abs(found.proba() - expected.proba()).sum(axis=1).mean() < 0.02
    assert gpu.predict_posterior(X[:50]).sample(3).shape == (3, *y[:50].shape)
    assert (
        geodesic_distances(gpu.stream().step(X[1]).mean, cpu.stream().step(X[1]).mean, manifold)
        < 0.01
    )
    saved = pickle.dumps(gpu)
    assert b"torch" not in saved
    moved = pickle.loads(saved).set_params(device="cpu").predict(X[2500:])
    assert geodesic_distances(moved, found.mean, manifold).max() < 1e-3
