"""Fitting the noise that neurons share, and what the population's past says of it."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from skmanifold.emissions.correlated import Correlated, whitening_of
from skmanifold.rows import spread
from skmanifold.tuning.curves import Curves
from skmanifold.tuning.sites import Sites

# Correlations are estimated from this many rows.
CORRELATION_ROWS = 10_000
FACTOR_ROUNDS = 3
# Factors repay their estimation if their share of the noise exceeds units / rows, or this.
MOSTLY_SHARED = 0.5
# The ridge on the regression on the past is worth this many rows, plus this share of them.
HISTORY_RIDGE = (100.0, 0.01)

#: From values for each row, and whether their noise is white: tuning curves of them, and their
#: means at the sites.
Tune = Callable[[np.ndarray, bool], tuple[Curves, np.ndarray]]


def fit_correlated(
    scores: np.ndarray, n_units: int, sites: Sites, weights: np.ndarray, tune: Tune, sensors: bool
) -> Correlated:
    """At full weight, with the curves that `tune` fits to what the past leaves of the scores.

    What `sensors` share can be far larger than their tuning. Curves that are fitted one at a time
    are then each wrong in their own way, so they are fitted again once that noise is taken out.
    """
    rows = np.flatnonzero(weights)
    rows = rows[spread(len(rows), CORRELATION_ROWS)]
    sampled, shares = weights[rows].astype(np.float32), sites.shares[rows].astype(np.float32)
    innovation = np.eye(n_units)
    if scores.shape[1] > n_units:
        within = scores[rows]
        within -= shares @ ((shares.T * sampled) @ within / (shares.T @ sampled + 1e-9)[:, None])
        within *= np.sqrt(sampled)[:, None]
        innovation = _innovation(within.T @ within, sampled.sum(), n_units)

    def fit(innovation: np.ndarray, white: bool) -> tuple[Curves, np.ndarray]:
        values = scores @ innovation.astype(np.float32)
        values[weights == 0] = 0
        curves, means = tune(values, white)
        return curves, values[rows] - shares @ means.astype(np.float32)

    (curves, residuals), log_jacobian = fit(innovation, False), 0.0
    enough = min(n_units / sampled.sum(), MOSTLY_SHARED)
    sensors = sensors and _shared_part(residuals, sampled) > enough
    covariance = _covariance(residuals, sampled, sensors)
    if sensors:
        values, vectors = linalg.eigh(covariance)
        white, back = (vectors * values**power @ vectors.T for power in (-0.5, 0.5))
        innovation, log_jacobian = innovation @ white, -np.log(values).sum() / 2
        curves, residuals = fit(innovation, True)
        covariance = white @ _covariance(residuals @ back, sampled, sensors) @ white
    return Correlated(1.0, curves, innovation, whitening_of(covariance), float(log_jacobian))


def _innovation(scatter: np.ndarray, n_rows: float, n_units: int) -> np.ndarray:
    """The map from [u, h] to u - B h, given their scatter among rows that share a state."""
    past = scatter[n_units:, n_units:]
    ridge = (HISTORY_RIDGE[0] + HISTORY_RIDGE[1] * n_rows) * np.eye(len(past))
    return np.vstack([np.eye(n_units), -linalg.solve(past + ridge, scatter[n_units:, :n_units])])


def _sample_covariance(residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sample = (residuals.T @ (residuals * weights[:, None]) / weights.sum()).astype(float)
    return sample + 1e-8 * np.eye(len(sample))


def _shared_part(residuals: np.ndarray, weights: np.ndarray) -> float:
    """The share of a unit's noise that the factors hold, on average."""
    sample = _sample_covariance(residuals, weights)
    return float(np.mean(np.diag(_factors(sample, weights.sum())) / np.diag(sample)))


def _covariance(residuals: np.ndarray, weights: np.ndarray, factors: bool) -> np.ndarray:
    """Drawn toward its diagonal, or toward that and any `factors` that stand above chance."""
    n_rows, n_units = weights.sum(), residuals.shape[1]
    sample = _sample_covariance(residuals, weights)
    shared = _factors(sample, n_rows) if factors else np.zeros_like(sample)
    rest = sample - shared
    variances = np.diag(rest)
    # Few rows for their number of units cannot be trusted on correlations.
    doubt = 0.05 + 0.95 * n_units / (n_units + n_rows / 2)
    if factors:  # nor can correlations that are no larger than chance makes them
        excess = (rest**2 / np.outer(variances, variances)).sum() - n_units
        doubt = np.clip(n_units * (n_units - 1) / n_rows / (excess + 1e-12), doubt, 1)
    return shared + (1 - doubt) * rest + np.diag(doubt * variances + 0.01 * variances.mean())


def _factors(covariance: np.ndarray, n_rows: float) -> np.ndarray:
    """The part that is shared, by a few rounds of factor analysis."""
    own = np.diag(covariance)
    edge = (1 + np.sqrt(len(own) / n_rows)) ** 2  # of Marchenko and Pastur's law
    for _ in range(FACTOR_ROUNDS):
        std = np.sqrt(own)
        values, vectors = linalg.eigh(covariance / np.outer(std, std))
        strong = values > edge * np.median(values)
        loadings = (
            std[:, None] * vectors[:, strong] * np.sqrt(values[strong] - values[~strong].mean())
        )
        own = np.diag(covariance) - (loadings**2).sum(axis=1)
    return loadings @ loadings.T
