from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from threadpoolctl import ThreadpoolController

from skmanifold import ManifoldGPDecoder
from skmanifold.posteriors.readout import Readout
from skmanifold.threads import serial_blas

POOLS = ThreadpoolController().select(threading_layer="pthreads")


def counts():
    return {pool["num_threads"] for pool in POOLS.info()}


pytestmark = pytest.mark.skipif(counts() <= {1}, reason="no BLAS here has several threads")


def test_a_call_that_outlasts_an_earlier_one_leaves_no_limit_behind():
    before, entered, leave = counts(), Event(), Event()

    @serial_blas()
    def call():
        entered.set()
        leave.wait()

    with ThreadPoolExecutor() as pool:
        with serial_blas():
            pool.submit(call)
            entered.wait()
            during = counts()
        leave.set()
    assert (during, counts()) == ({1}, before)


def test_the_decoder_lifts_the_limit_even_when_it_fails(ring):
    before, (X, y) = counts(), ring[:2]
    ManifoldGPDecoder("circle").fit(X, y).predict(X)
    with pytest.raises(ValueError, match="same length"):
        ManifoldGPDecoder("circle").fit(X, y[1:])
    assert counts() == before


def test_an_interrupted_posterior_lifts_the_limit(ring, monkeypatch):
    before, during = counts(), []
    posterior = ManifoldGPDecoder("circle").fit(*ring[:2]).predict_posterior(ring[2])

    def interrupt(*_):
        during.append(counts())
        raise KeyboardInterrupt

    monkeypatch.setattr(Readout, "mean", interrupt)
    with pytest.raises(KeyboardInterrupt) as kept:  # as a notebook keeps its last traceback
        posterior.covers(ring[3])
    assert kept.traceback
    assert (during, counts()) == ([{1}], before)
