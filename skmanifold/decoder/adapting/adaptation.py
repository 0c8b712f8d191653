"""The course of an adaptation: the new emission, the labels' frame, the regions."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from skmanifold.decoder.adapting.drift import Drift
from skmanifold.decoder.adapting.emission import RESHAPED, Readapted
from skmanifold.decoder.adapting.frame import Frame, are_wide
from skmanifold.decoder.fitted import Fitted, Renewal
from skmanifold.decoder.fitting.norms import measure_norms
from skmanifold.decoder.fitting.plain import rate_table
from skmanifold.decoder.methods.base import Model, Run
from skmanifold.decoder.methods.nodes import decode
from skmanifold.emissions.base import Bins, Places
from skmanifold.emissions.emission import Emission
from skmanifold.emissions.history import History
from skmanifold.monitor import Norms
from skmanifold.rows import runs_of, steps_of
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import TuningCurves
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.sites import Sites, Totals, merge
from skmanifold.tuning.unseen import Unseen

# Activity cannot show a slide of all tuning together. Once the curves have wholly changed, regions
# allow for one of this many times the posterior's own variance.
SLIDE = 0.4
# With this many labels, regions are calibrated on those instead, on up to this many rows.
FEWEST_TO_CALIBRATE, CHECKED_ROWS = 300, 3000


class Adapted(NamedTuple):
    """What decoding needs, and the mean error on any labels that were given."""

    fitted: Fitted
    norms: Norms
    unseen: Unseen | None
    error: float


class Adaptation:
    """`labels` has one for each of the newer rows, which is NaN where it is not known."""

    def __init__(self, drift: Drift, labels: np.ndarray, start: Sites | None = None) -> None:
        self.drift, self.fitted, self.newer, self.labels = drift, drift.fitted, drift.newer, labels
        self.grid, self.weights = drift.fitted.motion.grid, np.ones(len(labels))
        self.state = Readapted(drift, start)
        self.on_nodes = drift.at_nodes(self.state.sites)
        self.frame = Frame.fit(self.fitted.motion, self.on_nodes.shares, labels)

    @cached_property
    def _visits(self) -> np.ndarray:
        """The rows at each node, old and new."""
        return self.fitted.motion.visits.sum(axis=0) + self.on_nodes.rows(self.weights)

    @cached_property
    def _framed(self) -> tuple[Sites, Bases]:
        """The nodes that were visited, where the labels' frame now has them."""
        kernel, labels = self.fitted.curves.kernel, self.frame.nodes[self._visits > 0]
        sites = merge(kernel.coordinates(self.grid.manifold.embed(labels)), self.grid.dimension)
        device, inducing = self.drift.backend.like.device, self.fitted.curves.inducing
        return sites, Bases(kernel, sites.points, self.grid.dimension, None, device, inducing)

    def as_curves(self, table: np.ndarray, noise: np.ndarray | float, counts: bool) -> TuningCurves:
        """The Gaussian process that rows with these means at the nodes would give."""
        (sites, bases), seen = self._framed, self._visits > 0
        table, visits = table[: len(seen)][seen], self._visits[seen]
        totals: Totals = sites.totals(table, visits)
        squares = totals.squares + visits @ (table if counts else noise + 0 * table)
        return fit_tuning(bases, totals._replace(squares=squares), counts)

    @cached_property
    def curves(self) -> TuningCurves:
        """Of the labels."""
        drift, state, table = self.drift, self.state, self.state.curves
        if not drift.dynamics.on_nodes:
            places = Places(drift.states.points.new_tensor(self.on_nodes.points))
            known = drift.table(self.fitted.on_labels.plain, places)
            features = drift.directions(
                self.on_nodes.points, known / np.sqrt(drift.noise), self._visits
            )
            table = state.retune(known, features, self.on_nodes)
        curves = self.as_curves(table, getattr(state.likelihood, "noise", 0.0), drift.counts)
        # A table is only so fine, and a curve that has kept its shape needs none.
        source = np.where(state.steady & self.frame.is_identity, self.newer.source, -1)
        return curves.with_some_of(self.fitted.curves, source, *state.scaling)

    def _emissions(self) -> tuple[Emission, Emission]:
        """The model's own, and that for any walk on the labels."""
        state, old = self.state, self.fitted.on_labels.plain
        if not self.drift.dynamics.on_nodes:
            likelihood = state.noise_as(old.likelihood, state.sites)
            plain = Emission.alone(replace(old, likelihood=likelihood, curves=self.curves))
            return state.emission, plain
        rest = state.old_terms if self.frame.is_identity else ([], None)
        if state.anew:
            rest = state.new_terms(partial(self.as_curves, noise=1.0, counts=False))
        return (emission := state.assemble(self.curves, rest)), emission

    def result(self, watch_order: bool) -> Adapted:
        fitted, newer, (emission, on_labels) = self.fitted, self.newer, self._emissions()
        slopes = self.state.rescaled(fitted.resolution.slopes)
        resolution = fitted.resolution._replace(slopes=slopes)
        inferences = {
            name: each.smeared(resolution.smear(self.grid))
            for name, each in fitted.inferences.items()
        }
        dynamics = self.frame.applied_to(fitted.model.dynamics)
        model = Model(emission, dynamics, inferences[fitted.model.inference.name])
        companions = tuple(map(self._companion, fitted.companions))
        model, renewal, error = self._calibrated(model, companions)
        parts = on_labels, fitted.motion, resolution, inferences, fitted.reserve, fitted.resampling
        fitted = Fitted(model, fitted.lag, *parts, renewal, companions)

        places = self.drift.states.points.new_tensor(self.curves.inducing)
        table, places = rate_table(self.curves, places, self.on_nodes, self.weights)
        history = (
            History.fit(newer.activity, newer.screen.counts, self.state.merit)
            if watch_order
            else None
        )
        norms = measure_norms(newer.screen, table, newer.activity, newer.steps, history)
        unseen = Unseen.fit(self.curves, places, table.rates, on_labels.plain.likelihood)
        return Adapted(fitted, norms, unseen, error)

    def _companion(self, model: Model) -> Model:
        drift, start = self.drift.of_companion(model, self.state.sites)
        other = Adaptation(drift, self.labels, start)
        dynamics = other.frame.applied_to(model.dynamics)
        return replace(model, emission=other.state.emission, dynamics=dynamics)

    def _calibrated(
        self, model: Model, companions: tuple[Model, ...]
    ) -> tuple[Model, Renewal, float]:
        """With regions that allow for what is now unknown, or that the labels bear out."""
        known, lag, backend = ~np.isnan(self.labels[:, 0]), self.fitted.lag, self.drift.backend
        pool = np.flatnonzero(known | ~known.any())
        rows = pool[runs_of(self.newer.steps[pool], CHECKED_ROWS if known.any() else 600, 4)[0]]
        steps = steps_of(rows, self.newer.steps)
        fitted, labels = self.fitted, self.labels[rows]
        first = fitted.renewal or Renewal(
            fitted.inferences, fitted.model.calibration, 0, np.zeros(1)
        )
        chains = [
            (each, each.emission.read(Bins(self.newer.activity), self.newer.steps, lag).take(rows))
            for each in (replace(model, calibration=first.calibration), *companions)
        ]
        found = decode(chains, steps, lag, backend)
        error = float(self.grid.manifold.distance(found.mean, labels).mean()) if known.any() else 0
        share = max(first.share, SLIDE * min(1.0, self.drift.settled.reshaped / RESHAPED))
        spread = np.einsum("nii->i", found.covariance(np.arange(0, len(rows), 10))) * 10 / len(rows)
        renewal = first._replace(share=share, variance=share * self.grid.manifold.pool(spread))
        calibration = renewal.widened(model.inference, first.calibration)
        if (
            known.sum() >= FEWEST_TO_CALIBRATE
            and fitted.reserve
            and are_wide(fitted.motion, labels)
        ):
            run = Run(model, chains[0][1], steps, labels, np.arange(len(rows)), tuple(chains[1:]))
            calibration = model.inference.calibrate([run], lag, backend)
        return replace(model, calibration=calibration), renewal, error
