"""Decoders that are robust to noise, from a Gram matrix that is summed a block at a time.

    d = argmin  Σ w (A d + b - y)² / Σ w  +  (noise · max A)² |d|²

which without the weights and the intercept b is nengo's ``LstsqL2(reg=noise)``.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from skmanifold.rows import blocks, spread

#: The candidates of noise="auto". Below the first, spiking neurons no longer match their rates.
NOISES = 0.03 * 1.5 ** np.arange(15)
# Leave-one-out errors are averaged over at most this many rows.
LEFT_OUT_ROWS = 3000
# float32 serves above this noise, and is worth its rounding above this many rates.
SINGLE_NOISE, SINGLE_SIZE = 0.025, 2**22
BLOCK = 2**23

#: (rows, dtype) -> their firing rates.
Rates = Callable[[np.ndarray, type], np.ndarray]


class Solution(NamedTuple):
    decoders: np.ndarray
    intercept: np.ndarray
    noise: float


class _Sums(NamedTuple):
    """Around the weighted means. `root` is M with MᵀM the Gram matrix, if that is the smaller."""

    gram: np.ndarray | None
    root: np.ndarray | None
    cross: np.ndarray
    mean: np.ndarray
    peak: float


def _sum(
    rates: Rates, y: np.ndarray, weights: np.ndarray, n: int, centred: bool, dtype: type
) -> _Sums:
    """y is centred already."""
    total, roots = weights.sum(), np.sqrt(weights)[:, None]
    if len(y) < n:
        activities = rates(np.arange(len(y)), np.float64)
        mean = centred * (weights @ activities) / total
        root = (activities - mean) * roots
        return _Sums(None, root, root.T @ (roots * y), mean, activities.max())
    # Taking off a first guess at the mean leaves float32 its digits for the variations.
    shift: np.ndarray = (centred * rates(spread(len(y), 200), dtype).mean(axis=0)).astype(dtype)
    gram, cross, peak = np.zeros((n, n), order="F"), np.zeros((n, y.shape[1] + 1)), -np.inf
    syrk = linalg.get_blas_funcs("syrk", dtype=dtype)
    for rows in blocks(len(y), n, max(BLOCK, 512 * n)):
        part = rates(np.arange(rows.start, rows.stop), dtype)
        peak = max(peak, float(part.max()))
        part -= shift
        if (roots[rows] != 1).any():
            part *= roots[rows].astype(dtype)
        gram += syrk(1, part.T)
        cross += part.T @ (np.column_stack([y[rows], np.ones(len(part))]) * roots[rows]).astype(
            dtype
        )
    rest = centred * cross[:, -1] / total
    gram = linalg.blas.dsyr(-total, rest, a=gram, overwrite_a=True)
    return _Sums(gram, None, cross[:, :-1], shift + rest, peak)


def solve_with(
    rates: Rates, penalties: np.ndarray, y: np.ndarray, weights: np.ndarray, centred: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The decoders and the intercept, where each neuron's noise has a variance of its own."""
    scale = unit_noise(penalties)

    def scaled(rows: np.ndarray, dtype: type) -> np.ndarray:
        return rates(rows, dtype) * scale.astype(dtype)

    decoders, intercept, _ = solve(scaled, len(scale), y, weights, 1.0, centred, peak=1.0)
    return decoders * scale[:, None], intercept


def unit_noise(variances: np.ndarray) -> np.ndarray:
    """What scales each neuron's noise to one. One that is hardly seen to fire is not trusted."""
    return (variances.astype(float) + 1e-3 * variances.mean() + 1e-30) ** -0.5


def solve(
    rates: Rates,
    n_neurons: int,
    y: np.ndarray,
    weights: np.ndarray,
    noise: float | None,
    centred: bool,
    peak: float | None = None,
) -> Solution:
    """y is (rows, outputs). `noise` is a share of the `peak`, by default the highest rate.

    A `noise` of None is chosen by leave-one-out.
    """
    single = (
        not peak and (noise is None or noise >= SINGLE_NOISE) and len(y) * n_neurons > SINGLE_SIZE
    )
    level = centred * np.average(y, axis=0, weights=weights)
    y = y - level
    sums = _sum(rates, y, weights, n_neurons, centred, np.float32 if single else np.float64)
    penalty = weights.sum() * (peak or sums.peak or 1.0) ** 2
    if sums.gram is not None and noise is not None and noise > 1e-5:
        sums.gram[np.diag_indices(n_neurons)] += penalty * noise**2
        factor = linalg.cho_factor(sums.gram, overwrite_a=True, check_finite=False)
        decoders = linalg.cho_solve(factor, sums.cross, check_finite=False)
        return Solution(decoders, level - sums.mean @ decoders, noise)

    square: Any = sums.gram if sums.root is None else sums.root @ sums.root.T
    values, vectors = np.linalg.eigh(square, UPLO="U")
    kept = values > 1e-13 * max(values[-1], 0)
    values, vectors = values[kept], vectors[:, kept]
    vectors = vectors if sums.root is None else sums.root.T @ vectors / np.sqrt(values)
    projected = vectors.T @ sums.cross
    if noise is None:
        gains = 1 / (values[:, None] + penalty * NOISES**2)
        errors, sample = np.zeros((len(NOISES), y.shape[1])), spread(len(y), LEFT_OUT_ROWS)
        for block in blocks(len(sample), n_neurons, 2**20):
            rows = sample[block]
            features = (rates(rows, np.float64) - sums.mean) @ vectors
            leverage = weights[rows, None] * (features**2 @ gains + centred / weights.sum())
            for i, gain in enumerate(gains.T):
                residuals = y[rows] - features @ (gain[:, None] * projected)
                errors[i] += (
                    weights[rows] @ (residuals / np.maximum(1 - leverage[:, i, None], 1e-9)) ** 2
                )
        # Each output counts alike, whatever its unit.
        noise = float(NOISES[(errors / np.maximum(errors[-1], 1e-300)).sum(axis=1).argmin()])
    decoders = vectors @ (projected / (values + penalty * noise**2)[:, None])
    return Solution(decoders, level - sums.mean @ decoders, noise)
