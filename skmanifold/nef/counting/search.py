"""The smallest population that meets a target, by simulating a few sizes."""

import math

import numpy as np

from skmanifold.nef.counting.simulation import Simulation

# A population's error varies by about 3 / √N of itself, so precision goes by the neurons drawn in
# all. Each is (those neurons, the fewest populations, the most).
ROUGH, MEAN, QUANTILE = (1200, 1, 12), (24_000, 2, 150), (1_500_000, 30, 400)
# In more dimensions a population has thousands of points, and costs far more, above all past this
# size.
COSTLY, COSTLY_SIZE = (5000, 2, 150), 500
FIRST_SIZE, GROWTH = 64, 4
# Within this factor of a size that was simulated, the error follows a power law in N.
NEAR, FEWEST_FOR_POWER_LAW = 1.15, 40


def populations_for(n_neurons: int, effort: tuple[int, int, int] = MEAN) -> int:
    """How many populations of this size to draw."""
    return int(np.clip(effort[0] // n_neurons, *effort[1:]))


def find_count(
    simulation: Simulation, target: float, quantile: float | None, most: int, precise: bool = True
) -> tuple[int | None, float]:
    """The count and its error, or None and the error of the `most` neurons."""

    def error(n: int, effort: tuple[int, int, int]) -> float:
        errors = simulation.run(n, populations_for(n, effort)).errors.mean(axis=1)
        return max(
            float(errors.mean() if quantile is None else np.quantile(errors, quantile)), 1e-300
        )

    # Rough errors at sizes far apart bracket the count, and give the slope there.
    n = min(FIRST_SIZE, most)
    rough = {n: error(n, ROUGH)}
    growing = rough[n] > target
    while (rough[n] > target) == growing and n != (most if growing else 1):
        growth = GROWTH if simulation.x.shape[1] == 1 or n < COSTLY_SIZE else 2
        n = min(n * growth, most) if growing else max(n // GROWTH, 1)
        rough[n] = error(n, ROUGH)
    if rough[n] > NEAR * target and n == most and n > MEAN[0]:
        return None, rough[n]
    other = list(rough)[-2:][0]
    slope = (
        min(math.log(rough[n] / rough[other]) / math.log(n / other), -0.05) if other != n else -1
    )

    effort = QUANTILE if quantile is not None else MEAN if simulation.x.shape[1] == 1 else COSTLY
    failing, meeting, known = 0, most + 1, dict[int, float]()
    value = rough[n]
    while meeting - failing > 1:
        estimate = n * math.exp(np.clip(math.log(target / value) / slope, -5, 5))
        count = min(max(math.ceil(estimate), failing + 1), meeting - 1)
        close = max(estimate / n, n / estimate) < NEAR or meeting < NEAR * failing
        if known and close and n >= FEWEST_FOR_POWER_LAW and count < most:
            return count, min(target, value * (count / n) ** slope)
        n = count
        known[n] = value = error(n, effort if precise else ROUGH)
        failing, meeting = (n, meeting) if value > target else (failing, n)
    return (meeting, known[meeting]) if meeting <= most else (None, known[most])
