"""Choosing neurons for a function: picked from many candidates, then moved along the gradient.

The objective is the error with spikes, so a neuron gains by being fast where it counts and silent
where it does not. Rates stay varied, as neurons that were alike would fire together.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from skmanifold.nef.population import Neurons, Population
from skmanifold.nef.ridge import unit_noise
from skmanifold.nef.spikes import Spikes
from skmanifold.rows import spread

MAX_DESIGNED = 2000
# Rates are drawn from above this quantile of those allowed.
FASTEST = 0.85
# Each stage has this share of the neurons, some of them new, and takes this many steps.
STAGES = (0.3, 40), (0.6, 40), (1.0, 50), (1.0, 50), (1.0, 100)
# Between two stages, this share of the neurons makes way for better ones from this many candidates.
REPLACED, CANDIDATES = 0.12, 1200
# A step sees this many points. It first moves an intercept by about this many radii, and an encoder
# by this many times as far.
BATCH, STEP, ENCODER = 1500, 0.02, 3.0
# A tuning curve's slope is taken over this many radii, as at the threshold it is infinite.
WIDTH = 0.005
LOWEST_INTERCEPT, HIGHEST_INTERCEPT = -3.0, 0.95


class Solved(NamedTuple):
    """The rates, the Gram matrix with the noise on its diagonal, and the best decoders."""

    rates: np.ndarray
    gram: np.ndarray
    decoders: np.ndarray


@dataclass(frozen=True)
class Designer:
    """For y at x, in units of the radius. What `neurons` sets by hand is drawn, and never moved."""

    x: np.ndarray
    y: np.ndarray
    neurons: Neurons
    spikes: Spikes
    rng: np.random.RandomState
    #: Whether a constant is added to the output.
    centred: bool = False

    def design(self, n_neurons: int) -> Population:
        if n_neurons > MAX_DESIGNED:
            raise ValueError(
                f"design=True takes up to {MAX_DESIGNED:,} neurons; got {n_neurons:,}."
            )
        population = None
        for share, n_steps in STAGES:
            kept = None if population is None else self._useful(population)
            population = self._descend(self._grown(kept, max(1, round(share * n_neurons))), n_steps)
        assert population is not None
        return population

    def _batch(self) -> tuple[np.ndarray, np.ndarray]:
        rows = (spread(len(self.x), BATCH) + self.rng.randint(len(self.x))) % len(self.x)
        return self.x[rows].astype(np.float32), self.y[rows] - self.centred * self.y[rows].mean(
            axis=0
        )

    def _gram(self, population: Population, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rates = population.rates(x, np.float32)
        noise = self.spikes.variance(population.neuron_type, rates[:: 1 + len(x) // 400]).mean(
            axis=0
        )
        rates -= self.centred * rates.mean(axis=0)
        gram = (rates.T @ rates).astype(float) / len(x)
        gram[np.diag_indices(len(gram))] += unit_noise(noise) ** -2 + 1e-5 * gram.diagonal().mean()
        return rates, gram

    def _solve(self, population: Population, x: np.ndarray, y: np.ndarray) -> Solved:
        rates, gram = self._gram(population, x)
        return Solved(rates, gram, linalg.solve(gram, rates.T @ y / len(x), assume_a="pos"))

    def _useful(self, population: Population) -> Population:
        """Without the neurons whose loss would cost least, taken out one at a time."""
        _, gram, decoders = self._solve(population, *self._batch())
        inverse, kept = linalg.inv(gram), np.ones(len(gram), dtype=bool)
        for _ in range(int(np.ceil(REPLACED * len(gram))) * (len(gram) > 1)):
            costs = (decoders**2).sum(axis=1) / np.where(kept, inverse.diagonal(), 1)
            kept[worst := np.where(kept, costs, np.inf).argmin()] = False
            column = inverse[:, worst, None] / inverse[worst, worst]
            decoders, inverse = (
                decoders - column * decoders[worst],
                inverse - column * inverse[worst],
            )
        return population[kept]

    def _candidates(self, n: int, like: Population | None) -> Population:
        """Drawn as usual but fast, with thresholds among the points, half on known encoders."""
        given, rng, dimension = self.neurons, self.rng, self.x.shape[1]
        drawn = given.any_number().draw(n, dimension, rng)
        encoders, intercepts = drawn.encoders.copy(), drawn.intercepts
        if like is not None and given.encoders is None:
            lenders = rng.randint(len(like.gain), size=n // 2)
            encoders[: n // 2] = like.encoders[lenders] * rng.choice([-1, 1], (n // 2, 1))
        if given.intercepts is None:
            intercepts = (encoders * self.x[rng.randint(len(self.x), size=n)]).sum(axis=1)
            intercepts = np.minimum(intercepts - 0.3 * rng.random(n) ** 4, HIGHEST_INTERCEPT)
        rates = np.quantile(drawn.max_rates, rng.uniform(FASTEST, 1, n))
        return Population.of(drawn.neuron_type, encoders, rates, intercepts)

    def _grown(self, population: Population | None, n_neurons: int) -> Population:
        """With the candidates that lower the error most, added one at a time."""
        pool = self._candidates(max(CANDIDATES, 2 * n_neurons), population)
        known = 0 if population is None else len(population.gain)
        pool = pool if population is None else population.joined(pool)
        x, y = self._batch()
        rates, gram = self._gram(pool, x)
        cross = rates.T @ y / len(x)
        # A Cholesky factor, a row at a time, and what it leaves of each candidate.
        factor, left, chosen = np.zeros((n_neurons, len(gram))), gram.diagonal().copy(), []
        for i in range(n_neurons):
            chosen.append(best := i if i < known else int(((cross**2).sum(axis=1) / left).argmax()))
            factor[i] = (gram[best] - factor[:i, best] @ factor[:i]) / np.sqrt(left[best])
            cross -= factor[i, :, None] * cross[best] / np.sqrt(left[best])
            left = np.maximum(left - factor[i] ** 2, 1e-9 * gram.diagonal())
            left[best] = np.inf
        return pool[np.array(chosen)]

    def _gradient(self, population: Population) -> np.ndarray:
        """(neurons, dimension + 1): of the error, by each encoder and intercept."""
        (x, y), kind = self._batch(), population.neuron_type
        rates, _, decoders = self._solve(population, x, y)
        above, below = (
            replace(population, bias=population.bias + shift * population.gain).rates(x, np.float32)
            for shift in (WIDTH, -WIDTH)
        )
        noise = self.spikes.variance(kind, above) - self.spikes.variance(kind, below)
        slopes = (rates @ decoders - y).astype(np.float32) @ (2 * decoders.T).astype(np.float32)
        slopes = slopes * (above - below) + noise * (decoders**2).sum(axis=1).astype(np.float32)
        # An intercept moves the curve's foot, and leaves its rate at the radius where it is.
        by_encoders, encoders = slopes.T @ x, population.encoders
        along = (by_encoders * encoders).sum(axis=1)
        by_intercepts = (along - slopes.sum(axis=0)) / (1 - population.intercepts)
        return np.column_stack([by_encoders - along[:, None] * encoders, by_intercepts])

    def _descend(self, population: Population, n_steps: int) -> Population:
        """Adam's method, with one size of step for each encoder and one for each intercept."""
        free = np.r_[
            [self.neurons.encoders is None] * self.x.shape[1], self.neurons.intercepts is None
        ]
        mean = square = np.zeros(1)
        for i, step in enumerate(np.linspace(STEP, 0, n_steps * free.any(), endpoint=False), 1):
            gradient = self._gradient(population)
            sizes = gradient**2
            sizes[:, :-1] = sizes[:, :-1].sum(axis=1, keepdims=True) / ENCODER**2
            mean, square = 0.8 * mean + 0.2 * gradient, 0.95 * square + 0.05 * sizes
            moves = -step * free * mean / (np.sqrt(square / (1 - 0.95**i)) + 1e-300)
            intercepts = population.intercepts
            if free[-1]:
                intercepts = np.clip(intercepts + moves[:, -1], LOWEST_INTERCEPT, HIGHEST_INTERCEPT)
            encoders = population.encoders + moves[:, :-1]
            population = Population.of(
                population.neuron_type, encoders, population.max_rates, intercepts
            )
        return population
