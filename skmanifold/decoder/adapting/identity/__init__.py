"""Which of the old cells each unit now is, if any.

From day to day a sorter may put one cell's spikes in another's column. A sparse cell's curve is far
better had from training than learned again without labels, so it pays to recognise the cell. The
best matching lets a unit vouch for itself, so each is then checked where the others put the label.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from skmanifold.decoder.adapting.drift import JUDGED_PARTS, JUDGED_ROWS, Drift, Placed
from skmanifold.decoder.adapting.emission import BUSY
from skmanifold.decoder.adapting.identity.matching import TWICE, Matcher, lifted, log_ratios
from skmanifold.decoder.adapting.retuning import halves
from skmanifold.emissions.emission import Emission
from skmanifold.likelihoods import Poisson
from skmanifold.rows import runs_of
from skmanifold.tuning.curves import Tabulated

# The cost is the square of the units, and this many place the label well whatever a few of them do.
# Busy ones are not tried either: their curves are soon learned again.
MOST_UNITS = 300
# The units are checked in this many groups. This share of the others' spikes may fall anywhere.
GROUPS, PLACING_FLOOR = 4, 0.25
# A curve that is learned anew, in this many directions, also fits the placing's own errors. So its
# score counts this much. Its prior is worth one of these numbers of rows.
FRESH_RANK, FRESH_SHARE, STIFFNESSES = 48, 0.7, np.array([8.0, 32, 128, 512, 1e9])
# If it still wins by this much, in log-probability, the unit is not the cell of its match.
EVIDENCE = 0.5
# A unit stays as it was named if that cell has this share of the score of its match.
HOLDS = 0.6


def recognised(drift: Drift) -> Drift:
    """With each unit's source as the rows show it, if the units are sparse and not too many."""
    activity, named, live = drift.newer.activity, drift.newer.source, ~drift.newer.silent
    if not (drift.counts and live.any()) or max(len(named), drift.known.shape[1]) > MOST_UNITS:
        return drift
    if np.ma.median(np.ma.masked_invalid(activity).mean(axis=0)) >= BUSY:
        return drift
    matcher = Matcher(drift)
    matched, levels = matcher.best()
    rows, steps = runs_of(drift.newer.steps, JUDGED_ROWS, JUDGED_PARTS)
    rates = levels * lifted(matcher.shapes[:, matched], PLACING_FLOOR)
    placed = _placed(drift, rates, activity[rows], steps)
    scores, fresh = np.zeros((len(named), matcher.shapes.shape[1])), np.zeros(len(named))
    for units, sites in placed:
        counts = matcher.counts[np.ix_(rows, units)] * matcher.worth[units]
        scores[units] = counts.T @ log_ratios(sites.shares @ matcher.shapes)
        design = sites.shares @ drift.features[:, -FRESH_RANK:]
        fresh[units] = FRESH_SHARE * _score_fresh(design, counts)

    matched, every = _parted(matched, named, live, scores[:, :-1]), np.arange(len(named))
    as_named, as_matched = scores[every, named], scores[every, matched]
    stays = (named >= 0) & (matched >= 0) & (as_named > np.minimum(HOLDS * as_matched, as_matched))
    novel = fresh - np.maximum(as_matched, 0) > EVIDENCE
    source = np.where(stays | (matched == named), named, np.where(novel, -1, matched))
    source[(matched != named) & (scores[every, source] < 0)] = -1  # no better than no tuning
    sure = live & (source >= 0) & (source == matched) & ~novel
    return drift.as_cells(source, sure, placed, activity[rows])


def _placed(drift: Drift, rates: np.ndarray, activity: np.ndarray, steps: np.ndarray) -> Placed:
    """By units with these rates at the states. The busiest are in different groups."""
    group_of, placed = np.argsort(np.argsort(-drift.visits @ rates, kind="stable")) % GROUPS, []
    for group in np.unique(group_of):
        others = (group_of != group) & ~drift.newer.silent
        curves = Tabulated.exactly(drift.plain.curves.kernel, rates[:, others])
        emission = Emission.alone(replace(drift.plain, likelihood=Poisson(), curves=curves))
        sites = drift.expect(emission, activity[:, others], steps)
        placed.append((np.flatnonzero(group_of == group), sites))
    return placed


def _parted(
    matched: np.ndarray, named: np.ndarray, live: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """With a unit that has joined another's cell on a free one, if that scores nearly as well.

    The search is too coarse to tell close neighbours apart.
    """
    matched = matched.copy()
    for unit in np.flatnonzero((matched >= 0) & (matched != named)):
        holders = np.bincount(matched[live & (matched >= 0)], minlength=scores.shape[1])
        free = np.where(holders == 0, scores[unit], -np.inf)
        if holders[matched[unit]] > 1 and free.max() > scores[unit, matched[unit]] - TWICE:
            matched[unit] = free.argmax()
    return matched


def _score_fresh(design: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """That of each unit's ridge regression on the design, in held-out blocks."""
    changes, scores = counts / (counts.mean(axis=0) + 1e-9) - 1, 0.0
    for half in halves(len(counts)):
        values, vectors = linalg.eigh(design[half].T @ design[half])
        cross = vectors.T @ (design[half].T @ changes[half])
        trials = vectors @ (cross / (values[:, None] + STIFFNESSES[:, None, None]))
        rates = np.maximum(1 + design[~half] @ trials, 1e-9)
        scores += (counts[~half] * log_ratios(rates)).sum(axis=1)
    return np.max(scores, axis=0)
