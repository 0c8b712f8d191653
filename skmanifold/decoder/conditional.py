"""Training a chain's emission on log p(labels | activity), where it was fitted on the joint.

Real activity is not quite what any likelihood here assumes, and a fit to p(activity | labels)
spends itself on parts that do not help decoding. This adds to each state's log-likelihood a term
that is linear in the scores, with weights that are a GP over the states, and moves those weights
along the gradient: the labelled states less the decoded ones (Bahl et al. 1986).
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import linalg

from skmanifold.decoder.engine import Engine
from skmanifold.decoder.evidence import Bins
from skmanifold.decoder.model import Correction, Model
from skmanifold.decoder.training import Training
from skmanifold.inference.grid import Evidence, marginals
from skmanifold.rows import spread
from skmanifold.tuning.basis import Basis
from skmanifold.tuning.sites import Sites

# The directions of the scores that are kept: those that best tell the states apart.
RANK = 64
# Each step reads this many rows, in runs from all over the recording.
RUNS, RUN_ROWS = 6, 250
# Each step changes the log-likelihood of the plausible states by this much, root mean square.
STEP = 0.07
# The GP's prior is worth this many rows, in a step and in the states' mean scores.
STIFFNESS, MEAN_STIFFNESS = 200.0, 10.0
DIRECTION_ROWS = 10_000
DRIFT, DRIFT_ROWS, RIDGE = 0.0, 250, 0.05


def fit_correction(
    model: Model,
    training: Training,
    bins: Bins,
    weights: np.ndarray,
    sites: Sites,
    basis: Basis,
    n_steps: int,
    seed: int,
) -> Correction:
    """From the rows with weight. `basis` is the GP's, for those weights."""
    assert bins.scores is not None
    like = basis.eigenvalues.new_empty(0, dtype=torch.float32)
    features = (basis.whitened @ basis.rotation).float()

    def smooth(sums: torch.Tensor, stiffness: float) -> torch.Tensor:
        return features @ (features.T @ sums / (basis.eigenvalues[:, None].float() + stiffness))

    labelled = np.flatnonzero(weights)
    centre = bins.scores[labelled[spread(len(labelled), DIRECTION_ROWS)]].mean(axis=0)
    scores = np.nan_to_num(bins.scores - centre, copy=False)
    members = sites.weighted(weights).astype(np.float32)
    means = smooth(like.new_tensor(members @ scores), MEAN_STIFFNESS).cpu().numpy()
    rows = labelled[spread(len(labelled), DIRECTION_ROWS)]
    between = means[sites.nearest[rows]]
    within = scores[rows] - between
    drift = np.array(
        [part.mean(axis=0) for part in np.array_split(within, max(1, len(labelled) // DRIFT_ROWS))]
    )
    noise = (
        within.T @ within / len(rows)
        + DRIFT * drift.T @ drift / len(drift)
        + RIDGE * np.eye(len(centre))
    )
    projection = linalg.eigh(between.T @ between, noise)[1][:, -RANK:].astype(np.float32)
    inputs = np.column_stack([scores @ projection, ~np.isnan(bins.scores[:, 0])])
    centres = like.new_tensor(means @ projection)

    engine, rng = Engine(model, like), np.random.default_rng(seed)
    usable = np.flatnonzero(np.convolve(weights > 0, np.ones(5), "same"))
    runs = np.array_split(usable, max(1, len(usable) // RUN_ROWS))
    order = np.concatenate(
        [rng.permutation(len(runs)) for _ in range(n_steps * RUNS // len(runs) + 1)]
    )
    current = like.new_zeros((len(centres), inputs.shape[1]))
    total = torch.zeros_like(current)
    for i in range(n_steps):
        rows = np.concatenate([runs[j] for j in np.unique(order[i * RUNS : (i + 1) * RUNS])])
        batch = like.new_tensor(inputs[rows])
        joined = torch.cat([batch, engine.at_nodes.features(bins.take(rows))], dim=1)
        table = torch.cat([current / np.log(2), engine.at_nodes.weights], dim=1)
        segments = marginals(
            Evidence(table, joined.__getitem__), training.steps_of(rows), engine.moves
        )
        decoded = torch.cat([segment.posterior for segment in segments], dim=1)
        gradient = like.new_tensor(members[:, rows] @ inputs[rows])
        gradient -= decoded @ (batch * like.new_tensor(weights[rows, None]))
        # Measured from each state's own mean, slopes and offsets can be stepped independently.
        slopes = smooth(gradient[:, :-1] - gradient[:, -1:] * centres, STIFFNESS)
        offsets = smooth(gradient[:, -1:], STIFFNESS) - (slopes * centres).sum(dim=1, keepdim=True)
        step = torch.cat([slopes, offsets], dim=1)
        change, plausible = step @ batch[::8].T, decoded[:, ::8]
        change -= (plausible * change).sum(dim=0)
        current += step * (STEP / ((plausible * change**2).sum(dim=0).mean().sqrt() + 1e-12))
        if 2 * i >= n_steps - 1:  # the later half is averaged, since each step sees few rows
            total += current
    return Correction(centre, projection, (total / (n_steps - n_steps // 2)).cpu().numpy())
