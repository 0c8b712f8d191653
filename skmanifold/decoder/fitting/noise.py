"""Fitting a likelihood's noise beside its tuning curves, and choosing among likelihoods."""

from typing import NamedTuple

import numpy as np
import torch

from skmanifold.likelihoods import LIKELIHOODS, Likelihood, Moments, Sample
from skmanifold.rows import spread
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import TuningCurves
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.sites import Sites

# Noise is estimated from this many rows, and likelihoods are compared on this many values.
NOISE_ROWS = 3000
COMPARED_VALUES = 20_000
# Persistence is measured over blocks of this many rows, and ignored below what chance gives.
BLOCK_ROWS, LEAST_PERSISTENCE = 32, 2.0


class Noise(NamedTuple):
    """The likelihoods that the tuning curves can serve, the best fit first, and those curves.

    To a tuning curve, `persistence` consecutive rows are worth one.
    """

    likelihoods: dict[str, Likelihood]
    tuning: TuningCurves
    persistence: float = 1.0

    @property
    def best(self) -> str:
        return next(iter(self.likelihoods))


def are_counts(activity: np.ndarray) -> bool:
    """Whether the values that are not missing could be."""
    values = np.nan_to_num(activity[spread(len(activity), NOISE_ROWS)])
    return not ((values != np.rint(values)).any() or np.fmin.reduce(activity, None) < 0)


def fit_noise(
    name: str, bases: Bases, sites: Sites, activity: np.ndarray, weights: np.ndarray
) -> Noise:
    """For the likelihood with this name, or for the best if it is "auto"."""
    labelled = np.flatnonzero(weights)
    rows = labelled[spread(len(labelled), NOISE_ROWS)]
    values = activity[rows]
    missing = np.isnan(values)
    values[missing] = 0

    def fit(counts: bool, persistence: float = 1.0) -> tuple[TuningCurves, Sample]:
        tuning = fit_tuning(bases, sites.totals(activity, weights / persistence), counts)
        used, index = np.unique(sites.nearest[rows], return_inverse=True)
        mean, variance = (m.cpu().numpy()[index] for m in tuning.moments(bases.sites[used]))
        return tuning, Sample(values, mean, variance, weights[rows, None] * ~missing)

    if name == "auto" and not are_counts(activity):
        name = "gaussian"
    tuning, sample = fit(name == "auto" or LIKELIHOODS[name].counts)
    if name == "auto":
        # The curves fitted to counts are the mean activity, whatever the noise around it.
        candidates = {key: kind.fit(sample) for key, kind in LIKELIHOODS.items()}
        name, *others = sorted(candidates, key=lambda key: -_score(candidates[key], sample))
        if candidates[name].counts:
            counting = {key: candidates[key] for key in (name, *others) if candidates[key].counts}
            return Noise(counting, tuning)
        tuning, sample = fit(counts=False)
    persistence = 1.0
    if not LIKELIHOODS[name].counts:
        # Taken as independent, the slow errors of a continuous signal would pass for tuning.
        persistence = _persistence(bases, sites, activity, labelled[:NOISE_ROWS], tuning)
        if persistence > 1:
            tuning, sample = fit(False, persistence)
    return Noise({name: LIKELIHOODS[name].fit(sample)}, tuning, persistence)


def _persistence(
    bases: Bases, sites: Sites, activity: np.ndarray, rows: np.ndarray, tuning: TuningCurves
) -> float:
    """How much more the residuals' sums over blocks vary than independent rows' would."""
    n_blocks = len(rows) // BLOCK_ROWS
    if n_blocks < 8:
        return 1.0
    rows = rows[: n_blocks * BLOCK_ROWS]
    fitted = tuning.moments(bases.sites).mean.cpu().numpy()
    residuals = np.nan_to_num(activity[rows] - fitted[sites.nearest[rows]])
    sums = residuals.reshape(n_blocks, BLOCK_ROWS, -1).sum(axis=1)
    ratio = float(np.mean((sums**2).sum(axis=0) / ((residuals**2).sum(axis=0) + 1e-300)))
    return ratio if ratio > LEAST_PERSISTENCE else 1.0


def _score(likelihood: Likelihood, sample: Sample) -> float:
    """Akaike's criterion, as a log-probability."""
    n_rows, n_neurons = sample.activity.shape
    rows = spread(n_rows, max(200, COMPARED_VALUES // n_neurons))
    arrays = sample.activity, sample.mean, sample.variance, sample.weights
    activity, mean, variance, weights = (torch.from_numpy(array[rows]) for array in arrays)
    log_probability = likelihood.log_probability(activity, Moments(mean, variance))
    return float((weights * log_probability).sum()) - likelihood.n_parameters * n_neurons
