"""Choosing the settings that the user left open, by their error on held-out blocks."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm.auto import tqdm

from skmanifold.decoder.engine import Engine
from skmanifold.decoder.fitter import Fitter, Settings
from skmanifold.decoder.training import Fold
from skmanifold.priors import Autoregressive, Brownian, Empirical, Occupancy, Prior, Uniform

#: About how many rows are held out to choose on.
HELD_OUT = 4000
# Labels whose steps keep this share of the variance of shuffled labels' are independent trials.
INDEPENDENT = 0.7
# Where the search starts on real neurons, and the other values that it tries.
START = {"tempering": 0.5, "correlated_noise": 0.7, "conditional_steps": 0}
STATE = {"motion": 0.3, "speed": 0.0, "slow_state": 0.0}
OTHER_STATES = {"slow_state": 0.3, "speed": 0.25}
SHARES = (0.0, 1.0)
TEMPERING_RUNG, TEMPERING_RANGE = 2**0.75, (0.05, 1.0)
ORDER = 3
CONDITIONAL_STEPS = 24
# With fewer labelled rows than this, conditional training only learns their noise.
CONDITIONAL_ROWS = 6000


class Search:
    """A greedy search. `fixed` holds the fields of `Settings` that the user set."""

    def __init__(
        self, fitter: Fitter, folds: list[Fold], fixed: dict[str, Any], verbose: bool
    ) -> None:
        self.fitter, self.folds, self.fixed = fitter, folds, fixed
        self.tried: dict[Hashable, tuple[Settings, float]] = {}
        self._bar = tqdm(desc="choosing settings", unit="model", disable=not verbose)

    def error(self, settings: Settings) -> float:
        """The mean geodesic error on the held-out rows."""
        if not self.folds:
            return 0.0
        if settings.key not in self.tried:
            fitter, training = self.fitter, self.fitter.training
            errors = []
            for fold in self.folds:
                model = fitter.model(settings, fold)
                bins = fitter.bins(model, fold.rows)
                mean = Engine(model, fitter.like).posterior(bins.take, fold.steps).mean
                errors.append(training.manifold.distance(mean, training.labels[fold.rows]))
            weights = training.weights[np.concatenate([fold.rows for fold in self.folds])]
            self.tried[settings.key] = settings, np.average(np.concatenate(errors), weights=weights)
            self._bar.update()
        return self.tried[settings.key][1]

    def _with(self, settings: Settings, **changes: Any) -> Settings:
        """The changes, but for those to what the user set."""
        changed = replace(settings, **{**changes, **self.fixed})
        chain = isinstance(changed.prior, Empirical)
        return changed if chain else replace(changed, conditional_steps=0)

    def _best(self, candidates: Iterable[Settings]) -> Settings:
        distinct = list({settings.key: settings for settings in candidates}.values())
        return min(distinct, key=self.error) if len(distinct) > 1 else distinct[0]

    def _tune_noise(self, best: Settings) -> Settings:
        best = self._best([best, *(self._with(best, correlated_noise=share) for share in SHARES)])
        for rung in () if "tempering" in self.fixed else (1 / TEMPERING_RUNG, TEMPERING_RUNG):
            start = best
            while True:
                tempering = round(float(np.clip(best.tempering * rung, *TEMPERING_RANGE)), 3)
                if self.error(step := self._with(best, tempering=tempering)) >= self.error(best):
                    break
                best = step
            if best is not start:
                break
        return best

    def _start(self, prior: Prior) -> Settings:
        """Tempering already allows for overdispersion, so counts start as Poisson."""
        likelihood = "poisson" if "poisson" in self.fitter.likelihoods else self.fitter.likelihood
        return self._with(Settings(prior, likelihood), **START)

    def _chain(self, prior: Empirical) -> Settings:
        """The first candidate with an empirical prior."""
        unset = {name: value for name, value in STATE.items() if getattr(prior, name) is None}
        return self._start(clone(prior).set_params(**unset))

    def _tune_state(self, best: Settings, given: Empirical) -> Settings:
        for name, value in OTHER_STATES.items():
            if getattr(given, name) is None:
                other = replace(best, prior=clone(best.prior).set_params(**{name: value}))
                best = self._best([best, other])
        return best

    def _candidates(self) -> list[Settings]:
        """One start for each family of priors that the labels allow."""
        motion, training = self.fitter.motion, self.fitter.training
        labels = training.labels[training.labelled]
        shuffled = training.manifold.log(labels, np.random.default_rng(0).permutation(labels)) ** 2
        spread = training.manifold.pool(shuffled.mean(axis=0))
        priors: list[Prior] = [Brownian(), Autoregressive(ORDER)]
        if (motion.step_variance >= INDEPENDENT * spread).all():
            priors = [Occupancy(), Uniform()]
        starts = [self._with(Settings(priors[0], self.fitter.likelihood))]
        starts += [self._start(prior) for prior in priors]
        if priors[0].temporal:
            starts.append(self._chain(Empirical()))
        inference = self.fixed.get("inference")
        return [s for s in starts if inference is None or inference in s.prior.inferences]

    def run(self, prior: Prior | None) -> Settings:
        """The best settings for this prior, or for any if it is None."""
        given = prior if isinstance(prior, Empirical) else Empirical()
        best = self._best(self._candidates()) if prior is None else self._chain(given)
        best = self._tune_noise(best)
        if isinstance(best.prior, Empirical):
            best = self._tune_state(best, given)
            if len(self.fitter.training.labelled) >= CONDITIONAL_ROWS:
                best = self._best([best, self._with(best, conditional_steps=CONDITIONAL_STEPS)])
        self._bar.close()
        return best
