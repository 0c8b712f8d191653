"""Which of the old cells each unit now is, if any.

From day to day a sorter may put one cell's spikes in another's column. A sparse cell's curve is far
better had from training than learned again without labels, so it pays to recognise the cell. Each
group of units in turn is tried against every old curve, where the other groups put the label.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, stats
from scipy.special import logsumexp, softmax

from skmanifold.decoder.adapting.drift import JUDGED_PARTS, JUDGED_ROWS, Drift
from skmanifold.decoder.adapting.emission import BUSY
from skmanifold.decoder.adapting.retuning import GAIN_SPIKES, halves
from skmanifold.emissions.emission import Emission
from skmanifold.likelihoods import Poisson
from skmanifold.rows import runs_of
from skmanifold.tuning.curves import Tabulated
from skmanifold.tuning.sites import Sites

# The cost is the square of the units, and this many place the label well whatever a few of them do.
# Busy ones are not tried either: their curves are soon learned again.
MOST_UNITS = 300
# The units are tried this many times, in this many groups that differ each time.
ROUNDS, GROUPS = 3, 4
# The prior chances that a unit is the cell that it was, and that it is none of the old ones.
SAME, NONE = 0.75, 0.1
# The log of a cell's gain has about this deviation.
GAIN_SPREAD = 0.6
# This share of a unit's spikes may fall anywhere, as it places the label and as it is tried.
PLACING_FLOOR, TRYING_FLOOR = 0.25, 0.1
# Bins are far from independent, so each counts this much.
TEMPERING = 0.3
# A curve that is learned anew, in this many directions, also fits the placing's own errors. So its
# score counts this much. Its prior is worth one of these numbers of rows.
FRESH_RANK, FRESH_SHARE, STIFFNESSES = 48, 0.7, np.array([8.0, 32, 128, 512, 1e9])
# At these chances a unit takes a cell's curve as it is, takes it as a prior, or gives it up.
SURE, LIKELY, UNLIKELY = 0.9, 0.5, 0.1
# A unit stays as it was unless its spikes, and not just its rate, speak against that by this much,
# and its own curve has under this share of the best score.
EVIDENCE, HOLDS = 1.0, 0.5
# A unit is weighty if it has this share of all the units' best scores.
WEIGHTY = 0.04
# If this share of the units seem to be other cells, by the roots of their rates, they have more
# likely misled each other: a cell's rate misleads where the rows keep to part of the space.
ASTRAY = 0.4


def recognised(drift: Drift) -> Drift:
    """With each unit's source as the rows show it, if the units are sparse and not too many."""
    activity = drift.newer.activity
    if not drift.counts or max(activity.shape[1], drift.known.shape[1]) > MOST_UNITS:
        return drift
    if np.ma.median(np.ma.masked_invalid(activity).mean(axis=0)) >= BUSY:
        return drift
    rows, steps = runs_of(drift.newer.steps, JUDGED_ROWS, JUDGED_PARTS)
    beliefs = _Beliefs(drift, activity[rows], steps)
    rank = np.argsort(np.argsort(-beliefs.rates, kind="stable"))
    for turn in range(ROUNDS):
        if turn == ROUNDS - 1:
            beliefs.restore()
        group_of = (rank + rank // GROUPS * turn) % GROUPS  # which parts the busiest units
        groups = [np.flatnonzero(group_of == group) for group in np.unique(group_of)]
        placed = [(units, beliefs.revise(units)) for units in groups]
    source, sure = beliefs.verdict()
    changed = (source != drift.named) & (drift.named >= 0)
    found = drift.as_cells(source, sure, placed, beliefs.activity)
    astray = np.average(changed, weights=np.sqrt(beliefs.rates)) > ASTRAY
    # A handful that disagree so are no safer as they were named. They are left to fail as anchors.
    return drift if astray and not found.has_few_units else found


class _Beliefs:
    """Tables are (units, old cells), with a last column for a unit that is none of them."""

    def __init__(self, drift: Drift, activity: np.ndarray, steps: np.ndarray) -> None:
        self.drift, self.activity, self.steps = drift, activity, steps
        counts, means = np.ma.masked_invalid(activity), drift.visits @ drift.known
        self.counts, self.live = counts.filled(0), ~drift.newer.silent
        spikes, n_rows = self.counts.sum(axis=0), counts.count(axis=0)
        self.rates = (spikes + 0.5) / (n_rows + 0.5)
        self.levels = self.rates.copy()  # as they would be, had the rows gone where training did
        self.worth = TEMPERING / np.maximum(counts.var(axis=0).filled(0) / self.rates, 1)
        self.shapes = np.column_stack([drift.known / means, np.ones(len(drift.known))])

        gains = (spikes[:, None] + GAIN_SPIKES) / (np.outer(n_rows, means) + GAIN_SPIKES)
        plausible = stats.t.logpdf(np.log(gains), 5, scale=GAIN_SPREAD)
        same = drift.newer.source[:, None] == np.arange(len(means))
        cells = plausible + np.log(np.where(same, SAME, (1 - SAME - NONE) / len(means)))
        none = logsumexp(plausible, axis=1) + np.log(NONE / len(means))
        self.prior = np.column_stack([cells, none])
        self.scores = np.zeros_like(self.prior)
        self.chances = self._weigh()

    def _weigh(self) -> np.ndarray:
        """Units compete for a cell, as it is seldom in two columns."""
        chances = softmax(self.prior + self.scores, axis=1)
        for _ in range(5):
            chances[:, :-1] /= np.maximum(chances[self.live, :-1].sum(axis=0), 1)
            chances /= chances.sum(axis=1, keepdims=True)
        return chances

    def _emission(self, units: np.ndarray, shapes: np.ndarray) -> Emission:
        plain = self.drift.plain
        curves = Tabulated.exactly(plain.curves.kernel, self.levels[units] * shapes)
        return Emission.alone(replace(plain, likelihood=Poisson(), curves=curves))

    def _place(self, units: np.ndarray, shapes: np.ndarray) -> Sites:
        """Where these units alone put the rows."""
        emission = self._emission(units, _lifted(shapes, PLACING_FLOOR))
        return self.drift.expect(emission, self.activity[:, units], self.steps)

    def _evidence(self, source: np.ndarray) -> float:
        units = np.flatnonzero(self.live)
        emission = self._emission(units, _lifted(self.shapes[:, source[units]], TRYING_FLOOR))
        return self.drift.weigh(emission, self.activity[:, units], self.steps)[1]

    def restore(self) -> None:
        """Forget the case against a weighty unit, if the rows are likelier with its own cell.

        The others cannot place the label where only such a unit fires, and so may misjudge it.
        """
        was, weights = self.drift.newer.source, self.scores.max(axis=1)
        source = self.chances.argmax(axis=1)
        doubted = np.flatnonzero((source != was) & (was >= 0) & (weights > WEIGHTY * weights.sum()))
        if not len(doubted):
            return
        best = self._evidence(source)
        for unit in doubted[np.argsort(-weights[doubted])]:
            trial = np.where(np.arange(len(was)) == unit, was, source)
            if (score := self._evidence(trial)) > best:
                source, best = trial, score
                self.scores[unit] = 0
        self.chances = self._weigh()

    def revise(self, units: np.ndarray) -> Sites:
        """Try these units at the sites that are returned, in which they had no say."""
        others = np.setdiff1d(np.flatnonzero(self.live), units)
        sites = self._place(others, self.shapes @ self.chances[others].T)
        counts, expected = self.counts[:, units], sites.shares @ self.shapes
        scores = counts.T @ _log_ratios(expected)
        design = sites.shares @ self.drift.features[:, -FRESH_RANK:]
        scores[:, -1] = FRESH_SHARE * _score_fresh(design, counts)
        self.scores[units] = self.worth[units, None] * scores
        self.chances = self._weigh()
        self.levels[units] = self.rates[units] / (self.chances[units] @ expected.mean(axis=0))
        return sites

    def verdict(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's old place or -1, and whether that is sure."""
        was, cells = self.drift.newer.source, self.chances[:, :-1]
        every = np.arange(len(was))
        best = np.where(cells.max(axis=1) > LIKELY, cells.argmax(axis=1), -1)
        own, rival = self.scores[every, was], self.scores[every, best]
        stays = ~self.live | (rival - own < EVIDENCE) | (was >= 0) & (own > HOLDS * rival)
        source = np.where(stays | (best < 0) & (self.chances[every, was] > UNLIKELY), was, best)
        return source, self.live & (source >= 0) & (cells[every, source] > SURE)


def _lifted(shapes: np.ndarray, floor: float) -> np.ndarray:
    return (1 - floor) * shapes + floor


def _log_ratios(rates: np.ndarray) -> np.ndarray:
    """What a spike in each row says for these rates, at any gain, against a constant one."""
    return np.log(_lifted(rates / rates.mean(axis=-2, keepdims=True), TRYING_FLOOR))


def _score_fresh(design: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """That of each unit's ridge regression on the design, in held-out blocks."""
    changes, scores = counts / (counts.mean(axis=0) + 1e-9) - 1, 0.0
    for half in halves(len(counts)):
        values, vectors = linalg.eigh(design[half].T @ design[half])
        cross = vectors.T @ (design[half].T @ changes[half])
        trials = vectors @ (cross / (values[:, None] + STIFFNESSES[:, None, None]))
        rates = np.maximum(1 + design[~half] @ trials, 1e-9)
        scores += (counts[~half] * _log_ratios(rates)).sum(axis=1)
    return np.max(scores, axis=0)
