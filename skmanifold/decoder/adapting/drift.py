"""How well each unit's curve still predicts it, from where the other units put the label."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skmanifold.backend import Backend
from skmanifold.decoder.adapting.findings import Findings
from skmanifold.decoder.adapting.frame import Frame
from skmanifold.decoder.adapting.newer import Newer
from skmanifold.decoder.adapting.retuning import Change, Scaling, as_rates, directions, halves
from skmanifold.decoder.expectation import expect
from skmanifold.decoder.fitted import Fitted
from skmanifold.decoder.methods.base import Model
from skmanifold.emissions.base import Bins, Places
from skmanifold.emissions.correlated import Correlated
from skmanifold.emissions.emission import Emission
from skmanifold.emissions.independent import Independent
from skmanifold.neighbours import membership, nearest
from skmanifold.posteriors.smoother import Smoother
from skmanifold.rows import picked, runs_of
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import Tabulated
from skmanifold.tuning.sites import Sites

# Units are held out in this many groups, on about this many rows from this many parts.
GROUPS, JUDGED_ROWS, JUDGED_PARTS = 3, 3000, 8
# A population has drifted if its curves explain less than this share of what they could. Within one
# real recording they explain two thirds or more.
DRIFTED = 0.55
# Labels of more dimensions than nodes cover are mostly new places, which no node fits. That alone
# takes the share to about -1, and changed units to -5.
DRIFTED_IF_SCATTERED = -2.0
# Without labels, the units that still fit under their names must hold this share of what the old
# ones could explain. A few can pass for their neighbours, so all of those that fit must hold more.
ANCHORED, ANCHORED_IF_FEW = 0.15, 0.5
# However units are mixed up, some turn of the map leaves about this many under their names, and
# the search for their cells finds it. They hold this share at most.
KEPT_BY_LUCK, MOST_BY_LUCK = 3.0, 0.35
# If this share of the units seem to be other cells, by the roots of their spikes, they have more
# likely misled each other, as where training missed much of the space.
ASTRAY = 0.55
# Fewer tuned units than this cannot check each other.
HANDFUL = 6
# Labels alone set off an adaptation if moving their frame leaves less than this share of the error.
SHIFTED = 0.85
# Units are judged again by those that are trusted, until few change sides, up to this many times.
SETTLING_ROUNDS = 3
# The inducing points of the smooth part of a change.
INDUCING = 200
# Scans need agree only this well, as their rows are pooled.
ROUGH = 0.05
# Each bin of a gap costs as much as dozens of rows, so they start afresh after this many.
LONGEST_GAP = 4
# A state's rows are shared among this many states of another chain.
ALIKE = 2

#: Groups of units, each with the sites where the others put the rows.
type Placed = list[tuple[np.ndarray, Sites]]


class Drift:
    """A fit beside newer rows. Tables of curves are (states, the units of those rows)."""

    def __init__(self, fitted: Fitted, newer: Newer, device: str) -> None:
        self.fitted, self.newer, self.backend = fitted, newer, Backend(rough=ROUGH, device=device)
        self.dynamics, self.emission = fitted.model.dynamics, fitted.model.emission
        self.plain, self.counts = self.emission.plain, newer.screen.counts
        self.states = Smoother(self.emission, self.dynamics, self.backend).states
        self.known = self.table(self.plain, self.states)
        self.old = self.carried(self.known)
        # The sources by name or column, before any unit is recognised as another cell.
        self.named = newer.source
        variance = self.plain.likelihood.variance(self.states.moments(self.plain.curves).mean)
        self.noise = self.visits @ np.broadcast_to(variance.cpu().numpy(), self.known.shape)
        # Where nodes are only a start for Gaussian inference, a curve varies within each.
        self.smear: Any = getattr(fitted.model.inference, "smear", 0.0)

    @staticmethod
    def table(term: Independent | Correlated, places: Places) -> np.ndarray:
        return places.moments(term.curves).mean.cpu().numpy()

    @cached_property
    def visits(self) -> np.ndarray:
        """The share of training in each state."""
        if not self.dynamics.on_nodes:
            return self.dynamics.initial
        visits = self.dynamics.at_states(self.fitted.motion.visits.sum(axis=0))
        return (visits + 1e-3 * visits.mean()) / (1.001 * visits.sum())

    @cached_property
    def labels(self) -> np.ndarray:
        """Each state's mean label, in the embedding at unit size."""
        manifold, nodes = self.dynamics.grid.manifold, self.dynamics.grid.nodes
        return self.dynamics.at_states(manifold.embed(nodes) / manifold.size(nodes))

    def carried(self, table: np.ndarray) -> np.ndarray:
        """Old units' curves in the new units' order. That of a new unit is flat."""
        level = np.ma.masked_invalid(self.newer.activity).mean(axis=0).filled(1)
        return np.where(self.newer.source < 0, level, table[:, self.newer.source])

    def scaling(self, activity: np.ndarray, visits: np.ndarray, units: np.ndarray) -> Scaling:
        """Of these units, given their activity in rows that visit the states in these shares."""
        source = self.newer.source[units]
        noise = None if self.counts else (self.noise + self.smear)[source]
        gain, offset = Scaling.fit(activity, self.old[:, units], visits, noise)
        return Scaling(np.where(source < 0, 1, gain), np.where(source < 0, 0, offset))

    def directions(self, points: np.ndarray, tuned: np.ndarray, visits: np.ndarray) -> np.ndarray:
        """Those in which curves at these points may change, given curves that are there."""
        curves, dimension = self.fitted.curves, self.dynamics.grid.dimension
        bases = Bases(curves.kernel, points, dimension, INDUCING, self.backend.like.device)
        smooth = bases.at(curves.length_scale, bases.sites.new_tensor(visits)).whitened
        return directions(tuned, smooth.cpu().numpy(), visits)

    @cached_property
    def features(self) -> np.ndarray:
        """The directions at the states."""
        shared = [term for term in self.emission.terms if isinstance(term, Correlated)]
        tuned = [self.known / np.sqrt(self.noise), *(self.table(t, self.states) for t in shared)]
        return self.directions(self.states.points.cpu().numpy(), np.hstack(tuned), self.visits)

    def expect(self, emission: Emission, activity: np.ndarray, steps: np.ndarray) -> Sites:
        return expect(*self._to_scan(emission, activity, steps))[0]

    def weigh(self, emission: Emission) -> tuple[Sites, float]:
        """Where it puts all the newer rows, and their log-probability."""
        smoother, bins, steps = self._to_scan(emission, self.newer.activity, self.newer.steps)
        sites, log_evidence = expect(smoother, bins, steps)
        return sites, log_evidence + smoother.likelihood.log_base(bins, len(steps))

    def _to_scan(
        self, emission: Emission, activity: np.ndarray, steps: np.ndarray
    ) -> tuple[Smoother, Bins, np.ndarray]:
        smoother = Smoother(emission, self.dynamics, self.backend)
        bins = emission.read(Bins(activity), steps, self.fitted.lag)
        return smoother, bins, np.where(steps > LONGEST_GAP, np.inf, steps)

    def examine(self, start: Scaling | None = None, trusted: np.ndarray | bool = True) -> Findings:
        """With the label placed by the `trusted` units' old curves, after any rescaling."""
        rows, steps = runs_of(self.newer.steps, JUDGED_ROWS, JUDGED_PARTS)
        activity, n_units = self.newer.activity[rows], len(self.newer.source)
        emission, given = self._as_of_old(activity, start)
        placed, group_of = [], np.argsort(np.argsort(self.newer.source)) % GROUPS
        for group in range(min(GROUPS, n_units)):
            units, others = np.flatnonzero(group_of == group), group_of != group
            columns = self.newer.columns(self.known.shape[1], others & trusted)
            placed.append((units, self.expect(emission, picked(given, columns), steps)))
        return self._judge_all(placed, activity)

    def _judge_all(self, placed: Placed, activity: np.ndarray) -> Findings:
        parts = [(units, *self._judge(sites, activity[:, units], units)) for units, sites in placed]
        units, *found = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        frozen, rescaled, best, gain, offset, curves = (
            part[..., units.argsort()] for part in found
        )
        return Findings(frozen, rescaled, best, Scaling(gain, offset), curves, len(activity))

    def trusted(self, findings: Findings) -> np.ndarray:
        """The units whose old curves still hold, once they are rescaled."""
        return ~(findings.falls_short(findings.rescaled) | self.newer.silent)

    @cached_property
    def findings(self) -> Findings:
        return self.examine()

    @property
    def drifted(self) -> bool:
        covered = self.dynamics.grid.covers_manifold
        return self.findings.fit < (DRIFTED if covered else DRIFTED_IF_SCATTERED)

    @property
    def anchored(self) -> bool:
        """Whether enough units keep their tuning to say where the label is."""
        found, old = self.settled, self.named >= 0
        held = np.where(self.trusted(found) & old & (self.newer.source >= 0), found.rescaled, 0)
        whole = found.attainable[old].clip(0).sum()
        if self.has_few_units and held.sum() < ANCHORED_IF_FEW * whole:
            return False
        kept, share = self.newer.source == self.named, ANCHORED
        if not kept.all():
            if np.average(~kept, weights=np.sqrt(np.nansum(self.newer.activity, axis=0))) > ASTRAY:
                return False
            share = np.clip(KEPT_BY_LUCK / self._n_tuned, ANCHORED, MOST_BY_LUCK)
        return bool(held[kept].sum() > max(share * whole, found.chance))

    @property
    def _n_tuned(self) -> float:
        """How many units hold the tuning: the participation ratio of their shares."""
        shares = self.settled.attainable.clip(0)
        return float(shares.sum() ** 2 / (shares**2).sum()) if shares.any() else np.inf

    @property
    def has_few_units(self) -> bool:
        return self._n_tuned < HANDFUL

    @cached_property
    def settled(self) -> Findings:
        """Findings that the units which have changed no longer distort.

        Curves that are far off place the label too badly to be rescaled by. The mean activity does
        better then, if the behaviour was much as in training.
        """
        means = self.scaling(self.newer.activity, self.visits, np.arange(len(self.newer.source)))
        best = max(self.findings, self.examine(means, ~self.newer.silent), key=Findings.total)
        found, trusted = best, ~self.newer.silent
        for _ in range(SETTLING_ROUNDS):
            if (self.trusted(found) != trusted).mean() < 0.1:
                break
            found = self.examine(found.scaling, trusted := self.trusted(found))
            best = max(best, found, key=Findings.total)
        return best

    def as_cells(
        self, source: np.ndarray, sure: np.ndarray, placed: Placed, activity: np.ndarray
    ) -> Drift:
        """With its units taken for these old ones, and settled on this placing of some rows."""
        other = Drift(self.fitted, self.newer._replace(source=source), self.backend.device)
        other.named = self.named
        other.settled = other._judge_all(placed, activity)._replace(sure=sure)
        return other

    def of_companion(self, model: Model, sites: Sites) -> tuple[Drift, Sites]:
        """For another chain, with the same findings and these rows at the states most like them."""
        other = Drift(replace(self.fitted, model=model), self.newer, self.backend.device)
        other.settled = self.settled
        own, theirs = (each.signatures(self.noise) for each in (self, other))
        like = nearest(own, theirs, ALIKE)[0]
        shares = sites.shares @ membership(like, np.full(like.shape, 1 / ALIKE), len(theirs))
        return other, Sites(other.states.points.cpu().numpy(), shares, like[sites.nearest, 0])

    def signatures(self, noise: np.ndarray) -> np.ndarray:
        """What all chains know of a state: its label and the old tuning, each at unit spread."""
        parts = [part - self.visits @ part for part in (self.labels, self.known / np.sqrt(noise))]
        return np.hstack([part / np.sqrt((self.visits @ part**2).sum() + 1e-300) for part in parts])

    @cached_property
    def as_before(self) -> Sites:
        """Where the old model puts the rows, by the units that are not silent."""
        newer = self.newer._replace(
            source=np.where(self.newer.source < 0, self.named, self.newer.source)
        )
        activity = picked(newer.activity, newer.columns(self.known.shape[1], ~newer.silent))
        emission = self.emission if np.ndim(self.smear) == 0 else self._as_of_old(activity, None)[0]
        return self.expect(emission, activity, newer.steps)

    def new_frame(self, labels: np.ndarray) -> Frame | None:
        """That of these labels, if the old model's answers are plainly in another.

        Scattered nodes are so far from any new label that their error would always look like one.
        """
        if np.isnan(labels).all() or not self.dynamics.grid.covers_manifold:
            return None
        frame = Frame.fit(self.fitted.motion, self.at_nodes(self.as_before).shares, labels)
        known, grid = labels[~np.isnan(labels[:, 0])], frame.grid
        # Where a curve varies within a node, a shift of less than one may be the nodes' own error.
        least = np.linalg.norm(grid.spacing) if np.ndim(self.smear) else 0
        moved = grid.manifold.distance(frame.moved(known), known).mean()
        return frame if frame.left < SHIFTED and moved > least else None

    def at_nodes(self, sites: Sites) -> Sites:
        """The rows' shares of the nodes, from those of the states."""
        shares, grid, likeliest = sites.shares, self.dynamics.grid, np.arange(len(sites.points))
        for factor in map(sparse.csr_array, self.dynamics.to_nodes):
            shares, likeliest = shares @ factor, factor.argmax(axis=1)[likeliest]
        points = self.fitted.curves.kernel.coordinates(grid.manifold.embed(grid.nodes))
        return Sites(points, shares, likeliest[sites.nearest])

    def _as_of_old(
        self, activity: np.ndarray, start: Scaling | None
    ) -> tuple[Emission, np.ndarray]:
        """Independent noise around the old units' curves, and the activity that it is to read."""
        plain = self.plain
        if start and self.counts:
            gain = np.append(start.gain, 1)[self.newer.columns(self.known.shape[1])]
            plain = replace(plain, curves=Tabulated.exactly(plain.curves.kernel, self.known * gain))
        elif start:
            activity = (activity - start.offset) / np.where(start.gain > 0, start.gain, np.nan)
        return Emission((plain,), plain).simplified(smear=self.smear), activity

    def _judge(self, sites: Sites, activity: np.ndarray, units: np.ndarray) -> list[np.ndarray]:
        """The parts of `Findings` for units that had no say in these sites."""
        old, present, visits = (
            self.old[:, units],
            ~np.isnan(activity),
            sites.rows(np.ones(len(activity))),
        )
        scaling, expected = self.scaling(activity, visits, units), sites.shares @ old
        residuals = np.nan_to_num(activity - scaling(expected))
        design, sets = (sites.shares @ self.features).astype(np.float32), halves(len(activity))
        change = Change.fit(
            [(design[rows].T @ design[rows]).astype(float) for rows in sets],
            [design[rows].T @ residuals[rows] for rows in sets],
            self.visits @ scaling(old) if self.counts else None,
        )
        total = np.ma.masked_invalid(activity).var(axis=0).filled(0) * present.sum(axis=0)
        left, frozen = (residuals**2).sum(axis=0), np.nansum((activity - expected) ** 2, axis=0)
        # A unit that has gone quiet is judged by what it should have done.
        scale = np.maximum(total, (present * expected).sum(axis=0)) if self.counts else total
        best = np.minimum(frozen, left - change.gain)
        shares = [(total - part) / (scale + 1e-300) for part in (frozen, left, best)]
        curves = scaling(old) + self.features @ change.weights
        curves = as_rates(curves, scaling(old), self.visits) if self.counts else curves
        return [*(np.maximum(share, -1) for share in shares), *scaling, curves]
