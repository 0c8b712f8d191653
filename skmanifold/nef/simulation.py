"""The error of random populations on a function, as nengo would build and solve them.

error = mean((A d - f)²) + (noise · max A)² · sum(d²),  with d from LstsqL2(reg=noise)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import linalg

from skmanifold.nef.population import SILENT, Neurons, Population
from skmanifold.rows import blocks, spread
from skmanifold.threads import serial_blas

# In one dimension, tuning curves resolve about (N / noise²)^⅓ / 3 features, and this many times
# that root gives each of them about ten points.
POINTS_PER_ROOT, FEWEST_POINTS = 3.0, 80
MOST_POINTS = 3000
# The neurons that one job draws at once, and the rates that are held at once.
BATCH_NEURONS, BLOCK = 3000, 2**23
# Rates and their Gram matrix are float32 above this noise.
SINGLE_NOISE = 0.025


class Outcome(NamedTuple):
    """For each population and output: the error, and the sum of the squared decoders."""

    errors: np.ndarray
    decoder_squares: np.ndarray


@dataclass(frozen=True)
class Simulation:
    """A function, as y (points, outputs) at x in units of the radius, and neurons to compute it."""

    x: np.ndarray
    y: np.ndarray
    neurons: Neurons
    noise: float
    seed: int
    n_jobs: int | None = None

    def _points(self, n_neurons: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows that stand for all rows, and the share of each."""
        n = len(self.x)
        if self.x.shape[1] > 1:
            rows = spread(n, MOST_POINTS)
            return rows, np.full(len(rows), 1 / len(rows))
        wanted = POINTS_PER_ROOT * (n_neurons / self.noise**2) ** (1 / 3)
        ranks = np.unique(
            np.linspace(0, n - 1, int(np.clip(wanted, FEWEST_POINTS, MOST_POINTS))).round()
        )
        edges = np.concatenate([[-0.5], (ranks[1:] + ranks[:-1]) / 2, [n - 0.5]])
        return self.x[:, 0].argsort(kind="stable")[ranks.astype(int)], np.diff(edges) / n

    def check(self) -> None:
        """Refuse neurons that never fire here, as nengo does."""
        drawn = self.neurons.draw(BATCH_NEURONS, self.x.shape[1], np.random.RandomState(self.seed))
        if not drawn.rates(self.x[self._points(BATCH_NEURONS)[0]], np.float32).any():
            raise ValueError(SILENT)

    @serial_blas()
    def run(self, n_neurons: int, n_populations: int) -> Outcome:
        """The same for any `n_jobs`, since each batch of populations has a seed of its own."""
        rows, shares = self._points(n_neurons)
        roots = np.sqrt(shares)[:, None]
        x, y = self.x[rows], self.y[rows] * roots

        def batch(part: slice) -> list[np.ndarray]:
            rng, count = np.random.RandomState([self.seed, part.start]), part.stop - part.start
            drawn = self.neurons.draw(n_neurons, x.shape[1], rng, count)
            return [
                self._solve(drawn[i * n_neurons : (i + 1) * n_neurons], x, y, roots)
                for i in range(count)
            ]

        batches = blocks(n_populations, n_neurons, BATCH_NEURONS)
        results = Parallel(self.n_jobs, prefer="threads")(delayed(batch)(part) for part in batches)
        return Outcome(*np.concatenate(results).transpose(1, 0, 2))

    def _solve(
        self, population: Population, x: np.ndarray, y: np.ndarray, roots: np.ndarray
    ) -> np.ndarray:
        """In neurons or in points, whichever there are fewer of."""
        n, dtype = len(population.gain), np.float32 if self.noise >= SINGLE_NOISE else np.float64
        gram, peak = np.zeros((min(n, len(x)),) * 2), 0.0
        for neurons in blocks(n, len(x), BLOCK) if n > len(x) else [slice(n)]:
            rates = population[neurons].rates(x, dtype)
            peak = max(peak, float(rates.max()))
            rates *= roots.astype(dtype)
            gram += rates @ rates.T if n > len(x) else rates.T @ rates
        variance = (self.noise * (peak or 1.0)) ** 2
        gram.flat[:: len(gram) + 1] += variance
        right = y if n > len(x) else rates.T @ y
        solution = linalg.lapack.dposv(gram.T, right, overwrite_a=True)[1]
        if n <= len(x):
            squares = (solution**2).sum(axis=0)
            return np.stack(
                [((rates @ solution - y) ** 2).sum(axis=0) + variance * squares, squares]
            )
        overlap = (y * solution).sum(axis=0)
        return np.stack([variance * overlap, overlap - variance * (solution**2).sum(axis=0)])
