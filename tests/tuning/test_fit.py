from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from skmanifold.neighbours import membership
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.kernels import Kernel
from skmanifold.tuning.sites import Sites, merge

DENSE = {
    "rbf": RBF,
    "matern32": lambda s: Matern(s, nu=1.5),
    "matern52": lambda s: Matern(s, nu=2.5),
}


def fit(points, activity, form="rbf", counts=False, sites=None):
    n, d = points.shape
    sites = sites or Sites(points, membership(np.arange(n), np.ones(n), n), np.arange(n))
    kernel = Kernel(form, np.zeros(d), np.ones(d))
    bases = Bases(kernel, sites.points, d, min(n, 150), torch.device("cpu"))
    return fit_tuning(bases, sites.totals(activity, np.ones(n)), counts)


@pytest.mark.parametrize("form", DENSE)
def test_moments_equal_a_dense_gp(form):
    rng = np.random.default_rng(0)
    points, new = rng.uniform(-2, 2, (120, 2)), rng.uniform(-3, 3, (50, 2))
    activity = np.sin(points @ [[1, 2], [1, -1]]) + 0.2 * rng.standard_normal((120, 2))
    tuning = replace(fit(points, activity, form), unseen_variance=np.zeros(2))
    mean, variance = tuning.moments(torch.tensor(new))
    for n, scale in enumerate(tuning.length_scales):
        kernel = ConstantKernel(tuning.prior_variance[n]) * DENSE[form](scale)
        values = activity[:, n] - tuning.level[n]
        # The noise is the one value for which the dense GP gives the same fit to the data.
        fitted = tuning.moments(torch.tensor(points)).mean[:, n].numpy() - tuning.level[n]
        noise = (fitted @ kernel(points) @ (values - fitted)) / (fitted @ fitted)
        dense = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(points, values)
        expected, std = dense.predict(new, return_std=True)
        assert 0.025 < noise < 0.06
        assert_allclose(mean[:, n] - tuning.level[n], expected, atol=2e-3)
        assert_allclose(variance[:, n].sqrt(), std, atol=2e-3)


def test_each_neuron_gets_its_own_length_scale():
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (1500, 1))
    activity = np.sin(points * np.repeat([1, 8], 5)) + 0.3 * rng.standard_normal((1500, 10))
    scales = fit(points, activity, sites=merge(points, 1)).length_scales
    assert scales[:5].min() > 3 * scales[5:].max()


@pytest.mark.parametrize("peak", [0.3, 3, 300])
def test_rates_are_recovered_within_their_bands(peak):
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (4000, 1))
    rates = peak * (0.02 + np.exp(-4 * (points - np.linspace(-2, 2, 12)) ** 2))
    tuning = fit(points, rng.poisson(rates).astype(float), counts=True, sites=merge(points, 1))
    mean, variance = (m.numpy() for m in tuning.moments(torch.tensor(points)))
    assert_allclose(mean.mean(), rates.mean(), rtol=0.03)
    assert 0.9 < (np.abs(mean - rates) < 2 * np.sqrt(variance)).mean() < 0.995
