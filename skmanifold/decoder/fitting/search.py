"""Choosing the settings that the user left open, by their error on held-out blocks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from skmanifold.decoder.fitting import steering
from skmanifold.decoder.fitting.arrival import are_independent
from skmanifold.decoder.fitting.builder import ModelBuilder, Settings
from skmanifold.decoder.fitting.contest import Contest
from skmanifold.decoder.fitting.training import Fold
from skmanifold.priors import Autoregressive, Brownian, Empirical, Occupancy, Prior, Uniform

#: A prior as it was given, and its settings so far.
Start = tuple[Prior, Settings]
#: A model to average, as it is tried and as it is to be kept.
Member = tuple[Settings, Settings]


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
        self._bar = tqdm(
            desc="choosing settings", unit="fit", disable=not builder.parameters.verbose
        )
        self.contest = Contest(builder, folds, self._bar)

    def run(self, prior: Prior | None) -> Choice:
        """For this prior, or any if None."""
        starts = self._starts(self._families() if prior is None else [prior])
        given, best = self.choose_family(starts)
        best = self.choose_noise(best)
        states = [best, *(replace(best, prior=larger) for larger in given.variations(best.prior))]
        for other in states:
            best = self.contest.better(best, other, share=steering.STATE_SHARE)
        kept, trials = self.choose_members(given, best, states, starts[0])
        if (trained := self.choose_conditional(best)).conditional_steps:
            # It is too slow to repeat for each chain on each fold.
            n_steps = np.clip(self.n_rows // steering.ROWS_PER_STEP, *steering.CONDITIONAL_STEPS)
            trials = (trained,)
            kept = tuple(self._with(each, conditional_steps=int(n_steps)) for each in kept)
        self._bar.close()
        return Choice(kept, trials, self.folds, self.contest.candidates())

    def _families(self) -> list[Prior]:
        """The priors that the labels allow, the likeliest to win first."""
        families: list[Prior] = [Empirical(), Brownian(), Autoregressive(steering.ORDER)]
        if are_independent(self.builder.training, self.builder.motion):
            families = [Occupancy(), Uniform()]
        inference = self.fixed.get("inference") if self.builder.plain.manifold.smooth else "grid"
        return [p for p in families if inference in (None, *p.inferences)]

    def _starts(self, families: list[Prior]) -> list[Start]:
        first, other = (self._start(families[0], *start) for start in steering.STARTS)
        first = self.contest.better(first, other, gain=0)
        starts = [(p, self._start(p, first.tempering, first.correlated_noise)) for p in families]
        # The textbook model is tried last. With too few rows to compare them on, it stands.
        for prior in [p for p in families if not p.learns_states][:1]:
            textbook = self._with(Settings(prior, self.builder.plain.noise.best))
            starts.insert(len(starts) if self.folds else 0, (prior, textbook))
        return starts

    def choose_family(self, starts: list[Start]) -> Start:
        (given, best), *others = starts
        for prior, other in others if self.folds else ():
            share = steering.GAUSSIAN_SHARE * ("grid" not in prior.inferences)
            if self.contest.better(best, other, share=share) is other:
                given, best = prior, other
            elif best.prior.learns_states and (
                self.contest.errors(other, 1).sum()
                > steering.FAR_BEHIND * self.contest.errors(best, 1).sum()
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
            best = self.contest.better(best, self._with(best, correlated_noise=share))
        best = self.choose_tempering(best)
        if self.builder.plain.likelihood.counts or not best.correlated_noise:
            return best
        # Counts are never wholly Gaussian, but other signals may be.
        return self.contest.better(best, self._with(best, correlated_noise=1.0), gain=0)

    def choose_tempering(self, best: Settings) -> Settings:
        for rung in (1 / steering.TEMPERING_RUNG, steering.TEMPERING_RUNG):
            start, last = best, None
            while best is not last:
                tempering = round(
                    float(np.clip(best.tempering * rung, *steering.TEMPERING_RANGE)), 2
                )
                gain = steering.GAIN * (rung > 1)  # counting bins for less is the safer mistake
                last = best
                best = self.contest.better(best, self._with(best, tempering=tempering), gain)
            if best is not start:
                break
        return best

    def choose_members(
        self, given: Prior, best: Settings, states: list[Settings], first: Start
    ) -> tuple[tuple[Settings, ...], tuple[Settings, ...]]:
        """The models to average: as they are kept, and those that calibrate as they were tried."""
        members = [(best, replace(best, prior=given.in_full(best.prior, self.n_rows)))]
        roaming: list[Member] = []
        if self.builder.parameters.lag is None:  # a closed loop has no time for more
            members += self.choose_companions(given, best, states)
            roaming += self.choose_roaming(first, best, 1 / (1 + len(members)))
        # Calibration does without the second companion, which would be fitted for nothing else.
        trials = tuple(tried for tried, _ in members[:2] + roaming)
        return tuple(kept for _, kept in members + roaming), trials

    def choose_companions(
        self, given: Prior, best: Settings, states: list[Settings]
    ) -> Iterator[Member]:
        """Chains to average with the best.

        They help by erring differently, so they take up the choices that only just lost.
        """
        noises = [self._with(best, correlated_noise=share) for _, share in steering.STARTS]
        if self.builder.plain.noise.persistence > 1:  # with slow noise, those lose more on new rows
            states, noises = [], []
        for i, others in enumerate([[]] if self.n_rows > steering.MANY_ROWS else [states, noises]):
            if given.companion(i, best.prior, self.n_rows):
                close = [each for each in others if self.contest.is_close(best, each)]
                base = min(close, key=lambda s: self.contest.errors(s).sum(), default=best)
                tried, kept = given.companion(i, base.prior, self.n_rows)
                yield replace(base, prior=tried), replace(base, prior=kept)

    def choose_roaming(self, first: Start, best: Settings, share: float) -> Iterator[Member]:
        """A chain for the paths that a short recording lacks, if this share of it helps.

        It may also join a walk that has only just beaten the `first` chain.
        """
        (given, chain), builder, contest = first, self.builder, self.contest
        chain = best if best.prior.learns_states else chain
        priors = given.companion(2, chain.prior, self.n_rows)
        short = self.n_rows <= steering.FEW_ROWS and builder.motion.grid.covers_manifold
        if not (priors and short and self.folds):
            return
        on_nodes = builder.model(best, self.folds[0]).inference.name == "grid"
        if on_nodes and (chain is best or contest.is_close(best, chain)):
            tried, kept = (replace(chain, prior=prior) for prior in priors)
            if contest.helps(best, tried, share):
                yield tried, kept

    def choose_conditional(self, best: Settings) -> Settings:
        if self.n_rows < steering.FEWEST_CONDITIONAL:
            return best
        slack = steering.SLACK_PER_DOUBLING * np.log2(self.n_rows / steering.CONDITIONAL_ROWS)
        trained = self._with(best, conditional_steps=steering.CONDITIONAL_STEPS[0])
        return self.contest.better(best, trained, steering.CONDITIONAL_GAIN, share=-slack)

    def _with(self, settings: Settings, **changes: Any) -> Settings:
        """With these changes, but for those to what the user set."""
        changed = replace(settings, **{**changes, **self.fixed})
        return changed if changed.prior.learns_states else replace(changed, conditional_steps=0)
