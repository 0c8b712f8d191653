"""Several chains make one posterior, which is the mean of theirs."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skmanifold import ManifoldGPDecoder
from skmanifold.decoder import decoding
from skmanifold.inference.grid import smoother
from skmanifold.posteriors.average import Averaged
from skmanifold.priors import Empirical


@pytest.fixture(scope="module")
def decoder(ring):
    return ManifoldGPDecoder("circle", prior="empirical", calibrate=False).fit(*ring[:2])


def alone(decoder):
    """A decoder for each of its chains."""
    fitted = decoder._fitted
    for model in (fitted.model, *fitted.companions):
        single = decoder._copy()
        single._fitted = replace(fitted, model=model, companions=())
        yield single


@pytest.mark.parametrize("cells", [smoother.SEGMENT_CELLS["cpu"], 90_000])
def test_it_is_the_mean_of_the_chains_wherever_they_are_cut(decoder, ring, monkeypatch, cells):
    X, times = ring[2], np.arange(1000)
    each = [single.predict_posterior(X, times) for single in alone(decoder)]
    expected = np.mean([posterior.proba() for posterior in each], axis=0)
    assert len(each) == 4
    assert np.abs(expected - each[0].proba()).max() > 0.02
    monkeypatch.setitem(smoother.SEGMENT_CELLS, "cpu", cells)
    posterior = decoder.predict_posterior(X, times)
    assert_allclose(posterior.proba(), expected, atol=1e-4)
    assert posterior.elbo == pytest.approx(np.mean([one.elbo for one in each]), rel=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(posterior)).proba(), expected, atol=1e-4)


def test_paths_come_from_every_chain(decoder, ring):
    X = ring[2][:20]
    means = np.array([np.exp(1j * single.predict(X)) for single in alone(decoder)])
    drawn = np.exp(1j * decoder.predict_posterior(X).sample(20_000, random_state=0)).mean(axis=0)
    mixed, first = (np.abs(np.angle(drawn / m)).mean() for m in (means.mean(axis=0), means[0]))
    assert mixed < first / 3


def test_a_closed_loop_and_a_given_chain_have_no_companions(decoder, ring):
    for settings in ({"prior": "empirical", "lag": 0}, {"prior": Empirical(n_states=50)}):
        other = ManifoldGPDecoder("circle", **settings).fit(ring[0][:300], ring[1][:300])
        assert not other._fitted.companions
    both = (each.predict_posterior(ring[2], causal=True) for each in (decoder, *alone(decoder)))
    assert_array_equal(next(both).mean, next(both).mean)


@pytest.mark.parametrize(("kept", "once"), [(decoding.KEPT, True), (1000, False)])
def test_a_posterior_smooths_once_if_its_weights_fit(decoder, ring, monkeypatch, kept, once):
    runs, run = [], Averaged.run
    monkeypatch.setattr(Averaged, "run", lambda self: runs.append(1) or run(self))
    monkeypatch.setattr(decoding, "KEPT", kept)
    posterior = decoder.predict_posterior(ring[2])
    assert posterior.mean.shape == posterior.std.shape == posterior.covers(ring[3]).shape
    assert (len(runs) == 1) == once
