"""Fitting a likelihood's noise beside its tuning curves, and choosing among likelihoods."""

from __future__ import annotations

import numpy as np
import torch

from skmanifold.likelihoods import LIKELIHOODS, Likelihood, Moments, Sample
from skmanifold.rows import spread
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import TuningCurves
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.sites import Sites

# Noise is estimated from this many rows, and likelihoods are compared on this many values.
NOISE_ROWS = 4000
COMPARED_VALUES = 20_000


def fit_noise(
    name: str, bases: Bases, sites: Sites, activity: np.ndarray, weights: np.ndarray
) -> tuple[dict[str, Likelihood], TuningCurves]:
    """The likelihoods that the tuning curves can serve, the best fit first, and those curves."""
    labelled = np.flatnonzero(weights)
    rows = labelled[spread(len(labelled), NOISE_ROWS)]
    values, totals = activity[rows], sites.totals(activity, weights)
    missing = np.isnan(values)
    values[missing] = 0

    def fit(counts: bool) -> tuple[TuningCurves, Sample]:
        tuning = fit_tuning(bases, totals, counts)
        used, index = np.unique(sites.nearest[rows], return_inverse=True)
        mean, variance = (m.cpu().numpy()[index] for m in tuning.moments(bases.sites[used]))
        return tuning, Sample(values, mean, variance, weights[rows, None] * ~missing)

    if name == "auto" and ((values != np.rint(values)).any() or (activity < 0).any()):
        name = "gaussian"
    tuning, sample = fit(name == "auto" or LIKELIHOODS[name].counts)
    if name == "auto":
        # The curves fitted to counts are the mean activity, whatever the noise around it.
        candidates = {key: kind.fit(sample) for key, kind in LIKELIHOODS.items()}
        name, *others = sorted(candidates, key=lambda key: -_score(candidates[key], sample))
        if candidates[name].counts:
            return {
                key: candidates[key] for key in (name, *others) if candidates[key].counts
            }, tuning
        tuning, sample = fit(counts=False)
    return {name: LIKELIHOODS[name].fit(sample)}, tuning


def _score(likelihood: Likelihood, sample: Sample) -> float:
    """Akaike's criterion, as a log-probability."""
    n_rows, n_neurons = sample.activity.shape
    rows = spread(n_rows, max(200, COMPARED_VALUES // n_neurons))
    activity, mean, variance, weights = (torch.from_numpy(array[rows]) for array in sample)
    log_probability = likelihood.log_probability(activity, Moments(mean, variance))
    return float((weights * log_probability).sum()) - likelihood.n_parameters * n_neurons
