"""Simulated neurons with one bump each, along a random path."""

from typing import Any

import numpy as np
from scipy import signal

from skmanifold.likelihoods import LIKELIHOODS
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.options import check_number, check_option
from skmanifold.rows import blocks

DEFAULT_NOISE = {"gaussian": 0.5, "negative_binomial": 0.5, "zero_inflated_poisson": 0.3}
MAX_VALUES = 2 * 10**9


def make_population(
    manifold: str | Manifold = "circle",
    n_samples: int = 2000,
    n_neurons: int | None = None,
    *,
    dimension: int | None = None,
    likelihood: str = "poisson",
    noise: float | None = None,
    step: float = 0.15,
    momentum: float = 0.0,
    width: float | None = None,
    peaks: tuple[float, float] = (0.5, 2.0),
    baseline: float = 0.05,
    return_rates: bool = False,
    random_state: Any = None,
) -> tuple[np.ndarray, ...]:
    """Draw a path on a manifold, and the activity of neurons that are tuned to it.

    Neuron n has the mean ``baseline + peak_n · exp(-|e(y) - e(centre_n)|² / (2 width²))``, where e
    is the manifold's embedding. Euclidean paths are reflected at -2 and 2. `step` and `width` are
    in y's unit, so give them in degrees too for a circle of period 360.

    Parameters
    ----------
    manifold : str or Manifold, default="circle"
        Where the labels live.
    n_samples : int, default=2000
        The number of bins.
    n_neurons : int, optional
        The default is 40 for each dimension.
    dimension : int, optional
        For Euclidean space, tori and spheres, where the default is 2.
    likelihood : str, default="poisson"
        "poisson", "negative_binomial", "zero_inflated_poisson" or "gaussian".
    noise : float, optional
        The Gaussian's standard deviation (0.5), the negative binomial's α in μ + α μ² (0.5), or
        the chance that a count drops out (0.3).
    step : float, default=0.15
        The standard deviation of a step in each dimension.
    momentum : float, default=0.0
        The correlation of each step with the one before it.
    width : float, optional
        Of the bumps. The default is 0.6 · √dimension.
    peaks : (float, float), default=(0.5, 2.0)
        The range of the bumps' heights, in counts for a bin.
    baseline : float, default=0.05
        The mean activity away from a bump.
    return_rates : bool, default=False
        Whether to return the mean activity too.
    random_state : int, Generator or RandomState, optional
        The seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_neurons)
        Activity.
    y : ndarray of shape (n_samples,) or (n_samples, n_columns)
        Labels, one step apart.
    rates : ndarray of shape (n_samples, n_neurons)
        Only if `return_rates`.
    """
    space, rng = get_manifold(manifold), np.random.default_rng(random_state)
    kind = LIKELIHOODS[check_option("likelihood", likelihood, LIKELIHOODS)]
    check_number("dimension", dimension, 1, 1000, integer=True, also=[None])
    n_columns = space.n_columns(dimension)
    d = space.dimension(n_columns)
    n_neurons = check_number(
        "n_neurons", 40 * d if n_neurons is None else n_neurons, 1, integer=True
    )
    check_number("n_samples", n_samples, 1, MAX_VALUES // n_neurons, integer=True)
    check_number("step", step)
    check_number("momentum", momentum, -1, 1)
    width = check_number("width", 0.6 * d**0.5 if width is None else width, above=True)
    noise = DEFAULT_NOISE.get(likelihood, 0.0) if noise is None else noise
    check_number("noise", noise, 0, 0.99 if likelihood == "zero_inflated_poisson" else np.inf)

    kicks = step * rng.standard_normal((n_samples, d))
    kicks[1:] *= np.sqrt(1 - momentum**2)
    moves = signal.lfilter([1], [1, -momentum], kicks, axis=0)
    y = space.walk(space.uniform(1, n_columns, rng)[0], moves)
    centres = space.uniform(n_neurons, n_columns, rng)
    heights = rng.uniform(*peaks, n_neurons)
    at, around = space.embed(y), space.embed(centres)
    rates = np.empty((n_samples, n_neurons))
    for rows in blocks(n_samples, around.size):
        squared = ((at[rows, None] - around) ** 2).sum(axis=2)
        rates[rows] = baseline + heights * np.exp(-squared / (2 * width**2))
    X = kind.draw(rates, max(noise, 1e-9), rng)
    y = y[:, 0] if n_columns == 1 else y
    return (X, y, rates) if return_rates else (X, y)
