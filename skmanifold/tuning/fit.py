"""Fitting every neuron's GP by algebra.

A count's rate is the *square* of the GP. Its Fisher information is then 4 in every bin, whatever
the rate, so all neurons and all scoring steps share the eigendecomposition that Gaussian noise
needs. A step regresses on (f + x / f) / 2, which is Heron's rule for a square root.
"""

import numpy as np
import torch
from torch import Tensor

from skmanifold.tuning.basis import Bases, Basis
from skmanifold.tuning.curves import Group, TuningCurves
from skmanifold.tuning.evidence import log_evidence, pool
from skmanifold.tuning.sites import Totals

# Length scales are FIRST times the sites' spread, times a power of RUNG up to MOST_RUNGS.
FIRST = 0.7
RUNG = 1.4
MOST_RUNGS = 7
# The ladder grows at an end that holds more than this share of the population.
CROWDED = 0.12
# For counts and missing values, whose targets depend on the fit: the rounds of scoring, and those
# in which settings are chosen. The first steps overshoot, and would ask for short length scales.
SEARCHING, GIVEN_SCALE = (6, (0, 2, 4)), (6, (0, 3))
# A direction in which the data weigh less than this against the prior is left to the prior.
NEGLIGIBLE = 1e-3
# The quantile of the population's amplitudes that counts as well tuned.
WELL_TUNED = 0.75


def fit_tuning(
    bases: Bases, totals: Totals, counts: bool, length_scale: float | None = None
) -> TuningCurves:
    """Tuning curves from activity summed onto sites, at one length scale if it is given."""
    fit = _Fit(bases, totals, counts, length_scale)
    iterative = counts or totals.observed.shape[1] > 1 or not bases.kernel.tuned
    rounds, choosing = SEARCHING if length_scale is None else GIVEN_SCALE
    for i in range(rounds if iterative else 1):
        fit.update_targets()
        if not bases.kernel.tuned:
            fit.keep_amplitude()
        elif i in choosing:
            fit.choose(grow=length_scale is None and (i > 0 or not iterative))
        fit.solve()
    return fit.curves()


