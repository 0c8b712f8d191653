from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import signal

from skmanifold.decoder.adapting.balance import MOST, balanced
from skmanifold.decoder.adapting.bias import Errors, fit_bias
from skmanifold.emissions.base import Places
from skmanifold.emissions.emission import Emission


def found(errors):
    n, dimension = errors.shape
    return fit_bias([np.ones((n, 1))], Errors(errors, np.zeros(n), n, dimension))[0]


def test_a_small_bias_is_found_in_independent_errors_whatever_their_outliers():
    errors = np.random.default_rng(0).normal([0.3, -0.2], 1, (1000, 2))
    errors[::20] += 100
    assert_allclose(found(errors), [0.3, -0.2], atol=0.15)


def test_errors_that_last_do_not_pass_for_a_bias():
    noise = np.random.default_rng(0).normal(size=(30, 600, 2))
    draws = signal.lfilter([0.2], [1, -0.98], noise, axis=1)[:, 200:]
    assert np.abs([found(each) for each in draws]).mean() < 0.25 * np.abs(draws.mean(1)).mean()


@pytest.mark.parametrize("shift", [0, 5e-7, 3e4])
def test_a_bias_with_no_noise_is_found_at_any_size(shift):
    assert_allclose(found(np.full((30, 1), shift)), shift, rtol=1e-3)


def test_places_that_got_too_many_rows_are_handicapped_a_little():
    labels, trained = np.linspace(0, 1, 50)[:, None], np.full(50, 1 / 50)
    emission, states = Emission((), SimpleNamespace()), Places(torch.tensor(labels))

    def handicap(decoded):
        return balanced(emission, labels, trained, decoded).terms[0].weights(states).constant

    assert_allclose(handicap(trained), 0, atol=1e-12)
    assert_allclose(handicap(2 * trained * (labels[:, 0] < 0.5))[[0, -1]], [-MOST, MOST], rtol=0.01)
