"""Choosing each neuron's length scale and amplitude by evidence, pooled over the population."""

from __future__ import annotations

import numpy as np
from torch import Tensor

#: Candidates for a = amplitude² / noise variance.
RATIOS = 2.0 ** np.arange(-12, 25)
POOLING_ROUNDS = 6
# The least variance of the population's log length scale and log ratio, and where they start.
FLOOR = np.diag([0.02, 0.15])
START = np.diag([1.0, 25.0])


def log_evidence(
    eigenvalues: Tensor, projections: Tensor, noise: Tensor | None, squares: Tensor, n_rows: float
) -> Tensor:
    """log N(z | 0, σ² (a Φ Φᵀ + I)) up to a constant: (ratios, neurons).

    `projections` is Φᵀ z and `squares` is zᵀ z. Without a `noise`, σ² takes its best value.
    """
    ratios = eigenvalues.new_tensor(RATIOS)[:, None]
    gains = ratios * eigenvalues
    explained = (ratios / (1 + gains)) @ projections**2
    complexity = gains.log1p().sum(dim=1, keepdim=True)
    if noise is not None:
        return (explained / noise - complexity) / 2
    return (
        -(n_rows * (squares - explained).clamp(min=1e-9 * squares + 1e-300).log() + complexity) / 2
    )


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
