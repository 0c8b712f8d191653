"""Builds a model for any settings on any fold, and fits each part of it only once."""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skmanifold.backend import Backend
from skmanifold.decoder.checks import Parameters
from skmanifold.decoder.fitting.conditional import train_conditionally
from skmanifold.decoder.fitting.correlation import fit_correlated
from skmanifold.decoder.fitting.plain import PlainFit
from skmanifold.decoder.fitting.relabelling import relabel
from skmanifold.decoder.fitting.steering import ROUGH
from skmanifold.decoder.fitting.training import Fold, Training
from skmanifold.decoder.methods.base import Inference, Model
from skmanifold.decoder.methods.gaussian import GaussianInference
from skmanifold.decoder.methods.nodes import NodeInference
from skmanifold.decoder.resolution import Resolution
from skmanifold.emissions.base import Bins, Term
from skmanifold.emissions.correlated import Correlated
from skmanifold.emissions.emission import Emission
from skmanifold.emissions.history import History
from skmanifold.emissions.independent import Independent
from skmanifold.memo import Memo
from skmanifold.priors import Dynamics, Prior, Trajectory
from skmanifold.priors.motion import Motion
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import Curves, Tabulated, TuningCurves
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.sites import Sites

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
        return tuple({**vars(self), "prior": self.prior.key}.values())


class Domain(NamedTuple):
    """What tuning curves are functions of: the labels, or states that a prior has learned.

    Learned states account for what persists, and leave no doubt that is worth allowing for. With
    the labels alone, the population's past would stand in for the label's own.
    """

    name: str
    sites: Sites
    bases: Bases
    learned: bool


