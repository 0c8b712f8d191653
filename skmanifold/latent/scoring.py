"""How well some units are predicted from where the others put the latent."""

import numpy as np
import torch
from scipy.special import logsumexp

from skmanifold.backend import Backend
from skmanifold.decoder.expectation import expect
from skmanifold.decoder.fitting.steering import ROUGH
from skmanifold.decoder.methods.base import Model
from skmanifold.emissions.base import Bins
from skmanifold.likelihoods import Moments
from skmanifold.posteriors.smoother import Smoother
from skmanifold.rows import blocks

GROUPS = 4


def held_out_likelihood(
    model: Model, activity: np.ndarray, steps: np.ndarray, device: str
) -> float:
    """The mean over rows of Σ log p(unit | the units of the other groups, in all rows)."""
    emission = model.emission.simplified(smear=getattr(model.inference, "smear", 0.0))
    smoother = Smoother(emission, model.dynamics, Backend(rough=ROUGH, device=device))
    mean, variance = (part.cpu() for part in smoother.states.moments(emission.plain.curves))
    n_units, total = activity.shape[1], 0.0
    for held in np.arange(n_units) % GROUPS == np.arange(min(GROUPS, n_units))[:, None]:
        sites = expect(smoother, Bins(np.where(held, np.nan, activity)), steps)[0]
        states = sites.shares.indices.reshape(len(steps), -1)
        likelihood = emission.plain.likelihood.of_units(held)
        table = Moments(mean[:, held], variance[:, held])
        for rows in blocks(len(steps), states.shape[1] * held.sum()):
            values, at = torch.from_numpy(activity[rows, None][..., held]), states[rows]
            log = likelihood.log_density(
                values, Moments(table.mean[at], table.variance[at])
            ).numpy()
            total += np.nansum(logsumexp(log, axis=1, b=1 / states.shape[1]))
    return float(total / len(steps))
