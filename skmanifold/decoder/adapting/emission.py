"""The emission of newer rows, by a few rounds of expectation and maximisation.

The dynamics stay as they are. They hold the labels' frame, and so does the old model as a prior.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from operator import itemgetter

import numpy as np
from scipy import stats

from skmanifold.decoder.adapting.balance import balanced
from skmanifold.decoder.adapting.drift import Drift
from skmanifold.decoder.adapting.findings import MOVED
from skmanifold.decoder.adapting.retuning import as_rates, retuned
from skmanifold.decoder.fitting.correlation import fit_correlated
from skmanifold.decoder.fitting.noise import NOISE_ROWS
from skmanifold.emissions.base import Bins, Term
from skmanifold.emissions.conditional import Conditional
from skmanifold.emissions.correlated import Correlated
from skmanifold.emissions.emission import Emission
from skmanifold.emissions.gain import SharedGain
from skmanifold.emissions.history import ROOT_FLOOR, History
from skmanifold.emissions.independent import Independent
from skmanifold.likelihoods import Likelihood, Sample
from skmanifold.rows import spread
from skmanifold.tuning.curves import Curves, Tabulated
from skmanifold.tuning.sites import Sites

# A curve that the other units bear out to this share keeps its shape, which came from real labels.
STEADY = 0.75
# What the units share is learned anew once this share of their tuning has changed shape, given this
# many rows for each, and spikes of the typical one. Short of that the old terms read the units that
# still fit.
RESHAPED, ROWS_PER_UNIT, FEWEST_SPIKES = 0.08, 20, 400
# Curves without labels take up some of that noise, which independent noise would count many
# times. So it is left out where the typical unit has this many spikes a bin: nearly Gaussian.
BUSY = 1.0
# The old tempering allowed for that counting, so the term that is left then weighs this much more.
# Only in the end: firmer rounds would teach the curves the posterior's own errors.
FIRMER = 1.4
# Without the rows for that, the old terms are dropped once this share of the units no longer fits.
MOST_MISSING = 0.5


class Readapted:
    """`curves` and `likelihood` are the latest, and `sites` where they put the rows.

    From where another chain has put them, as its `start`, one round is enough.
    """

    def __init__(self, drift: Drift, start: Sites | None = None) -> None:
        findings = drift.settled
        self.drift, self.findings, self.activity = drift, findings, drift.newer.activity
        self.trusted = drift.trusted(findings)
        share = STEADY if drift.dynamics.grid.covers_manifold else MOVED
        changed = findings.falls_short(findings.rescaled, share)
        self.steady = ~changed & (drift.newer.source >= 0)
        self.curves, n_units = findings.curves, self.activity.shape[1]
        self.likelihood = self.noise_as(drift.plain.likelihood, None)
        self.anew = (
            any(isinstance(term, Correlated) for term in drift.emission.terms)
            and np.ndim(drift.smear) == 0
            and findings.reshaped > RESHAPED
            and len(self.activity) >= ROWS_PER_UNIT * n_units
            and (not drift.counts or np.median(np.nansum(self.activity, axis=0)) >= FEWEST_SPIKES)
        )
        if start is None:
            self.emission = self.assemble(self.tabulated(self.curves), self.old_terms)
        starts = self._first_places() if start is None else [start]
        # More rounds than these two let the model explain its own errors.
        self._maximise(max(map(self._round, starts), key=itemgetter(1))[0], FIRMER)

    def _first_places(self) -> list[Sites]:
        """Of the rows: as the first curves have them, and shared out more as in training."""
        drift, emission = self.drift, self._on_nodes()
        sites = drift.expect(emission, self.activity, drift.newer.steps)
        emission = balanced(emission, drift.labels, drift.visits, sites.shares.mean(axis=0))
        return [sites, drift.expect(emission, self.activity, drift.newer.steps)]

    def _round(self, sites: Sites) -> tuple[Sites, float]:
        """Where a model fitted to rows at these sites puts them, and how likely it finds them."""
        self._maximise(sites)
        return self.drift.weigh(self._on_nodes())

    @property
    def merit(self) -> np.ndarray:
        """How well each unit is tuned, or NaN if it is silent while others are not."""
        silent = self.drift.newer.silent
        return np.where(silent & ~silent.all(), np.nan, self.findings.attainable)

    def tabulated(self, table: np.ndarray) -> Tabulated:
        return Tabulated.exactly(self.drift.plain.curves.kernel, table)

    def _on_nodes(self) -> Emission:
        if np.ndim(smear := self.drift.smear) == 0:
            return self.emission
        return self.emission.simplified(smear=self.rescaled(smear))

    def rescaled(self, variances: np.ndarray) -> np.ndarray:
        """From those of the old units. A new unit has the same share of its variance as they do."""
        source, total = self.drift.newer.source, np.ma.masked_invalid(self.activity).var(axis=0)
        carried = variances[..., source] * self.findings.scaling.gain**2
        share = np.ma.median((carried / total)[..., source >= 0], axis=-1, keepdims=True)
        return np.ma.filled(np.ma.where(source < 0, share * total, carried), 0.0)

    def retune(self, known: np.ndarray, features: np.ndarray, sites: Sites) -> np.ndarray:
        """At any sites, from the old curves there."""
        drift, visits = self.drift, sites.rows(np.ones(len(self.activity)))
        prior = self.scaling(drift.carried(known))
        curves = retuned(
            prior,
            features,
            sites,
            self.activity,
            np.average(prior, 0, visits) if drift.counts else None,
        )
        curves = np.where(self.steady, prior, curves)
        return as_rates(curves, prior, visits) if drift.counts else curves

    def _maximise(self, sites: Sites, firmness: float = 1.0) -> None:
        self.sites, drift, visits = sites, self.drift, sites.rows(np.ones(len(self.activity)))
        self.scaling = drift.scaling(self.activity, visits, np.arange(self.activity.shape[1]))
        self.curves = self.retune(drift.known, drift.features, self.sites)
        self.likelihood = self.noise_as(drift.plain.likelihood, self.sites)
        terms = self.new_terms(self.tabulated, firmness) if self.anew else self.old_terms
        self.emission = self.assemble(self.tabulated(self.curves), terms)

    def noise_as(self, old: Likelihood, sites: Sites | None) -> Likelihood:
        """Of that kind, around the curves at these sites. Without any, counts are Poisson."""
        drift, rows = self.drift, spread(len(self.activity), NOISE_ROWS)
        values = np.nan_to_num(self.activity[rows])
        mean, weights = np.maximum(values, 1e-3), 1.0 * ~np.isnan(self.activity[rows])
        mean = mean if sites is None else self.curves[sites.nearest[rows]]
        if drift.counts:
            return type(old).fit(Sample(values, mean, 0 * mean, weights))
        # Nodes may be too coarse to show how small the noise is. Then it keeps its share.
        variance = self.rescaled(drift.noise) + 0 * mean
        if sites is not None:
            unexplained = np.average((values - mean) ** 2, 0, weights + 1e-12)
            coarse = np.ndim(drift.smear) > 0
            variance = np.where(coarse & self.trusted, variance, unexplained)
        return type(old).fit(Sample(values, values, variance, weights))

    def assemble(self, curves: Curves, rest: tuple[list[Term], History | None]) -> Emission:
        """Independent noise around these curves, with the other terms and what they read."""
        old, (terms, history) = self.drift.emission, rest
        plain = replace(old.plain, likelihood=self.likelihood, curves=curves)
        if history is None:
            return Emission.alone(plain)
        left = plain.weight - sum(term.weight for term in terms if isinstance(term, Correlated))
        own, others = [replace(plain, weight=left)] * (left > 1e-9), Emission.alone(plain).others
        ahead = old.looks_ahead and any(isinstance(term, Conditional) for term in terms)
        return Emission((*own, *terms, *others), plain, others, history, ahead)

    @cached_property
    def old_terms(self) -> tuple[list[Term], History | None]:
        """Those that read the population's history, given it in the units' old scales."""
        drift, history = self.drift, self.drift.emission.history
        if history is None:
            return [], None
        now = drift.newer.columns(drift.known.shape[1], self.trusted)
        read = np.arange(len(now)) if history.columns is None else history.columns
        columns = np.append(now, -1)[read]
        if (columns < 0).mean() > MOST_MISSING:
            return [], None
        gain, offset = (part[columns] for part in self.findings.scaling)
        centre, scale = gain * history.centre + offset, gain * history.scale + 1e-300
        if history.root:
            before, after = (
                _root_moments(g * drift.known[:, read], drift.visits) for g in (1, gain)
            )
            centre = history.centre * after[0] / before[0]
            scale = (history.scale - ROOT_FLOOR) * after[1] / before[1] + ROOT_FLOOR
        terms = [t for t in drift.emission.terms if not isinstance(t, Independent | SharedGain)]
        if drift.counts:  # the term of sensors may mix them, so that none can be taken out
            lost = (columns < 0) & (read >= 0)  # since the last adaptation
            terms = [t.without(lost) if isinstance(t, Correlated) else t for t in terms]
        return terms, replace(history, centre=centre, scale=scale, columns=columns)

    @cached_property
    def _history(self) -> tuple[History, np.ndarray]:
        """That of the units that vary, and their scores."""
        drift = self.drift
        history = History.fit(self.activity, drift.counts, self.merit)
        if drift.dynamics.on_nodes:
            history = replace(history, directions=history.directions[:, :0])
        scores = history.read(
            Bins(self.activity.astype(np.float32)), drift.newer.steps, False
        ).scores
        assert scores is not None
        return history, scores

    def new_terms(
        self, as_curves: Callable[[np.ndarray], Curves], firmness: float = 1.0
    ) -> tuple[list[Term], History]:
        """The noise that the units share, as it is now."""
        drift, (history, scores) = self.drift, self._history

        def tune(values: np.ndarray, white: bool) -> tuple[Curves, np.ndarray]:
            table = retuned(0.0, drift.features, self.sites, values)
            return as_curves(table), table

        weights = 1.0 * ~np.isnan(scores[:, 0])
        term = fit_correlated(scores, len(history.centre), self.sites, weights, tune, sensors=False)
        old = sum(each.weight for each in drift.emission.terms if isinstance(each, Correlated))
        busy = np.median(drift.visits @ self.curves) >= BUSY or not drift.counts
        whole = np.clip(1.0, drift.plain.weight, firmness * drift.plain.weight)
        return [replace(term, weight=float(whole) if busy else old)], history


def _root_moments(rates: np.ndarray, visits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of the roots of Poisson counts, over all states."""
    known, counts = np.geomspace(1e-4, 50, 80), np.arange(120)
    lack = np.sqrt(known) - stats.poisson.pmf(counts, known[:, None]) @ np.sqrt(counts)
    roots = np.sqrt(rates) - np.interp(np.log(rates), np.log(known), lack)
    mean = visits @ np.where(rates < known[0], rates, roots)
    return mean, np.sqrt(np.maximum(visits @ rates - mean**2, 1e-12))
