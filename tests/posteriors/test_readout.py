import numpy as np
import pytest
import torch
from scipy import stats

from skmanifold.backend import Backend
from skmanifold.manifolds import Euclidean
from skmanifold.manifolds.grid import Grid
from skmanifold.posteriors.calibration import Calibration
from skmanifold.posteriors.readout import Readout
from skmanifold.priors import Walk

GRID = Grid.cover(Euclidean(), np.linspace(0, 20, 50)[:, None], 400)
NODES = GRID.nodes[:, 0]


def narrowed(density, keep_mean):
    """The mean and variance after narrowing by a power of 2."""
    cells = torch.tensor(density / density.sum())[:, None]
    readout = Readout(
        Walk(GRID, np.full(400, 1 / 400)), Calibration(2, keep_mean=keep_mean), Backend(double=True)
    )
    weights = readout.sharpened(cells)[:, 0].numpy()
    return weights @ NODES, weights @ (NODES - weights @ NODES) ** 2


@pytest.mark.parametrize("keep_mean", [False, True])
def test_narrowing_a_gaussian_raises_it_to_the_power(keep_mean):
    assert narrowed(stats.norm.pdf(NODES, 8, 1), keep_mean) == pytest.approx((8, 0.5), rel=1e-3)


def test_a_skewed_posterior_moves_toward_its_mode_unless_its_mean_is_kept():
    density = stats.gamma.pdf(NODES, 3)
    assert narrowed(density, keep_mean=False)[0] < 2.8
    mean, variance = narrowed(density, keep_mean=True)
    assert mean == pytest.approx(3, abs=0.03)
    assert variance < 0.6 * 3
