"""The error of populations on a function, as nengo would build and solve them.

    error = mean((A d - f)²) + Σ v d²

The variance v is (noise · max A)², as for LstsqL2(reg=noise), or each neuron's with spikes. The
first term is on points that the decoders d were not solved on.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import linalg

from skmanifold.nef.counting.given import GivenCurves
from skmanifold.nef.population import SILENT, Neurons, Population
from skmanifold.nef.ridge import unit_noise
from skmanifold.nef.spikes import Spikes
from skmanifold.rows import blocks, spread
from skmanifold.threads import serial_blas

# In one dimension, tuning curves resolve about (N / noise²)^⅓ / 3 features, and this many times
# that root gives each of them about ten points.
POINTS_PER_ROOT, FEWEST_POINTS = 3.0, 80
MOST_POINTS = 3000
# The neurons that one job draws at once, and the rates that are held at once.
BATCH_NEURONS, BLOCK = 3000, 2**23
# Rates and their Gram matrix are float32 above this noise, and with spikes below this N τ².
SINGLE_NOISE, SINGLE_SPIKES = 0.025, 4.0
# Spikes' variances are averaged over this many points, and their ripple is measured on this many.
VARIANCE_POINTS, RIPPLE_POINTS = 150, 400


class Outcome(NamedTuple):
    """For each population and output: the error, the sum of the squared decoders, and the error's
    first term on the points that they were solved on and on others."""

    errors: np.ndarray
    decoder_squares: np.ndarray
    distortion: np.ndarray
    distortion_elsewhere: np.ndarray


class Solved(NamedTuple):
    """Residuals are (points, outputs), times the roots of the points' shares."""

    decoders: np.ndarray
    noise: np.ndarray
    residuals: np.ndarray
    left_out: np.ndarray


@dataclass(frozen=True)
class Simulation:
    """A function, as y (points, outputs) at x in units of the radius, and neurons to compute it."""

    x: np.ndarray
    y: np.ndarray
    neurons: Neurons | GivenCurves
    noise: float
    seed: int
    n_jobs: int | None = None
    spikes: Spikes | None = None

    def _points(self, n_neurons: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows that stand for all rows, and the share of each."""
        n = len(self.x)
        if self.x.shape[1] > 1:
            rows = spread(n, MOST_POINTS)
            return rows, np.full(len(rows), 1 / len(rows))
        wanted = POINTS_PER_ROOT * (n_neurons / self.noise**2) ** (1 / 3)
        fewest = RIPPLE_POINTS if self.spikes else FEWEST_POINTS
        ranks = np.unique(np.linspace(0, n - 1, int(np.clip(wanted, fewest, MOST_POINTS))).round())
        edges = np.concatenate([[-0.5], (ranks[1:] + ranks[:-1]) / 2, [n - 0.5]])
        return self.x[:, 0].argsort(kind="stable")[ranks.astype(int)], np.diff(edges) / n

    def draw(self, n_neurons: int, rng: np.random.RandomState, n_populations: int = 1) -> Any:
        return self.neurons.draw(n_neurons, self.x.shape[1], rng, n_populations)

    def check(self) -> None:
        """Refuse neurons that never fire here, as nengo does."""
        drawn = self.draw(BATCH_NEURONS, np.random.RandomState(self.seed))
        if not drawn.rates(self.x[self._points(BATCH_NEURONS)[0]], np.float32).any():
            raise ValueError(SILENT)

    @serial_blas()
    def run(self, n_neurons: int, n_populations: int) -> Outcome:
        """The same for any `n_jobs`, since each batch of populations has a seed of its own."""
        rows, shares = self._points(n_neurons)

        def batch(part: slice) -> list[Solved]:
            rng, count = np.random.RandomState([self.seed, part.start]), part.stop - part.start
            drawn = self.draw(n_neurons, rng, count)
            each = (drawn[i * n_neurons : (i + 1) * n_neurons] for i in range(count))
            return [self._solve(population, n_neurons, rows, shares) for population in each]

        batches = blocks(n_populations, n_neurons, BATCH_NEURONS)
        results = Parallel(self.n_jobs, prefer="threads")(delayed(batch)(part) for part in batches)
        return self._outcome([solved for result in results for solved in result], rows, shares)

    def judge(self, population: Population) -> tuple[Outcome, np.ndarray]:
        """The outcome of this one, and its decoders."""
        rows, shares = self._points(n_neurons := len(population.gain))
        solved = self._solve(population, n_neurons, rows, shares)
        return self._outcome([solved], rows, shares), solved.decoders

    def _outcome(self, solved: list[Solved], rows: np.ndarray, shares: np.ndarray) -> Outcome:
        decoders, noise, residuals, left_out = map(np.array, zip(*solved, strict=True))
        own, elsewhere, passed = (residuals**2).sum(axis=1), (left_out**2).sum(axis=1), 1.0
        if self.spikes:
            some = np.hstack(left_out[:8] / np.sqrt(shares)[:, None])
            passed = self.spikes.passed(self.x[rows], some)
        return Outcome(passed * elsewhere + noise, (decoders**2).sum(axis=1), own, elsewhere)

    def _solve(self, population: Any, n: int, rows: np.ndarray, shares: np.ndarray) -> Solved:
        """In neurons or in points, whichever there are fewer of."""
        x, roots, wide = self.x[rows], np.sqrt(shares)[:, None], n > len(rows)
        single = (
            n * self.spikes.synapse**2 < SINGLE_SPIKES
            if self.spikes
            else self.noise >= SINGLE_NOISE
        )
        y, dtype, scale = self.y[rows] * roots, np.float32 if single else np.float64, np.ones(n)
        parts = list(blocks(n, len(x), BLOCK)) if wide else [slice(n)]

        gram, peak = np.zeros((min(n, len(x)),) * 2), 0.0
        for part in parts:
            rates = population[part].rates(x, dtype)
            peak = max(peak, float(rates.max()))
            if self.spikes:
                some = spread(len(x), VARIANCE_POINTS)
                variances = self.spikes.variance(population.neuron_type, rates[some])
                scale[part] = unit_noise(np.average(variances, 0, shares[some]))
                rates *= scale[part].astype(dtype)
            rates *= roots.astype(dtype)
            gram += rates @ rates.T if wide else rates.T @ rates
        variance = 1.0 if self.spikes else (self.noise * (peak or 1.0)) ** 2
        gram.flat[:: len(gram) + 1] += variance + 1e-9 * single * gram.trace()
        factor = linalg.cholesky(gram, lower=True, check_finite=False)
        solution = linalg.cho_solve((factor, True), y if wide else rates.T @ y, check_finite=False)

        residuals, decoders = -variance * solution, solution
        if not wide:
            residuals = rates @ solution - y
        elif len(parts) == 1:
            decoders = rates.T @ solution
        else:
            weighted = roots * solution
            decoders = np.vstack([population[p].rates(x, dtype).T @ weighted for p in parts])
            decoders *= scale[:, None]
        # On a line with points to spare, those that are left out have nothing new.
        free = np.ones(len(x))
        if x.shape[1] > 1 or len(x) == len(self.x):
            inverse = linalg.lapack.dtrtri(factor, lower=1)[0]
            multiply = linalg.get_blas_funcs("trmm", dtype=dtype)
            white = inverse if wide else multiply(1, inverse, rates.T, lower=1)
            leverage = np.einsum("ij,ij->j", white, white)
            free = np.maximum(variance * leverage if wide else 1 - leverage, 1e-12)
        noise = variance * (decoders**2).sum(axis=0)
        return Solved(decoders * scale[:, None], noise, residuals, residuals / free[:, None])
