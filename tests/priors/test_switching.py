import numpy as np
import pytest
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import fetch_head_direction, make_population
from skmanifold.manifolds import Track

LOOP = Track([[0, 0], [2, 0], [2, 2], [0, 2], [3, 3]], [[0, 1], [1, 2], [2, 3], [3, 0], [2, 4]])


@pytest.mark.parametrize("manifold", ["circle", "torus", "sphere", "euclidean", LOOP])
def test_each_regime_is_named(manifold):
    X, y = make_population(manifold, 2000, 60, step=0.2, peaks=(5, 9), random_state=0)
    decoder = ManifoldGPDecoder(manifold, prior="switching").fit(X[:1900], y[:1900])
    rng = np.random.default_rng(0)
    resting = rng.poisson(decoder.tuning_curves(y[[5] * 100]))
    rows = np.vstack([X[1900:], resting, rng.permutation(X)[:100]])
    regimes = decoder.predict_posterior(rows).regimes
    assert_allclose(regimes.sum(axis=1), 1, rtol=1e-4)
    assert (np.diag(regimes.reshape(3, 100, 3).mean(axis=1)) > 0.75).all()


def test_a_stream_has_the_causal_regimes(ring):
    X, y, new, _ = ring
    decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X, y)
    rows, stream = new[np.r_[:20, 20:1000:50]], decoder.stream(prior="switching")
    causal = decoder.predict_posterior(rows, prior="switching", causal=True)
    assert_allclose([stream.step(x).regimes[0] for x in rows], causal.regimes, atol=1e-3)
    assert causal.regimes[10:20, 2].mean() < 0.5 < causal.regimes[25:, 2].mean()
    with pytest.raises(AttributeError, match="switching"):
        _ = decoder.predict_posterior(rows).regimes


def test_real_head_direction_is_fragmented_only_when_shuffled(data_file):
    data = fetch_head_direction(data_file("dataHD.mat").parent)
    decoder = ManifoldGPDecoder("circle", prior="switching").fit(data.X[:17000], data.y[:17000])
    ordered, shuffled = (
        decoder.predict_posterior(rows).regimes[:, 2].mean()
        for rows in (data.X[17000:], np.random.default_rng(0).permutation(data.X[17000:]))
    )
    assert ordered < 0.05
    assert shuffled > 0.95
