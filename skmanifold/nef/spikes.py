"""What spikes add to a population's error, once they are read through a lowpass synapse.

A regular train at rate r, at a random phase, comes through a synapse τ with the variance

    r / 2τ · (coth z - 1 / z),   z = 1 / (2 r τ)

which is Poisson's r / 2τ for a slow neuron, and 1 / 12τ² for a fast one. Phases are independent, so
these add, and a decoder's penalty is its neuron's mean variance.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import signal
from scipy.spatial.distance import cdist

from skmanifold.nef.export import DT
from skmanifold.nef.population import Population
from skmanifold.options import check_number
from skmanifold.rows import spread

#: nengo's, in seconds.
DEFAULT_SYNAPSE = 0.005
# The lag is simulated on paths of this many seconds, of which so many are a run-up. It is read
# through a synapse at least this slow, where the noise no longer hides it.
SECONDS, RUN_UP, SLOW_SYNAPSE = 0.8, 0.15, 0.03
# There are enough paths for this many neurons in all, up to this many.
SIMULATED_NEURONS, MOST_PATHS = 9000, 40
# A path turns to a new point after this many seconds.
LEG = 0.1
# How an error carries from point to point is measured around this many of them.
ANCHORS = 200


class Spikes(NamedTuple):
    """Read through a `synapse`, in seconds, while the input moves by `speed` radii a second."""

    synapse: float
    speed: float = 0.0

    @classmethod
    def of(cls, synapse: Any, design: bool, neuron_type: Any, speed: float = 0.0) -> Spikes | None:
        """From an estimator's parameters. A design is always for spikes."""
        import nengo

        if synapse is None and not design:
            return None
        synapse = DEFAULT_SYNAPSE if synapse is None else synapse
        tau = synapse.tau if type(synapse) is nengo.Lowpass else synapse
        check_number("synapse, in seconds or as a nengo.Lowpass,", tau, DT, 2)
        if not getattr(neuron_type, "spiking", True):
            raise ValueError(
                f"synapse and design are for neurons that spike, and {neuron_type!r} does not."
            )
        return cls(float(tau), check_number("speed", speed))

    def variance(self, kind: Any, rates: np.ndarray) -> np.ndarray:
        """Of each filtered train, for neurons of this nengo type."""
        import nengo

        amplitude, tau = getattr(kind, "amplitude", 1.0), self.synapse
        hertz = np.abs(rates) / amplitude
        if isinstance(kind, nengo.PoissonSpiking):
            share: Any = 1.0
        elif isinstance(kind, nengo.StochasticSpiking):
            share = np.maximum(1 - hertz * DT, 0)
        else:
            z = 1 / (2 * tau * hertz + 1e-6)
            share = np.where(z < 0.3, z / 3, 1 / np.tanh(z) - 1 / z)  # the difference loses digits
        return amplitude**2 / (2 * tau) * hertz * share

    def passed(self, x: np.ndarray, residuals: np.ndarray) -> float:
        """The share of the square of these errors at x that comes through the synapse.

        A ripple that the input crosses within the synapse's time averages out.
        """
        reach = self.speed * np.sqrt(x.shape[1]) * self.synapse
        if not reach or not residuals.any():
            return 1.0
        anchors = spread(len(x), ANCHORS)
        distances, products = cdist(x[anchors], x), residuals[anchors] @ residuals.T
        products /= (residuals[anchors] ** 2).sum(axis=1).mean() + 1e-300
        edges = -reach * np.log(np.linspace(1, 1e-3, 17))  # equal parts of the synapse's memory
        shell = np.searchsorted(edges, distances).ravel()  # 0 is each anchor itself
        sizes = np.bincount(shell)
        squared, alike = (
            np.bincount(shell, part.ravel())[sizes >= len(anchors)] / sizes[sizes >= len(anchors)]
            for part in (distances**2, products)
        )
        middles = -reach * np.log(np.arange(0.5, 16) / 16)
        return float(np.clip(np.interp(middles**2, squared, alike).mean(), 0, 1))

    def lag(
        self,
        population: Population,
        decoders: np.ndarray,
        x: np.ndarray,
        rng: np.random.RandomState,
        slowest: float = SLOW_SYNAPSE,
    ) -> float:
        """The squared error that comes of a moving input, which more neurons do not lower.

        A neuron that has just been switched on is not yet at its steady rate. That has no simple
        formula, so it is simulated: what the spikes' error has beyond their variance.
        """
        if not self.speed:
            return 0.0
        kind, slow = population.neuron_type, self._replace(synapse=max(self.synapse, slowest))
        n_paths = int(np.clip(SIMULATED_NEURONS // len(decoders), 4, MOST_PATHS))
        paths = np.stack([self._path(x, rng) for _ in range(n_paths)], axis=1)
        state = kind.make_state(n_paths * len(decoders), rng=rng)
        errors, noise = np.empty((len(paths), n_paths, decoders.shape[1])), []
        spikes, weights = np.zeros(n_paths * len(decoders)), population.encoders.T * population.gain
        for i, points in enumerate(paths):
            rates = population.rates(points, np.float32)
            currents = (points @ weights + population.bias).ravel()
            # A type that makes spikes of another's rates is stepped with those.
            kind.step(
                DT, rates.ravel() if hasattr(kind, "base_type") else currents, spikes, **state
            )
            errors[i] = (spikes.reshape(rates.shape) - rates) @ decoders
            if i % 10 == 0:
                noise.append((slow.variance(kind, rates) @ decoders**2).mean())
        kept = np.exp(-DT / slow.synapse)
        filtered = signal.lfilter([1 - kept], [1, -kept], errors, axis=0)[round(RUN_UP / DT) :]
        return max(float((filtered**2).mean() - np.mean(noise)), 0.0)

    def _path(self, x: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        """From point to point, straight on until it meets their edge."""
        pace = self.speed * np.sqrt(x.shape[1])
        stops, heading, gone = [x[rng.randint(len(x))]], rng.standard_normal(x.shape[1]), [0.0]
        while gone[-1] < pace * SECONDS and len(stops) < 200:
            goal = stops[-1] + pace * LEG * heading / np.linalg.norm(heading)
            stops.append(x[((x - goal) ** 2).sum(axis=1).argmin()])
            if np.linalg.norm(stops[-1] - goal) > pace * LEG / 2:
                heading = x[rng.randint(len(x))] - stops[-1] + 1e-9
            gone.append(gone[-1] + float(np.linalg.norm(stops[-1] - stops[-2])))
        along = pace * np.arange(0, SECONDS, DT)
        return np.column_stack([np.interp(along, gone, column) for column in np.transpose(stops)])