class _Fit:
    """The state of a fit. Arrays are (sites, neurons) or (neurons,)."""

    def __init__(
        self, bases: Bases, totals: Totals, counts: bool, length_scale: float | None
    ) -> None:
        self.bases, self.counts = bases, counts
        self.rows, self.observed, self.sums, self.squares = map(bases.sites.new_tensor, totals)
        self.n_rows = float(self.rows.sum())
        self.n_observed = self.observed.sum(dim=0).clamp(min=1e-9)
        mean = self.sums.sum(dim=0) / self.n_observed
        self.spread = (self.squares / self.n_observed - mean**2).clamp(min=1e-12 * mean**2 + 1e-200)
        if counts:
            mean = mean + 0.1 / self.n_observed
            self.spread, mean = (self.spread / (4 * mean)).clamp(min=0.25), mean.sqrt()
        self.fitted = mean.expand_as(self.sums).clone()
        self.noise = self.spread.clone()
        self.freedom = torch.ones_like(mean)
        size = float(bases.sites.var(dim=0, correction=0).sum().sqrt()) or 1.0
        self.ladder = [bases.at(length_scale or FIRST * size, self.rows)]
        self.first = self.ladder[0].length_scale
        self.rung = np.zeros(len(mean), dtype=int)

    def _residual_squares(self, mean: Tensor) -> Tensor:
        cross = (mean * (self.observed * mean - 2 * self.sums)).sum(dim=0)
        return (self.squares + cross).clamp(min=0)

    def update_targets(self) -> None:
        """The weighted values to regress on. Where a neuron is missing, the fit stands in."""
        if self.counts:
            rate = self.fitted**2 + self.noise * self.freedom / self.n_rows
            # Quasi-likelihood: overdispersed counts carry less information than 4.
            dispersion = self._residual_squares(rate) / (self.observed * rate).sum(dim=0)
            self.noise = (
                dispersion.nan_to_num(1, 1).clamp(min=1) / 4 * (self.n_rows / self.n_observed)
            )
            seen = (self.observed * rate + self.sums) * rate.rsqrt() / 2
        else:
            seen = self.sums
        targets = seen + (self.rows[:, None] - self.observed) * self.fitted
        self.level = targets.sum(dim=0) / self.n_rows
        self.targets = targets - self.rows[:, None] * self.level
        self.projections: dict[float, Tensor] = {}

    def _project(self, basis: Basis) -> Tensor:
        if basis.length_scale not in self.projections:
            self.projections[basis.length_scale] = basis.project(self.targets)
        return self.projections[basis.length_scale]

    def keep_amplitude(self) -> None:
        """The user's kernel is the prior as it stands, in units of each neuron's variance."""
        self.ratio = self.spread / self.noise

    def choose(self, grow: bool) -> None:
        """Each neuron's length scale and amplitude, trying more length scales if `grow`."""
        unseen = (self.rows[:, None] - self.observed) * (self.fitted - self.level) ** 2
        squares = self._residual_squares(self.level.expand_as(self.sums)) + unseen.sum(dim=0)
        noise = self.noise if self.counts else None
        evidence: dict[float, np.ndarray] = {}
        while True:
            for basis in self.ladder:
                if basis.length_scale not in evidence:
                    table = log_evidence(basis, self._project(basis), noise, squares, self.n_rows)
                    evidence[basis.length_scale] = table.cpu().numpy()
            scales = np.array([basis.length_scale for basis in self.ladder])
            self.rung, ratio, share = pool(np.stack([evidence[s] for s in scales]), scales)
            rungs = np.abs(np.log(scales / self.first) / np.log(RUNG)).round()
            open_ends = grow & (share > CROWDED) & (rungs < MOST_RUNGS)
            if open_ends[0]:
                self.ladder.insert(0, self.bases.at(float(scales[0] / RUNG), self.rows))
            if open_ends[-1]:
                self.ladder.append(self.bases.at(float(scales[-1] * RUNG), self.rows))
            if not (open_ends[0] or open_ends[-1]):
                break
        self.ratio = self.noise.new_tensor(ratio)

    def solve(self) -> None:
        """The posterior mean at the sites."""
        self.solved = []
        for rung in np.unique(self.rung):
            basis, neurons = self.ladder[rung], np.flatnonzero(self.rung == rung)
            index = torch.as_tensor(neurons, device=self.ratio.device)
            gains = basis.eigenvalues[:, None] * self.ratio[index]
            weights = self._project(basis)[:, index] * self.ratio[index] / (1 + gains)
            self.fitted[:, index] = basis.evaluate(weights) + self.level[index]
            self.freedom[index] = 1 + (gains / (1 + gains)).sum(dim=0)
            self.solved.append((basis, neurons, weights, gains))
        if not self.counts:
            left = (self.n_observed - self.freedom).clamp(min=1)
            self.noise = (self._residual_squares(self.fitted) / left).clamp(min=1e-8 * self.spread)

    def curves(self) -> TuningCurves:
        prior_variance = self.ratio * self.noise
        groups = []
        for basis, neurons, weights, gains in self.solved:
            projection = torch.linalg.solve_triangular(basis.cholesky.T, basis.rotation, upper=True)
            informed = gains.amax(dim=1) > NEGLIGIBLE
            explained = prior_variance[neurons] * gains / (1 + gains)
            arrays = projection @ weights, projection[:, informed], explained[informed]
            groups.append(Group(neurons, basis.length_scale, *(a.cpu().numpy() for a in arrays)))
        unseen = (
            (self.ratio.quantile(WELL_TUNED) - self.ratio).relu()
            * self.noise
            * self.bases.kernel.tuned
        )
        inducing = self.bases.inducing[: max(len(group.projection) for group in groups)]
        level, prior = self.level.cpu().numpy(), prior_variance.cpu().numpy()
        return TuningCurves(
            self.bases.kernel,
            inducing.cpu().numpy(),
            groups,
            level,
            prior,
            unseen.cpu().numpy(),
            self.counts,
        )
