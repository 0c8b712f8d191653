"""The search for the old cells that explain the newer units best, all taken together.

A matching has each unit's old cell, or -1. A move gives one unit another cell. Tables of cells have
a last column for a unit that is none of them, and so has no tuning.
"""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from skmanifold.decoder.adapting.drift import Drift
from skmanifold.decoder.adapting.identity.sketch import Sketch
from skmanifold.decoder.adapting.retuning import GAIN_SPIKES

# The prior chances that a unit is the cell that it was, and that it is none of the old ones.
SAME, NONE = 0.75, 0.1
# What it costs, in log-probability, to have a cell in one more column.
TWICE = 4.0
# The log of a cell's gain has about this deviation.
GAIN_SPREAD = 0.6
# This share of a unit's spikes may fall anywhere, and this share of the rows go as in training.
FLOOR, AS_TRAINED = 0.05, 0.05
# Bins are far from independent, so each counts this much, and less for a unit that bursts.
TEMPERING = 0.6
# Each sweep weighs this many moves. It follows up the best few, for up to this many steps.
SWEEPS, PROPOSED, FOLLOWED, CLIMBS = 3, 160, 16, 6
# Of more units than this none has much say, so they are left out in this many groups.
MANY = 64


class Matcher:
    """A unit's spikes each count for its `worth`. `shapes` are the cells' curves at unit mean."""

    def __init__(self, drift: Drift) -> None:
        self.named, self.live, self.sketch = drift.newer.source, ~drift.newer.silent, Sketch(drift)
        counts = np.ma.masked_invalid(drift.newer.activity)
        self.means, self.n_rows = drift.visits @ drift.known, counts.count(axis=0)
        self.rates = (counts.sum(axis=0).filled(0) + 0.5) / (self.n_rows + 0.5)
        self.counts = counts.filled(self.rates)
        dispersion = np.maximum(counts.var(axis=0).filled(0) / self.rates, 1)
        self.worth = self.live * TEMPERING / dispersion
        self.shapes = np.column_stack([drift.known / self.means, np.ones(len(drift.known))])
        self._merged = (self.sketch.merging @ self.shapes).astype(np.float32)
        self._features = self.sketch.pooled(np.c_[self.counts * self.worth, np.ones(len(counts))])

    def best(self) -> tuple[np.ndarray, np.ndarray]:
        """The matching, and each unit's rate had the rows gone where training did.

        Among few, two units that have changed can each keep the other on a wrong cell. So the
        search runs again with all that it changed unmatched.
        """
        found = [self._search(self.named)]
        if (changed := found[0][1] != self.named).any() and self.live.sum() <= MANY:
            found.append(self._search(np.where(changed, -1, self.named)))
        _, matching, visits = max(found, key=lambda each: each[0])
        return matching, self.rates / (visits @ self._merged)[matching]

    def _search(self, matching: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The score of the matching that it comes to, that, and where it has the rows go."""
        visits = self.sketch.visits
        for _ in range(SWEEPS):
            start, (units, cells, visits) = matching, self._propose(matching, visits)
            scores = self._scores(np.vstack([start, self._moved(start, units, cells)]), visits)
            order = np.argsort(-scores[1:])
            firsts = order[np.sort(np.unique(units[order], return_index=True)[1])]
            gainful = firsts[scores[1:][firsts] > scores[0]]
            # Of many units, many may have changed. So the best 1, 2, ... moves are made together.
            together = np.tile(start, (len(gainful), 1))
            for i, move in enumerate(gainful):
                together[i:, units[move]] = cells[move]
            followed = np.union1d(order[:FOLLOWED], gainful)
            score, matching = self._climb(start, together, units[followed], cells[followed], visits)
            if (matching == start).all():
                break
        return score, matching, visits

    def _propose(
        self, matching: np.ndarray, visits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Moves that are likely where the other units put the rows, and where all of them do."""
        live = np.flatnonzero(self.live)
        groups = [np.arange(first, len(live), MANY) for first in range(min(MANY, len(live)))]
        variants = np.tile(matching, (len(groups) + 1, 1))
        variants[np.arange(len(live)) % MANY, live] = -1
        *without, whole = self.sketch.posteriors(self._features, self._weights(variants, visits))
        visits = (1 - AS_TRAINED) * whole.mean(axis=0) + AS_TRAINED * self.sketch.visits
        hints = self._prior(visits)[live]
        for group, placed in zip(groups, without, strict=True):
            hints[group] += self._features[:, live[group]].T @ log_ratios(placed @ self._merged)
        present = np.arange(len(live)), matching[live]
        hints -= hints[present][:, None]
        hints[present] = -np.inf
        likely = np.argsort(-hints, axis=None)[: min(PROPOSED, hints.size - len(live))]
        units, cells = np.unravel_index(likely, hints.shape)
        return live[units], np.where(cells < len(self.means), cells, -1), visits

    def _climb(
        self,
        matching: np.ndarray,
        others: np.ndarray,
        units: np.ndarray,
        cells: np.ndarray,
        visits: np.ndarray,
    ) -> tuple[float, np.ndarray]:
        """To the best of these moves or other matchings, and on from there by the moves."""
        for _ in range(CLIMBS):
            near = (self._moved(matching, units, cells, swap) for swap in (False, True))
            trials = np.unique(np.vstack([matching, others, *near]), axis=0)
            scores = self._scores(trials, visits)
            start, matching, others = matching, trials[scores.argmax()], others[:0]
            if (matching == start).all():
                break
        return scores.max(), matching

    def _moved(
        self, matching: np.ndarray, units: np.ndarray, cells: np.ndarray, swap: bool = False
    ) -> np.ndarray:
        """A matching for each move. With `swap`, whichever unit had the cell takes the mover's."""
        displaced = swap & (matching == cells[:, None]) & (matching >= 0) & self.live
        matchings = np.where(displaced, matching[units, None], matching)
        matchings[np.arange(len(units)), units] = cells
        return matchings

    def _scores(self, matchings: np.ndarray, visits: np.ndarray) -> np.ndarray:
        """The log-probability of each, with that of the rows."""
        held = np.sort(matchings[:, self.live], axis=1)
        twice = ((held[:, 1:] == held[:, :-1]) & (held[:, 1:] >= 0)).sum(axis=1)
        prior = self._prior(visits)[np.arange(len(self.live)), matchings].sum(axis=1)
        evidence = self.sketch.evidence(self._features, self._weights(matchings, visits))
        return evidence + prior - TWICE * twice

    def _weights(self, matchings: np.ndarray, visits: np.ndarray) -> np.ndarray:
        """Of Poisson's likelihood, at gains that give each unit its rate over these visits."""
        shapes = lifted(self._merged, FLOOR)
        shapes /= visits @ shapes
        totals = shapes[:, matchings] @ (self.rates * self.worth).astype(np.float32)
        return np.concatenate([np.log(shapes)[:, matchings].transpose(2, 0, 1), -totals[None]])

    def _prior(self, visits: np.ndarray) -> np.ndarray:
        """(units, cells): by their names, and by the gain that each would take."""
        expected = np.outer(self.n_rows, self.means * (visits @ lifted(self._merged, FLOOR))[:-1])
        gains = ((self.rates * self.n_rows)[:, None] + GAIN_SPIKES) / (expected + GAIN_SPIKES)
        plausible, n_cells = stats.t.logpdf(np.log(gains), 5, scale=GAIN_SPREAD), len(self.means)
        same = self.named[:, None] == np.arange(n_cells)
        cells = plausible + np.log(np.where(same, SAME, (1 - SAME - NONE) / n_cells))
        return np.column_stack([cells, logsumexp(plausible, axis=1) + np.log(NONE / n_cells)])


def lifted(shapes: np.ndarray, floor: float) -> np.ndarray:
    return (1 - floor) * shapes + floor


def log_ratios(rates: np.ndarray) -> np.ndarray:
    """What a spike in each row says for these rates, at any gain, against a constant one."""
    return np.log(lifted(rates / rates.mean(axis=-2, keepdims=True), FLOOR))
