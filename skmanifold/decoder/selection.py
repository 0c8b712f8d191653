"""Choosing the settings that the user left open, by their error on held-out blocks."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from tqdm.auto import tqdm

from skmanifold.decoder.fitter import Fitter, Settings
from skmanifold.decoder.states import default_motion, default_states
from skmanifold.decoder.training import Fold
from skmanifold.priors import Autoregressive, Brownian, Empirical, Occupancy, Prior, Uniform

#: About how many rows are held out to choose on, and in how many runs from each fold. The runs are
#: long, since the population's history needs some time to fill.
HELD_OUT, RUNS = 6900, 4
# A candidate replaces the best so far if it gains this many standard errors, which come from
# blocks of this many rows. It is dropped early once it is behind by this many.
GAIN, BLOCK_ROWS, HOPELESS = 0.8, 150, 1.5
# A larger state must gain this share of the error too: conditional training gets that much anyway.
STATE_SHARE = 0.02
# So must a prior that needs Gaussian inference, whose stream is ten times slower.
GAUSSIAN_SHARE = 0.01
# Conditional training does better with more states and rows than it is tried with, so it stays
# unless it clearly loses. Where correlated noise did not help, it can trap the chain in a wrong
# state for long, and so it must clearly win.
CONDITIONAL_GAIN, DOUBTFUL_GAIN = -1.5, 2.0
# If one walk on the labels has this many times the chain's error, no other is tried.
FAR_BEHIND = 1.25
# Labels whose steps keep this share of the variance of shuffled labels' are independent trials.
INDEPENDENT = 0.7
# Where the search starts on real neurons, and the other values that it tries.
START = {"tempering": 0.5, "correlated_noise": 0.7}
# Counts as sparse as place cells' come in bursts, and are far from Gaussian even as roots.
SPARSE, SPARSE_START = 0.2, {"tempering": 0.3, "correlated_noise": 0.0}
SLOW_STATE = 0.25
TEMPERING_RUNG, TEMPERING_RANGE = 2**0.75, (0.05, 1.0)
ORDER = 3
CONDITIONAL_STEPS, TRIAL_STEPS = 24, 12
# With no more labelled rows than this, conditional training soon learns their noise. It must then
# clearly win, and takes no more steps than it was tried with.
CONDITIONAL_ROWS = 6000
# Chains are compared with at most this many states, at a fraction of the cost.
TRIAL_STATES = 400


class Search:
    """A greedy search. `fixed` holds the fields of `Settings` that the user set."""

    def __init__(
        self, fitter: Fitter, folds: list[Fold], fixed: dict[str, Any], verbose: bool
    ) -> None:
        self.fitter, self.folds, self.fixed = fitter, folds, fixed
        self.n_rows = len(fitter.training.labelled)
        self._tried: dict[Hashable, tuple[Settings, list[np.ndarray]]] = {}
        self._bar = tqdm(desc="choosing settings", unit="fit", disable=not verbose)

    def candidates(self) -> list[dict[str, Any]]:
        """What was tried, with its mean error on the first `n_folds` folds."""
        return [
            {
                **vars(settings),
                "error": float(np.concatenate(errors).mean()),
                "n_folds": len(errors),
            }
            for settings, errors in self._tried.values()
        ]

    def _errors(self, settings: Settings, n_folds: int) -> np.ndarray:
        """The mean geodesic error in each block of the first folds."""
        errors = self._tried.setdefault(settings.key, (settings, []))[1]
        training = self.fitter.training
        for fold in self.folds[len(errors) : n_folds]:
            engine, source = self.fitter.held_out(settings, fold)
            mean, weights = engine.posterior(source, fold.steps).mean, training.weights[fold.rows]
            distances = training.manifold.distance(mean, training.labels[fold.rows])
            parts = np.array_split(
                np.flatnonzero(weights), max(2, int(np.count_nonzero(weights)) // BLOCK_ROWS)
            )
            errors.append(np.array([np.average(distances[p], weights=weights[p]) for p in parts]))
            self._bar.update()
        return np.concatenate(errors[:n_folds])

    def _better(
        self, best: Settings, other: Settings, gain: float = GAIN, share: float = 0.0
    ) -> Settings:
        if other.key == best.key or not self.folds:
            return best
        for n in range(1, len(self.folds) + 1):
            gains = self._errors(best, n) - self._errors(other, n)
            error = gains.std(ddof=1) / np.sqrt(len(gains))
            lead = gains.mean() - share * self._errors(best, n).mean()
            if len(gains) > 3 and lead < (min(gain, 0) - HOPELESS) * error:
                return best
        return other if lead > gain * error else best

    def _with(self, settings: Settings, **changes: Any) -> Settings:
        """With these changes, but for those to what the user set."""
        changed = replace(settings, **{**changes, **self.fixed})
        chain = isinstance(changed.prior, Empirical)
        return changed if chain else replace(changed, conditional_steps=0)

    def _start(self, prior: Prior) -> Settings:
        """Tempering already allows for overdispersion, so counts start as Poisson."""
        likelihood = "poisson" if "poisson" in self.fitter.likelihoods else self.fitter.likelihood
        tuning = self.fitter.plain.tuning
        sparse = tuning.squared and np.mean(tuning.level**2) < SPARSE
        return self._with(Settings(prior, likelihood), **(SPARSE_START if sparse else START))

    def _chain(self, prior: Empirical) -> Settings:
        first = {
            "motion": default_motion(self.n_rows),
            "n_states": min(TRIAL_STATES, default_states(self.n_rows)),
            "slow_state": 0.0,
        }
        unset = {name: value for name, value in first.items() if getattr(prior, name) is None}
        return self._start(clone(prior).set_params(**unset))

    def _families(self) -> list[Settings]:
        """A start for each prior that the labels allow, and the textbook model."""
        training = self.fitter.training
        labels = training.labels[training.labelled]
        shuffled = training.manifold.log(labels, np.random.default_rng(0).permutation(labels)) ** 2
        spread = training.manifold.pool(shuffled.mean(axis=0))
        if (self.fitter.motion.step_variance >= INDEPENDENT * spread).all():
            textbook: Prior = Occupancy()
            starts = [self._start(Occupancy()), self._start(Uniform())]
        else:
            textbook = Brownian()
            starts = [
                self._chain(Empirical()),
                self._start(Brownian()),
                self._start(Autoregressive(ORDER)),
            ]
        # With too few rows to compare them on, the first stands.
        starts.insert(
            len(starts) if self.folds else 0, self._with(Settings(textbook, self.fitter.likelihood))
        )
        return [s for s in starts if self.fixed.get("inference") in (None, *s.prior.inferences)]

    def _tune_noise(self, best: Settings) -> Settings:
        other = (SPARSE_START if best.correlated_noise else START)["correlated_noise"]
        best = self._better(best, self._with(best, correlated_noise=other))
        for rung in (1 / TEMPERING_RUNG, TEMPERING_RUNG):
            start, last = best, None
            while best is not last:
                tempering = round(float(np.clip(best.tempering * rung, *TEMPERING_RANGE)), 2)
                last, best = best, self._better(best, self._with(best, tempering=tempering))
            if best is not start:
                break
        return best

    def run(self, prior: Prior | None) -> tuple[Settings, Settings]:
        """The best settings for this prior, or any if None, and those to calibrate with.

        The two differ only with conditional training, which is too slow to repeat on each fold.
        """
        given = prior if isinstance(prior, Empirical) else Empirical()
        best, *others = self._families() if prior is None else [self._chain(given)]
        for other in others:
            dearer = "grid" not in other.prior.inferences
            best = self._better(best, other, share=GAUSSIAN_SHARE * dearer)
            if (
                isinstance(best.prior, Empirical)
                and self.folds
                and self._errors(other, 1).sum() > FAR_BEHIND * self._errors(best, 1).sum()
            ):
                break
        final = best = self._tune_noise(best)
        if isinstance(best.prior, Empirical):
            if given.slow_state is None:
                slow = clone(best.prior).set_params(slow_state=SLOW_STATE)
                best = self._better(best, replace(best, prior=slow), share=STATE_SHARE)
            many = self.n_rows > CONDITIONAL_ROWS
            gain = CONDITIONAL_GAIN if many and best.correlated_noise else DOUBTFUL_GAIN
            best = self._better(best, self._with(best, conditional_steps=TRIAL_STEPS), gain)
            n_states = given.n_states or default_states(self.n_rows)
            final = replace(best, prior=clone(best.prior).set_params(n_states=n_states))
            if many and best.conditional_steps:
                final = self._with(final, conditional_steps=CONDITIONAL_STEPS)
        self._bar.close()
        return final, best if final.conditional_steps else final
