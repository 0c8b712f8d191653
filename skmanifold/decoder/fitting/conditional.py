"""Training a chain on p(labels | activity), where it was fitted on p(activity | labels).

Real activity is not quite what any likelihood here assumes, and the first fit spends itself on
parts that do not help decoding. This adds to each state's log-likelihood a term that is linear in
the scores, with weights that are a GP over the states, and moves those weights along the gradient:
the labelled states less the decoded ones (Bahl et al. 1986). The labels that each state stands for
move along with them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from skmanifold.backend import Backend
from skmanifold.decoder.fitting.relabelling import StateLabels
from skmanifold.decoder.fitting.training import Training
from skmanifold.decoder.methods.base import Model
from skmanifold.emissions.base import Bins
from skmanifold.emissions.conditional import Conditional
from skmanifold.inference.grid.smoother import LogLikelihood, marginals
from skmanifold.neighbours import nearest
from skmanifold.posteriors.smoother import Smoother
from skmanifold.rows import spread, steps_of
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


class StateGP:
    """Turns sums over each state's rows into the GP's posterior mean."""

    def __init__(self, states: np.ndarray, rows: np.ndarray, like: Tensor) -> None:
        n = states.shape[1]
        bases = Bases(
            Kernel("matern32", np.zeros(n), np.ones(n)), states, INDUCING, INDUCING, like.device
        )
        basis = bases.at(LENGTH_SCALE, bases.sites.new_tensor(rows))
        self._features = (basis.whitened @ basis.rotation).to(like.dtype)
        self._eigenvalues = basis.eigenvalues[:, None].to(like.dtype)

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


class Batch(NamedTuple):
    """Some rows, the new term's features in them, and their states as decoded, (states, rows)."""

    rows: np.ndarray
    features: Tensor
    decoded: Tensor


class Trainer:
    """`learned` is the new term's weights."""

    def __init__(
        self,
        model: Model,
        training: Training,
        bins: Bins,
        sites: Sites,
        lag: int | None,
        backend: Backend,
    ) -> None:
        self.training, self.bins, self.lag, self.like = training, bins, lag, backend.like
        self.smoother = Smoother(model.emission, model.dynamics, backend)
        self.visits = sites.rows(training.weights)
        self.members = sites.weighted(training.weights).astype(np.float32)
        self.members.eliminate_zeros()  # so that it never reads the NaN of an artefact
        self.gp = StateGP(sites.points, self.visits, self.like)
        self.term, self.centres = self._find_directions(sites)
        self.learned = self.like.new_zeros((len(self.centres), self.centres.shape[1] + 1))

    def _find_directions(self, sites: Sites) -> tuple[Conditional, Tensor]:
        """The term without its weights, and each state's mean along its directions."""
        _, scores, coming, _ = self.bins
        assert scores is not None
        parts, labelled = [scores] if coming is None else [scores, coming], self.training.labelled
        rows = labelled[spread(len(labelled), DIRECTION_ROWS)]
        sample = np.hstack([part[rows] for part in parts])
        sample -= (centre := sample.mean(axis=0))
        sums = np.hstack([self.members @ part for part in parts]) - np.outer(self.visits, centre)
        means = self.gp(self.like.new_tensor(sums), MEAN_STIFFNESS).cpu().numpy()
        within = sample - means[sites.nearest[rows]]
        noise = within.T @ within / len(rows) + RIDGE * np.eye(len(centre))
        directions = linalg.eigh(means.T @ (means * self.visits[:, None]), noise)[1]
        causal = projection = directions[:, -RANK:].astype(np.float32)
        if coming is not None:
            known = sample[:, : scores.shape[1]]
            gram = known.T @ known + np.eye(scores.shape[1])
            causal = np.linalg.solve(gram, known.T @ (sample @ projection))
        return Conditional(centre, projection, causal, np.empty(0)), self.like.new_tensor(
            means @ projection
        )

    def decode(self, rows: np.ndarray) -> Batch:
        """With the term as it is so far. For any lag but 0, smoothing trains it best."""
        bins, likelihood = self.bins.take(rows), self.smoother.likelihood
        features = self.term.features(bins, self.like)[0].nan_to_num_(0)
        joined = torch.cat([features, likelihood.features(bins)], dim=1)
        weights = torch.cat([self.learned / np.log(2), likelihood.weights], dim=1)
        observed, steps = (
            LogLikelihood(weights, joined.__getitem__),
            steps_of(rows, self.training.steps),
        )
        segments = marginals(
            observed, steps, self.smoother.moves, "past" if self.lag == 0 else "all"
        )
        return Batch(rows, features, torch.cat([s.posterior for s in segments], dim=1))

    def gradient(self, batch: Batch) -> Tensor:
        """Of log p(labelled states | activity) by `learned`: the labelled less the decoded."""
        weights = self.like.new_tensor(self.training.weights[batch.rows])
        labelled = self.like.new_tensor(self.members[:, batch.rows] @ batch.features.cpu().numpy())
        return labelled - batch.decoded @ (batch.features * weights[:, None])

    def move_weights(self, batch: Batch) -> None:
        # Measured from each state's own mean, slopes and offsets can be stepped independently.
        gradient = self.gradient(batch)
        slopes = self.gp(gradient[:, :-1] - gradient[:, -1:] * self.centres, STIFFNESS)
        offsets = self.gp(gradient[:, -1:], STIFFNESS) - (slopes * self.centres).sum(
            dim=1, keepdim=True
        )
        step = torch.cat([slopes, offsets], dim=1)
        change, plausible = step @ batch.features[::8].T, batch.decoded[:, ::8]
        change -= (plausible * change).sum(dim=0)
        self.learned += step * (STEP / ((plausible * change**2).sum(dim=0).mean().sqrt() + 1e-12))


def train_conditionally(
    model: Model,
    training: Training,
    bins: Bins,
    sites: Sites,
    n_steps: int,
    seed: int,
    lag: int | None,
    backend: Backend,
) -> Model:
    """The model with the new term and its states' labels moved, from the rows that have weight."""
    trainer, late = Trainer(model, training, bins, sites, lag, backend), n_steps - n_steps // 2
    labels = StateLabels(model.dynamics, training, backend.like)
    learned, shift = torch.zeros_like(trainer.learned), torch.zeros_like(labels.shift)
    for i, rows in enumerate(_batches(training.weights, n_steps, np.random.default_rng(seed))):
        batch = trainer.decode(rows)
        labels.step(rows, batch.decoded)
        trainer.move_weights(batch)
        if i >= n_steps - late:  # the later half is averaged, since each step sees few rows
            learned += trainer.learned / late
            shift += labels.shift / late
    # No gradient holds back an unvisited state, so it borrows from the nearest visited one.
    visited = np.flatnonzero(trainer.visits >= min(1, trainer.visits.max()))
    lender = visited[nearest(sites.points, sites.points[visited])[0][:, 0]]
    term = replace(trainer.term, learned=learned.cpu().numpy()[lender])
    emission = replace(model.emission, terms=(*model.emission.terms, term), looks_ahead=lag is None)
    return replace(model, emission=emission, dynamics=labels.moved(shift))