class ModelBuilder:
    """The nodes, the labels' steps and the population's history are shared by all folds."""

    def __init__(
        self,
        training: Training,
        plain: PlainFit,
        motion: Motion,
        resolution: Resolution,
        parameters: Parameters,
    ) -> None:
        self.training, self.plain, self.motion = training, plain, motion
        self.resolution, self.parameters = resolution, parameters
        self.backend = Backend(rough=ROUGH, device=parameters.device)
        self.labels = Domain("labels", plain.sites, plain.bases, learned=False)
        self.trajectory = Trajectory(
            motion.grid,
            training.labels,
            training.steps,
            training.weights,
            training.labelled,
            training.unsnapped,
            motion,
            plain.sites,
            plain.kernel,
            lambda: self._scores[:, : len(self.history.centre)],
            seed=0,
        )

    def seeded(self) -> ModelBuilder:
        """With the user's seed. Until then it is fixed, so that it cannot sway a close choice."""
        other = copy(self)
        other.trajectory = replace(self.trajectory, seed=self.parameters.seed, memo=Memo())
        return other

    def _once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        return self.trajectory.memo.once(key, make)

    @cached_property
    def inferences(self) -> dict[str, Inference]:
        grid, visits = self.motion.grid, self.motion.visits.sum(axis=0)
        slip = (
            self.plain.slip(grid, visits)
            if self.parameters.calibrate and grid.covers_manifold
            else None
        )
        return {
            each.name: each
            for each in (NodeInference(slip), GaussianInference(self.resolution.smear(grid)))
        }

    @cached_property
    def history(self) -> History:
        return History.fit(self.training.activity, self.plain.likelihood.counts, self.plain.merit)

    @cached_property
    def _bins(self) -> Bins:
        bins, ahead = Bins(self.training.activity.astype(np.float32)), self.parameters.lag is None
        return self.history.read(bins, self.training.steps, ahead)._replace(
            activity=self.training.activity
        )

    @property
    def _scores(self) -> np.ndarray:
        assert self._bins.scores is not None
        return self._bins.scores

    def held_out(self, model: Model, fold: Fold) -> Bins:
        """The fold's rows, with as much of the history as this model reads."""
        return self._bins_for(model).take(fold.rows)

    def _bins_for(self, model: Model) -> Bins:
        bins = self._bins if model.emission.history else Bins(self.training.activity)
        return bins if model.emission.looks_ahead else bins._replace(coming=None)

    def model(self, settings: Settings, fold: Fold) -> Model:
        """Fitted to the rows that the fold does not hold out."""
        return self._once((settings.key, fold.name), lambda: self._model(settings, fold))

    def on_labels(self, settings: Settings, fold: Fold) -> Emission:
        """The emission for any walk: the model's own, or plain curves if it has learned states."""
        if not settings.prior.learns_states:
            return self.model(settings, fold).emission
        return self._emission(Settings(settings.prior, self.plain.noise.best), self.labels, fold)

    def _model(self, settings: Settings, fold: Fold) -> Model:
        prior, inference = settings.prior, settings.inference
        domain, dynamics = self._domain(prior), self._dynamics(prior, fold)
        if inference == "auto":
            inference = self.resolution.inference(prior, dynamics, settings.tempering)
        model = Model(self._emission(settings, domain, fold), dynamics, self.inferences[inference])
        if not settings.conditional_steps:
            # Settings are chosen as well without moved labels. Slow noise would pass for bias.
            final = domain.learned and fold is self.training.whole
            if not final or self.plain.noise.persistence > 1:
                return model
            bins, lag = self._bins_for(model), self.parameters.lag
            return relabel(model, self.training, bins, lag, self.backend)
        training = replace(self.training, weights=fold.weights)
        schedule = settings.conditional_steps, self.trajectory.seed, self.parameters.lag
        return train_conditionally(
            model, training, self._bins, domain.sites, *schedule, self.backend
        )

    def _dynamics(self, prior: Prior, fold: Fold) -> Dynamics:
        trajectory = replace(self.trajectory, weights=fold.weights)
        dynamics = self._once(("dynamics", prior.key, fold.name), lambda: prior.fit(trajectory))
        if not isinstance(dynamics, Dynamics):
            raise TypeError(f"{type(prior).__name__}.fit must return Dynamics; got {dynamics!r}.")
        return dynamics

    def _domain(self, prior: Prior) -> Domain:
        if not prior.learns_states:
            return self.labels
        sites, plain = prior.sites(self.trajectory), self.plain
        most = self.parameters.n_inducing or max(
            FEWEST_INDUCING, len(sites.points) // STATES_PER_INDUCING
        )
        dimension, device = self.motion.grid.dimension, self.backend.like.device
        bases = self._once(
            ("bases", prior.key), lambda: Bases(plain.kernel, sites.points, dimension, most, device)
        )
        return Domain(prior.key, sites, bases, learned=True)

    def _emission(self, settings: Settings, domain: Domain, fold: Fold) -> Emission:
        """tempering · ((1 - share) · independent + share · correlated)."""
        likelihood = self.plain.noise.likelihoods[settings.likelihood]
        tempering = settings.tempering
        share = settings.correlated_noise
        curves = self._once(("curves", domain.name, fold.name), lambda: self._curves(domain, fold))
        plain = Independent(tempering, likelihood, curves, widen=not domain.learned)
        others = Emission.alone(plain).others
        terms: list[Term] = [replace(plain, weight=tempering * (1 - share))] * (share < 1)
        if share:
            correlated = self._once(
                ("correlated", domain.name, fold.name), lambda: self._correlated(domain, fold)
            )
            terms.append(replace(correlated, weight=tempering * share))
        history = None
        if share or settings.conditional_steps:
            directions = self.history.directions
            history = (
                self.history
                if domain.learned
                else replace(self.history, directions=directions[:, :0])
            )
        return Emission((*terms, *others), plain, others, history)

    def _tune(
        self, domain: Domain, fold: Fold, values: np.ndarray, counts: bool, white: bool = False
    ) -> TuningCurves:
        """At the plain curves' length scale, unless the noise that may have misled it is gone."""
        weights = fold.weights / (1 if domain.learned else self.plain.noise.persistence)
        length_scale = None if white else self.plain.curves.length_scale
        return fit_tuning(domain.bases, domain.sites.totals(values, weights), counts, length_scale)

    def _curves(self, domain: Domain, fold: Fold) -> Curves:
        if fold is self.training.whole and not domain.learned:
            return self.plain.curves
        counts = self.plain.likelihood.counts
        curves = self._tune(domain, fold, self.training.activity, counts)
        return Tabulated.of(curves, domain.bases.sites, not counts) if domain.learned else curves

    def _correlated(self, domain: Domain, fold: Fold) -> Correlated:
        def tune(values: np.ndarray, white: bool) -> tuple[Curves, np.ndarray]:
            curves = self._tune(domain, fold, values, False, white)
            table = Tabulated.of(curves, domain.bases.sites, exact=False)
            return table if domain.learned else curves, table.mean

        n_units, noise = len(self.history.centre), self.plain.noise
        # Residuals that persist are mostly the curves' own errors, which no whitening takes out.
        sensors = not (self.plain.likelihood.counts or domain.learned or noise.persistence > 1)
        scores = self._scores if domain.learned else self._scores[:, :n_units]
        return fit_correlated(scores, n_units, domain.sites, fold.weights, tune, sensors)
