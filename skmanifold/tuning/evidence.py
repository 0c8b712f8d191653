"""Choosing each neuron's length scale and amplitude by evidence, pooled over the population."""

import numpy as np
from torch import Tensor

from skmanifold.tuning.basis import Basis

#: Candidates for a = amplitude² / noise variance.
RATIOS = 2.0 ** np.arange(-12, 25)
POOLING_ROUNDS = 6
# The least variance of the population's log length scale and log ratio, and where they start.
FLOOR = np.diag([0.02, 0.15])
START = np.diag([1.0, 25.0])


def log_evidence(
    basis: Basis, projections: Tensor, noise: Tensor | None, squares: Tensor, n_rows: float
) -> Tensor:
    """log N(z | c, σ² (a Φ Φᵀ + I)), over any constant c and up to another: (ratios, neurons).

    `projections` is Φᵀ z and `squares` is zᵀ z, for centred z. Without a `noise`, σ² takes its
    best value. Were c fixed, a long length scale would pay for a constant that it is not asked for.
    """
    ratios = projections.new_tensor(RATIOS)[:, None]
    gains = ratios * basis.eigenvalues
    shrinkage = ratios / (1 + gains)
    free = (n_rows - shrinkage @ basis.totals**2).clamp_(min=1e-12 * n_rows)[:, None]
    explained = shrinkage @ projections**2 + ((shrinkage * basis.totals) @ projections) ** 2 / free
    complexity = gains.log1p().sum(dim=1, keepdim=True) + free.log()
    if noise is not None:
        return (explained / noise - complexity) / 2
    left = (squares - explained).clamp(min=1e-9 * squares + 1e-300)
    return -((n_rows - 1) * left.log() + complexity) / 2


def pool(
    evidence: np.ndarray, length_scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Empirical Bayes, with a Gaussian over (log length scale, log ratio) for the population.

    `evidence` is (length scales, ratios, neurons). Returns each neuron's length scale as an index,
    its ratio, and the share of the population at each length scale.
    """
    n_scales, n_ratios, n_neurons = evidence.shape
    settings = np.column_stack(
        [np.repeat(np.log(length_scales), n_ratios), np.tile(np.log(RATIOS), n_scales)]
    )
    evidence = evidence.reshape(-1, n_neurons)
    likelihood = np.exp(np.maximum(evidence - evidence.max(axis=0), -300))
    offsets, covariance = settings - [settings[:, 0].mean(), 0], START
    for _ in range(POOLING_ROUNDS):
        distance = ((offsets @ np.linalg.inv(covariance)) * offsets).sum(axis=1)
        prior = np.exp(-np.minimum(distance / 2, 200))
        share = prior * (likelihood @ (1 / (prior @ likelihood))) / n_neurons
        offsets = settings - share @ settings
        covariance = offsets.T @ (share[:, None] * offsets) + FLOOR
    posterior = (prior[:, None] * likelihood).reshape(n_scales, n_ratios, n_neurons)
    best = posterior.sum(axis=1).argmax(axis=0)
    at_best = posterior[best, :, np.arange(n_neurons)]
    ratios = np.exp(at_best @ np.log(RATIOS) / at_best.sum(axis=1))
    return best, ratios, share.reshape(n_scales, n_ratios).sum(axis=1)
