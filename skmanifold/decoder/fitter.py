"""Builds a model for any settings on any fold, and fits each part of it only once."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from sklearn.gaussian_process import kernels

from skmanifold.decoder.conditional import train_conditionally
from skmanifold.decoder.engine import Engine
from skmanifold.decoder.evidence import Bins, Source
from skmanifold.decoder.model import Model
from skmanifold.decoder.noise import fit_correlated, fit_noise
from skmanifold.decoder.resolution import choose_inference, measure
from skmanifold.decoder.states import States, make_states
from skmanifold.decoder.training import Fold, Training
from skmanifold.inference.transition import Moves
from skmanifold.likelihoods.correlated import Correlated, Scores
from skmanifold.manifolds.grid import Grid
from skmanifold.priors import Empirical, LabelPrior, Prior
from skmanifold.priors.base import Walk
from skmanifold.priors.empirical import Chain
from skmanifold.priors.motion import Motion, count_visits
from skmanifold.rows import spread
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import TuningCurves
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.kernels import Kernel
from skmanifold.tuning.sites import Sites, merge

T = TypeVar("T")

# Inducing points over the states of a chain: one for this many states.
STATES_PER_INDUCING, FEWEST_INDUCING = 3, 200


@dataclass(frozen=True)
class Settings:
    """One candidate model. An `inference` of "auto" goes by the posterior's width."""

    prior: Prior
    likelihood: str
    inference: str = "auto"
    tempering: float = 1.0
    correlated_noise: float = 0.0
    conditional_steps: int = 0

    @property
    def key(self) -> Hashable:
        return tuple({**vars(self), "prior": _name(self.prior)}.values())


def _name(prior: Prior) -> str:
    return f"{type(prior).__name__}{vars(prior)}"


class Space(NamedTuple):
    """What tuning curves are functions of: the labels, or a chain's states."""

    name: str
    sites: Sites
    bases: Bases
    states: States | None = None


