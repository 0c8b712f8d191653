"""The decoder's two steps in turn: curves from a posterior, and a posterior from the curves."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skmanifold.backend import Backend
from skmanifold.decoder.expectation import expect
from skmanifold.emissions.base import Bins
from skmanifold.emissions.emission import Emission
from skmanifold.emissions.independent import Independent
from skmanifold.likelihoods import Gaussian, Likelihood, Poisson, Sample
from skmanifold.manifolds.grid import Grid
from skmanifold.neighbours import membership
from skmanifold.posteriors.smoother import Smoother
from skmanifold.priors import Walk
from skmanifold.rows import spread
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import Tabulated
from skmanifold.tuning.fit import fit_tuning
from skmanifold.tuning.kernels import Kernel
from skmanifold.tuning.sites import Sites

# The nodes and the inducing points in each dimension. Rounds need fewer than answers do.
NODES, INDUCING = {1: 80, 2: 625, 3: 1000, 4: 2401}, {1: 40, 2: 150, 3: 250, 4: 300}
# The curves' length scale, in units of the latent's spread, by which its warping is held back.
LENGTH_SCALE = 1.1
# A bin first counts for this much, as a wide posterior can still move, and at least for this.
TEMPERING, LEAST_TEMPERING = 0.5, 0.04
# How far bins repeat each other is measured over blocks of this many.
BLOCK_ROWS = 64
# A start's first step is measured over this many bins, as its noise is in the shorter ones.
STEP_BINS = 4
# A row's gain is never taken to be less than this.
LEAST_GAIN = 0.1


class Rows(NamedTuple):
    """Screened activity, and whether it is counts."""

    activity: np.ndarray
    steps: np.ndarray
    counts: bool

    def without_gain(self) -> tuple[Rows, np.ndarray]:
        """The rows with what all units share taken out, and how much each then weighs."""
        values = np.ma.masked_invalid(self.activity)
        if self.counts:
            expected = ~np.ma.getmaskarray(values) @ values.mean(axis=0).filled(0) + 1e-30
            return self, LEAST_GAIN + (1 - LEAST_GAIN) * values.sum(axis=1).filled(0) / expected
        scores = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
        scores = (scores - scores.mean(axis=1, keepdims=True)).filled(np.nan)
        return self._replace(activity=scores), np.ones(len(scores))


@dataclass(frozen=True)
class Estimate:
    """Where the rows are, as `sites` on the walk's nodes, and the `emission` that says so."""

    walk: Walk
    bases: Bases
    backend: Backend
    sites: Sites
    emission: Emission | None = None
    log_evidence: float = -np.inf
    tempering: float = TEMPERING

    @classmethod
    def of(
        cls, grid: Grid, kernel: Kernel, path: np.ndarray, steps: np.ndarray, backend: Backend
    ) -> Estimate:
        """From a first guess of each row's place."""
        manifold, cells = grid.manifold, grid.locate(path)
        points = kernel.coordinates(manifold.embed(grid.nodes))
        ends = np.flatnonzero(
            np.convolve(steps == 1, np.ones(STEP_BINS))[: len(steps)] == STEP_BINS
        )
        variance = grid.extent**2
        if len(ends):
            moves = manifold.log(path[ends - STEP_BINS], path[ends])
            variance = (
                manifold.pool((moves**2).mean(axis=0)) / STEP_BINS + (0.01 * grid.spacing) ** 2
            )
        walk = Walk(grid, np.full(len(points), 1 / len(points)), variance)
        bases = Bases(kernel, points, grid.dimension, INDUCING[grid.dimension], backend.like.device)
        return cls(
            walk,
            bases,
            backend,
            Sites(points, membership(cells, np.ones(len(cells)), len(points)), cells),
        )

    @property
    def path(self) -> np.ndarray:
        """The posterior's mean."""
        grid = self.walk.grid
        return grid.manifold.project(self.sites.shares @ grid.manifold.embed(grid.nodes))

    def round(self, rows: Rows, gains: np.ndarray | None = None) -> Estimate:
        """With `gains`, the population's total rate says nothing of the latent.

        A dimension that is free to would otherwise be spent on that, and not on the map.
        """
        weights = np.ones(len(rows.steps)) if gains is None else gains
        totals = self.sites.totals(rows.activity / weights[:, None], weights)
        self.bases.forget()
        curves = fit_tuning(self.bases, totals, rows.counts, LENGTH_SCALE)
        table = curves.moments(self.bases.sites).mean.cpu().numpy()
        if rows.counts and gains is not None:
            table *= table.sum(axis=1).mean() / table.sum(axis=1, keepdims=True)
        tabulated = Tabulated.exactly(curves.kernel, table)
        plain = Independent(self.tempering, self._noise(rows, table), tabulated, widen=False)
        return replace(self, emission=Emission((plain,), plain)).placing(rows)

    def _noise(self, rows: Rows, table: np.ndarray) -> Likelihood:
        if rows.counts:
            return Poisson()
        some = spread(len(rows.steps), 2000)
        values, mean = rows.activity[some], table[self.sites.nearest[some]]
        return Gaussian.fit(Sample(np.nan_to_num(values), mean, 0 * mean, 1.0 * ~np.isnan(values)))

    def placing(self, rows: Rows, whole: bool = False) -> Estimate:
        """With the posterior of these rows. Only the `whole` evidence compares two emissions."""
        assert self.emission is not None
        smoother, bins = Smoother(self.emission, self.walk, self.backend), Bins(rows.activity)
        sites, log_evidence = expect(smoother, bins, rows.steps)
        if whole:
            log_evidence += smoother.likelihood.log_base(bins, len(rows.steps))
        return replace(self, sites=sites, log_evidence=log_evidence)

    def tempered(self, rows: Rows, gains: np.ndarray | None) -> Estimate:
        """With bins that count for less, as far as their residuals add up to more than chance."""
        assert self.emission is not None
        plain, n_rows = self.emission.plain, len(rows.steps) // BLOCK_ROWS * BLOCK_ROWS
        if n_rows < 5 * BLOCK_ROWS:
            return self
        table = plain.curves.moments(self.bases.sites).mean
        variance = plain.likelihood.variance(table).expand_as(table).cpu().numpy()
        scale = 1 if gains is None else gains[:, None]
        residuals = np.nan_to_num(rows.activity - scale * (self.sites.shares @ table.cpu().numpy()))
        sums = residuals[:n_rows].reshape(-1, BLOCK_ROWS, residuals.shape[1]).sum(axis=1)
        chance = (scale * (self.sites.shares @ variance))[:n_rows].sum(axis=0) + 1e-300
        excess = float(np.mean((sums**2).sum(axis=0) / chance))
        return replace(self, tempering=float(np.clip(1 / (excess + 1e-9), LEAST_TEMPERING, 1)))

    def paced(self, rows: Rows) -> Estimate:
        """With a longer or a shorter step, if the rows are then likelier."""
        assert self.walk.step_variance is not None
        for factor in (2, 0.5):
            walk = replace(self.walk, step_variance=factor * self.walk.step_variance)
            if (other := replace(self, walk=walk).placing(rows)).log_evidence > self.log_evidence:
                return other
        return self
