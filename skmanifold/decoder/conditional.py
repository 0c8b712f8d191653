"""Training a chain on p(labels | activity), where it was fitted on p(activity | labels).

Real activity is not quite what any likelihood here assumes, and the first fit spends itself on
parts that do not help decoding. This adds to each state's log-likelihood a term that is linear in
the scores, with weights that are a GP over the states, and moves those weights along the gradient:
the labelled states less the decoded ones (Bahl et al. 1986). The labels that each state stands for
move too, until decoding is unbiased.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from skmanifold.decoder.engine import Engine
from skmanifold.decoder.evidence import Bins, correction_inputs
from skmanifold.decoder.model import Correction, Model
from skmanifold.decoder.training import Training
from skmanifold.inference.grid import Evidence, marginals
from skmanifold.inference.transition import Moves
from skmanifold.neighbours import nearest
from skmanifold.priors.empirical import Chain
from skmanifold.rows import spread
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.kernels import Kernel
from skmanifold.tuning.sites import Sites

# The directions of the scores that are kept, those that best tell the states apart; the rows that
# find them; and a ridge, which keeps a slow average that varies little from being leant on.
RANK, DIRECTION_ROWS, RIDGE = 96, 8000, 0.6
# Each step reads this many runs of this many rows, from all over the recording.
RUNS, RUN_ROWS = 6, 250
# Each step changes the log-likelihood of the plausible states by this much, root mean square.
STEP = 0.07
# The weights' GP: its length scale, its inducing points, and how many rows its prior is worth in a
# step and in the states' mean scores.
LENGTH_SCALE, INDUCING, STIFFNESS, MEAN_STIFFNESS = 1.5, 200, 200.0, 10.0
# A state's label moves by this share of its rows' mean error, as if it had this many rows more.
LABEL_STEP, LABEL_STIFFNESS = 0.5, 1.0
# Errors count by their length and not its square, but for those under this share of the mean.
SMALL_ERROR = 0.3


class Smoother:
    """Turns sums over each state's rows into the GP's posterior mean."""

    def __init__(self, states: np.ndarray, rows: np.ndarray, device: torch.device) -> None:
        n = states.shape[1]
        bases = Bases(
            Kernel("matern32", np.zeros(n), np.ones(n)), states, INDUCING, INDUCING, device
        )
        basis = bases.at(LENGTH_SCALE, bases.sites.new_tensor(rows))
        self._features = (basis.whitened @ basis.rotation).float()
        self._eigenvalues = basis.eigenvalues[:, None].float()

    def __call__(self, sums: Tensor, stiffness: float) -> Tensor:
        return self._features @ (self._features.T @ sums / (self._eigenvalues + stiffness))


def _batches(weights: np.ndarray, n_steps: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    usable = np.flatnonzero(np.convolve(weights > 0, np.ones(5), "same"))
    runs = np.array_split(usable, max(1, len(usable) // RUN_ROWS))
    order = np.concatenate(
        [rng.permutation(len(runs)) for _ in range(n_steps * RUNS // len(runs) + 1)]
    )
    for i in range(n_steps):
        yield np.concatenate([runs[j] for j in np.unique(order[i * RUNS : (i + 1) * RUNS])])


def train_conditionally(
    model: Model,
    training: Training,
    bins: Bins,
    n_causal: int,
    weights: np.ndarray,
    sites: Sites,
    n_steps: int,
    seed: int,
    like: Tensor,
) -> tuple[Correction, np.ndarray]:
    """From the rows with weight: the correction, and how each state's label moves when embedded.

    The first `n_causal` of the scores do not look ahead.
    """
    assert bins.scores is not None
    visits, members = sites.rows(weights), sites.weighted(weights).astype(np.float32)
    members.eliminate_zeros()  # so that it never reads the NaN of an artefact
    smooth, labelled = Smoother(sites.points, visits, like.device), np.flatnonzero(weights)
    rows = labelled[spread(len(labelled), DIRECTION_ROWS)]
    centre = bins.scores[rows].mean(axis=0)
    sample, sums = bins.scores[rows] - centre, members @ bins.scores - np.outer(visits, centre)
    means = smooth(like.new_tensor(sums), MEAN_STIFFNESS).cpu().numpy()
    within = sample - means[sites.nearest[rows]]
    noise = within.T @ within / len(rows) + RIDGE * np.eye(len(centre))
    directions = linalg.eigh(means.T @ (means * visits[:, None]), noise)[1]
    projection = directions[:, -RANK:].astype(np.float32)
    known = sample[:, :n_causal]
    causal = np.linalg.solve(known.T @ known + np.eye(n_causal), known.T @ (sample @ projection))
    centres = like.new_tensor(means @ projection)

    engine = Engine(model, like, Moves(model.prior, like, rough=True))
    assert isinstance(model.prior, Chain)
    nodes = training.manifold.embed(model.prior.grid.nodes)
    origin = nodes.mean(axis=0)
    labels = like.new_tensor((model.prior.readout @ (nodes - origin)).T)
    targets = training.manifold.embed(training.labels) - origin
    current = like.new_zeros((len(centres), projection.shape[1] + 1))
    shift = torch.zeros_like(labels)
    totals = [torch.zeros_like(current), torch.zeros_like(shift)]
    for i, rows in enumerate(_batches(weights, n_steps, np.random.default_rng(seed))):
        taken, weight = bins.take(rows), like.new_tensor(weights[rows])
        batch = correction_inputs(taken, centre, projection, like).nan_to_num_(0)
        joined = torch.cat([batch, engine.at_nodes.features(taken)], dim=1)
        table = torch.cat([current / np.log(2), engine.at_nodes.weights], dim=1)
        segments = marginals(
            Evidence(table, joined.__getitem__), training.steps_of(rows), engine.moves
        )
        decoded = torch.cat([segment.posterior for segment in segments], dim=1)

        guess = (labels + shift) @ decoded
        errors = like.new_tensor(targets[rows].T) - guess
        size = errors.norm(dim=0)
        pull = errors * (weight * size.mean() / (size + SMALL_ERROR * size.mean() + 1e-30))
        gradient = like.new_tensor(members[:, rows] @ batch.cpu().numpy())
        gradient -= decoded @ (batch * weight[:, None])
        shift += LABEL_STEP * (pull @ decoded.T) / (decoded @ weight + LABEL_STIFFNESS)

        # Measured from each state's own mean, slopes and offsets can be stepped independently.
        slopes = smooth(gradient[:, :-1] - gradient[:, -1:] * centres, STIFFNESS)
        offsets = smooth(gradient[:, -1:], STIFFNESS) - (slopes * centres).sum(dim=1, keepdim=True)
        step = torch.cat([slopes, offsets], dim=1)
        change, plausible = step @ batch[::8].T, decoded[:, ::8]
        change -= (plausible * change).sum(dim=0)
        current += step * (STEP / ((plausible * change**2).sum(dim=0).mean().sqrt() + 1e-12))
        if i >= n_steps // 2:  # the later half is averaged, since each step sees few rows
            totals[0] += current
            totals[1] += shift
    learned, moved = ((total / (n_steps - n_steps // 2)).cpu().numpy() for total in totals)
    # No gradient holds back an unvisited state, so it borrows from the nearest visited one.
    visited = np.flatnonzero(visits >= min(1, visits.max()))
    lender = visited[nearest(sites.points, sites.points[visited])[0][:, 0]]
    return Correction(centre, projection, causal, learned[lender]), moved.T
