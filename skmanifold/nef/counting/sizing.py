"""The count with spikes, for populations that are drawn and for those that are designed."""

import math
from typing import NamedTuple

import numpy as np

from skmanifold.nef.counting.search import find_count
from skmanifold.nef.counting.simulation import Simulation
from skmanifold.nef.design import MAX_DESIGNED, Designer
from skmanifold.nef.population import Neurons, Population

# The lag hardly depends on the count, and is measured with between these numbers of neurons.
LAG_NEURONS = 300, 1200
# A design is first tried with this many neurons for each dimension, and at most this many times.
FIRST_DESIGN, MOST_DESIGNS = 8, 7
# It is small enough once one this much smaller fails, or its error is this near to the target.
CLOSE = 1.12
# Its size grows by at most this factor.
GROWTH = 6


class Count(NamedTuple):
    """`n_neurons` is None if none meets the target. Of its `error`, no count lowers the `lag`."""

    n_neurons: int | None
    error: float
    lag: float = 0.0
    population: Population | None = None


def count_drawn(simulation: Simulation, target: float, quantile: float | None, most: int) -> Count:
    """Of random populations."""
    lag, spikes = 0.0, simulation.spikes
    if spikes and spikes.speed:
        about, error = find_count(simulation, target, None, most, precise=False)
        if about is None and error > 2 * target:
            return Count(None, error)
        rng = np.random.RandomState(simulation.seed)
        population = simulation.draw(int(np.clip(1.5 * (about or most), *LAG_NEURONS)), rng)
        lag = spikes.lag(population, simulation.judge(population)[1], simulation.x, rng)
        if lag >= target:
            return Count(None, lag, lag)
    n_neurons, error = find_count(simulation, target - lag, quantile, most)
    return Count(n_neurons, error + lag, lag)


def count_designed(simulation: Simulation, target: float, most: int) -> Count:
    """The smallest design that was seen to meet the target, by its formula and with real spikes."""
    tried, most = dict[int, Count](), min(most, MAX_DESIGNED)
    n = min(FIRST_DESIGN * simulation.x.shape[1], most)
    while n not in tried and len(tried) < MOST_DESIGNS:
        tried[n] = _design(simulation, n, target)
        meeting = min((size for size in tried if tried[size].error <= target), default=most + 1)
        failing = max((size for size in tried if size < meeting), default=0)
        if meeting <= most and (
            meeting <= CLOSE * failing or tried[meeting].error * CLOSE > target
        ):
            break
        if meeting > most and _is_hopeless(tried, target, most):
            break
        # Between two sizes the error follows a power law, and beyond them it falls as 1 / N.
        slope = -1.0
        if failing and meeting <= most:
            slope = math.log(tried[meeting].error / tried[failing].error) / math.log(
                meeting / failing
            )
        factor = np.clip((0.95 * target / tried[n].error) ** (1 / slope), 1 / GROWTH, GROWTH)
        n = int(
            np.clip(math.ceil(n * factor), failing + 1, max(meeting - 1, failing + 1)).clip(
                max=most
            )
        )
    if meeting <= most:
        return tried[meeting]
    return min(tried.values(), key=lambda count: count.error)._replace(n_neurons=None)


def _is_hopeless(tried: dict[int, Count], target: float, most: int) -> bool:
    """Whether the error, falling as it last did, is still too large at twice the `most` neurons."""
    if len(tried) < 2 or max(tried) < 100:
        return False
    small, large = sorted(tried)[-2:]
    slope = math.log(tried[large].error / tried[small].error) / math.log(large / small)
    return large > 2 * small and tried[large].error * (2 * most / large) ** min(slope, 0) > target


def _design(simulation: Simulation, n_neurons: int, target: float) -> Count:
    spikes, neurons, rng = (
        simulation.spikes,
        simulation.neurons,
        np.random.RandomState(simulation.seed),
    )
    assert spikes is not None and isinstance(neurons, Neurons)
    # A design bends to the points that it sees, so others judge it.
    judged = np.arange(len(simulation.x)) % 5 == 2
    x, y = simulation.x, simulation.y
    population = Designer(x[~judged], y[~judged], neurons, spikes, rng).design(n_neurons)
    outcome, decoders = simulation.judge(population)
    error, lag = float(outcome.errors.mean()) + 1e-300, 0.0
    if judged.sum() >= 20:
        squares = (population.rates(x) @ decoders - y) ** 2
        distortion = float(outcome.distortion_elsewhere.mean())
        error += distortion * max(squares[judged].mean() / (squares.mean() + 1e-300) - 1, 0)
    if error < 1.5 * target:  # neurons that are switched on together also fire together for a while
        lag = spikes.lag(population, decoders, x, rng, slowest=0)
    return Count(n_neurons, error + lag, lag, population)
