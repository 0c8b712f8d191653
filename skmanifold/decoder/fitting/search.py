"""Choosing the settings that the user left open, by their error on held-out blocks."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from skmanifold.decoder.fitting import steering
from skmanifold.decoder.fitting.arrival import are_independent
from skmanifold.decoder.fitting.builder import ModelBuilder, Settings
from skmanifold.decoder.fitting.training import Fold
from skmanifold.priors import Autoregressive, Brownian, Empirical, Occupancy, Prior, Uniform


class Choice(NamedTuple):
    """The settings to keep and those to calibrate with, each the best and then its companions."""

    kept: tuple[Settings, ...]
    trials: tuple[Settings, ...]
    folds: list[Fold]
    candidates: list[dict[str, Any]]


class Search:
    """A greedy search, which never changes what the user set."""

    def __init__(self, builder: ModelBuilder, folds: list[Fold]) -> None:
        self.builder, self.folds, self.fixed = builder, folds, builder.parameters.fixed
        self.n_rows = len(builder.training.labelled)
        self._tried: dict[Hashable, tuple[Settings, list[np.ndarray]]] = {}
        self._bar = tqdm(
            desc="choosing settings", unit="fit", disable=not builder.parameters.verbose
        )

    def run(self, prior: Prior | None) -> Choice:
        """For this prior, or any if None."""
        given, best = self.choose_family(self._families() if prior is None else [prior])
        best = self.choose_noise(best)
        states = [best, *(replace(best, prior=larger) for larger in given.variations(best.prior))]
        for other in states:
            best = self._better(best, other, share=steering.STATE_SHARE)
        trials, kept = zip(
            (best, replace(best, prior=given.in_full(best.prior, self.n_rows))),
            *self.choose_companions(given, best, states),
            strict=True,
        )
        if (trained := self.choose_conditional(best)).conditional_steps:
            # It is too slow to repeat for each chain on each fold.
            n_steps = np.clip(self.n_rows // steering.ROWS_PER_STEP, *steering.CONDITIONAL_STEPS)
            trials = (trained,)
            kept = tuple(self._with(each, conditional_steps=int(n_steps)) for each in kept)
        self._bar.close()
        return Choice(kept, trials[:2], self.folds, self.candidates())

    def _families(self) -> list[Prior]:
        """The priors that the labels allow, the likeliest to win first."""
        families: list[Prior] = [Empirical(), Brownian(), Autoregressive(steering.ORDER)]
        if are_independent(self.builder.training, self.builder.motion):
            families = [Occupancy(), Uniform()]
        inference = self.fixed.get("inference") if self.builder.plain.manifold.smooth else "grid"
        return [p for p in families if inference in (None, *p.inferences)]

    def choose_family(self, families: list[Prior]) -> tuple[Prior, Settings]:
        """The best prior as it was given, and its settings so far."""
        first, other = (self._start(families[0], *start) for start in steering.STARTS)
        first = self._better(first, other, gain=0)
        starts = [(p, self._start(p, first.tempering, first.correlated_noise)) for p in families]
        # The textbook model is tried last. With too few rows to compare them on, it stands.
        for prior in [p for p in families if not p.learns_states][:1]:
            textbook = self._with(Settings(prior, self.builder.plain.noise.best))
            starts.insert(len(starts) if self.folds else 0, (prior, textbook))
        (given, best), *others = starts
        for prior, other in others if self.folds else ():
            share = steering.GAUSSIAN_SHARE * ("grid" not in prior.inferences)
            if self._better(best, other, share=share) is other:
                given, best = prior, other
            elif best.prior.learns_states and (
                self._errors(other, 1).sum() > steering.FAR_BEHIND * self._errors(best, 1).sum()
            ):
                break
        return given, best

    def _start(self, prior: Prior, tempering: float, share: float) -> Settings:
        """Tempering already allows for overdispersion, so counts start as Poisson."""
        known = self.builder.plain.noise.likelihoods
        likelihood = "poisson" if "poisson" in known else next(iter(known))
        settings = Settings(prior.for_trial(self.n_rows), likelihood)
        return self._with(settings, tempering=tempering, correlated_noise=share)

    def choose_noise(self, best: Settings) -> Settings:
        for _, share in steering.STARTS:
            best = self._better(best, self._with(best, correlated_noise=share))
        best = self.choose_tempering(best)
        if self.builder.plain.likelihood.counts or not best.correlated_noise:
            return best
        # Counts are never wholly Gaussian, but other signals may be.
        return self._better(best, self._with(best, correlated_noise=1.0), gain=0)

    def choose_tempering(self, best: Settings) -> Settings:
        for rung in (1 / steering.TEMPERING_RUNG, steering.TEMPERING_RUNG):
            start, last = best, None
            while best is not last:
                tempering = round(
                    float(np.clip(best.tempering * rung, *steering.TEMPERING_RANGE)), 2
                )
                gain = steering.GAIN * (rung > 1)  # counting bins for less is the safer mistake
                last, best = best, self._better(best, self._with(best, tempering=tempering), gain)
            if best is not start:
                break
        return best

    def choose_companions(
        self, given: Prior, best: Settings, states: list[Settings]
    ) -> Iterator[tuple[Settings, Settings]]:
        """Chains to average with the best, each as it was tried and as it is to be kept.

        They help by erring differently, so they take up the choices that only just lost.
        """
        if self.builder.parameters.lag is not None:  # a closed loop has no time for them
            return
        noises = [self._with(best, correlated_noise=share) for _, share in steering.STARTS]
        for i, others in enumerate([[]] if self.n_rows > steering.MANY_ROWS else [states, noises]):
            if given.companion(i, best.prior, self.n_rows):
                close = [each for each in others if self._is_close(best, each)]
                base = min(
                    close, key=lambda s: self._errors(s, len(self.folds)).sum(), default=best
                )
                tried, kept = given.companion(i, base.prior, self.n_rows)
                yield replace(base, prior=tried), replace(base, prior=kept)

    def _is_close(self, best: Settings, other: Settings) -> bool:
        return other.key != best.key and self._better(best, other, 0, -steering.CLOSE) is other

    def choose_conditional(self, best: Settings) -> Settings:
        if self.n_rows < steering.FEWEST_CONDITIONAL:
            return best
        slack = steering.SLACK_PER_DOUBLING * np.log2(self.n_rows / steering.CONDITIONAL_ROWS)
        trained = self._with(best, conditional_steps=steering.CONDITIONAL_STEPS[0])
        return self._better(best, trained, steering.CONDITIONAL_GAIN, share=-slack)

    def _with(self, settings: Settings, **changes: Any) -> Settings:
        """With these changes, but for those to what the user set."""
        changed = replace(settings, **{**changes, **self.fixed})
        return changed if changed.prior.learns_states else replace(changed, conditional_steps=0)

    def _better(
        self, best: Settings, other: Settings, gain: float = steering.GAIN, share: float = 0.0
    ) -> Settings:
        """`other` if it leads by this many standard errors, beyond this share of the error."""
        if other.key == best.key or not self.folds:
            return best
        for n in range(1, len(self.folds) + 1):
            gains = self._errors(best, n) - self._errors(other, n)
            error = gains.std(ddof=1) / np.sqrt(len(gains))
            lead = gains.mean() - share * self._errors(best, n).mean()
            if len(gains) > 3 and lead < (min(gain, 0) - steering.HOPELESS) * error:
                return best
        return other if lead > gain * error else best

    def _errors(self, settings: Settings, n_folds: int) -> np.ndarray:
        """The mean geodesic error in each block of the first folds."""
        errors = self._tried.setdefault(settings.key, (settings, []))[1]
        builder, training = self.builder, self.builder.training
        for fold in self.folds[len(errors) : n_folds]:
            model, weights = builder.model(settings, fold), training.weights[fold.rows]
            bins, lag = builder.held_out(model, fold), builder.parameters.lag
            mean = model.smooth(bins, fold.steps, lag, builder.backend).mean
            distances = builder.plain.distance(mean, training.labels[fold.rows])
            scored = np.flatnonzero(weights)
            parts = np.array_split(
                scored, min(len(scored), max(2, len(scored) // steering.BLOCK_ROWS))
            )
            errors.append(np.array([np.average(distances[p], weights=weights[p]) for p in parts]))
            self._bar.update()
        return np.concatenate(errors[:n_folds])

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