class Fitter:
    """Starts by fitting tuning curves of the labels to all rows, which every model builds on."""

    def __init__(
        self,
        training: Training,
        kernel: str | kernels.Kernel,
        likelihood: str,
        n_inducing: int | None,
        grid: Grid,
        device: torch.device,
        seed: int,
    ) -> None:
        self.training, self.n_inducing, self.seed, self.grid = training, n_inducing, seed, grid
        self.like = torch.empty(0, device=device)
        self._cache: dict[Hashable, Any] = {}
        manifold, labels = training.manifold, training.labels[training.labelled]
        sample = labels[spread(len(labels), 4000)]
        self.kernel = Kernel(kernel, manifold.embed(sample).mean(axis=0), manifold.size(sample))
        sites = merge(self.coordinates(training.labels), grid.dimension)
        bases = Bases(self.kernel, sites.points, grid.dimension, n_inducing, device)
        self.labels = Space("labels", sites, bases)
        self.likelihoods, tuning, self.persistence = fit_noise(
            likelihood, bases, sites, training.activity, training.weights
        )
        self.likelihood = next(iter(self.likelihoods))
        self.plain = measure(self.likelihoods[self.likelihood], tuning, grid, labels)
        self._cache["independent", "labels", training.whole.name] = tuning
        self.length_scale = float(np.quantile(tuning.length_scales, 0.5, method="lower"))

    def coordinates(self, labels: np.ndarray) -> np.ndarray:
        return self.kernel.coordinates(self.training.manifold.embed(labels))

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def use(self, grid: Grid, n_lags: int) -> None:
        """Set the nodes, before any model is made. The labels' steps are shared by all folds."""
        t = self.training
        self.grid, self.motion = grid, Motion.summarise(grid, t.labels, t.steps, t.weights, n_lags)

    @cached_property
    def scoring(self) -> Scores:
        return Scores.fit(self.training.activity, root=self.plain.likelihood.counts)

    @cached_property
    def scores(self) -> np.ndarray:
        activity = self.training.activity.astype(np.float32)
        return self.scoring(activity, self.training.steps, self.scoring.rest())

    @cached_property
    def scores_ahead(self) -> np.ndarray:
        return self.scoring.look_ahead(self.scores, self.training.steps)

    def held_out(self, settings: Settings, fold: Fold) -> tuple[Engine, Source]:
        """The fold's model, ready to run, and the rows that it is to decode."""
        model = self.model(settings, fold)
        moves = self._once(id(model.prior), lambda: Moves(model.prior, self.like, rough=True))
        scores = None
        if model.emission.correlated:
            scores = (self.scores_ahead if model.emission.correction else self.scores)[fold.rows]
        return Engine(model, self.like, moves), Bins(self.training.activity[fold.rows], scores).take

    def _states(self, prior: Empirical) -> Space:
        activity = self.scores[:, : self.training.activity.shape[1]]
        rng = np.random.default_rng(self.seed)
        states = make_states(prior, self.training, self.coordinates, activity, rng)
        points = states.sites.points
        n_inducing = self.n_inducing or max(FEWEST_INDUCING, len(points) // STATES_PER_INDUCING)
        bases = Bases(self.kernel, points, self.grid.dimension, n_inducing, self.like.device)
        return Space(_name(prior), states.sites, bases, states)

    def _tuning(self, space: Space, fold: Fold, values: np.ndarray, counts: bool) -> TuningCurves:
        # A chain's states and history already account for what persists.
        weights = fold.weights / (self.persistence if space.states is None else 1)
        totals = space.sites.totals(values, weights)
        return fit_tuning(space.bases, totals, counts, self.length_scale)

    def _correlated(self, space: Space, fold: Fold) -> tuple[Scores, Correlated, TuningCurves]:
        n_units, scoring = self.training.activity.shape[1], self.scoring
        scores = self.scores
        if space.states is None:  # the population's past would stand in for the label's own
            scoring = replace(scoring, directions=np.empty((n_units, 0)))
            scores = scores[:, :n_units]
        tune = partial(self._tuning, space, fold, counts=False)
        return scoring, *fit_correlated(
            scores, n_units, space.bases, space.sites, fold.weights, tune
        )

    @cached_property
    def _cells(self) -> np.ndarray:
        return self.grid.dither(self.training.labels)

    def _walk(self, prior: LabelPrior, fold: Fold) -> Walk:
        motion = self.motion
        if not prior.temporal:
            motion = replace(
                motion, visits=count_visits(self.grid, self.training.labels, fold.weights)
            )
        return prior.walk(motion)

    def model(self, settings: Settings, fold: Fold) -> Model:
        """Fitted to the rows that the fold does not hold out."""
        return self._once((settings.key, fold.name), lambda: self._model(settings, fold))

    def _model(self, settings: Settings, fold: Fold) -> Model:
        prior, space, inference = settings.prior, self.labels, settings.inference
        dynamics: Walk | Chain
        if isinstance(prior, Empirical):
            space = self._once(_name(prior), lambda: self._states(prior))
            states = space.states
            assert states is not None
            dynamics = self._once(
                ("chain", space.name, fold.name),
                lambda: states.chain(self.grid, self._cells, self.training.steps, fold.weights),
            )
            inference = "grid"
        else:
            assert isinstance(prior, LabelPrior)
            dynamics = self._once(
                (_name(prior), prior.temporal or str(fold.name)), lambda: self._walk(prior, fold)
            )
            if inference == "auto":
                tempered = replace(self.plain, tempering=settings.tempering)
                inference = choose_inference(tempered, prior, dynamics)

        counts, activity = self.plain.likelihood.counts, self.training.activity
        tuning = self._once(
            ("independent", space.name, fold.name),
            lambda: self._tuning(space, fold, activity, counts),
        )
        correlated = None
        if settings.correlated_noise or settings.conditional_steps:
            key = "correlated", space.name, fold.name
            correlated = self._once(key, lambda: self._correlated(space, fold))
        emission = replace(
            self.plain,
            likelihood=self.likelihoods[settings.likelihood],
            tuning=tuning,
            tempering=settings.tempering,
            share=settings.correlated_noise,
            correlated=correlated,
            states=None if space.states is None else space.sites.points,
        )
        model = Model(emission, dynamics, inference)
        if isinstance(dynamics, Chain) and settings.conditional_steps:
            correction, shifts = train_conditionally(
                model,
                self.training,
                Bins(activity, self.scores_ahead),
                self.scores.shape[1],
                fold.weights,
                space.sites,
                settings.conditional_steps,
                self.seed,
                self.like,
            )
            model = Model(
                replace(emission, correction=correction), dynamics.shifted(shifts), inference
            )
        return model
