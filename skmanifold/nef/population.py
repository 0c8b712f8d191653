"""Neurons drawn from nengo's types and distributions, and their firing rates."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks, dense

MAX_NEURONS = 1_000_000
SILENT = (
    "No neuron fires at any of these points, so nothing can be decoded. Lower the intercepts, or "
    "give a radius nearer to the size of X."
)


@saved_as("population")
@dataclass(frozen=True)
class Population:
    """rate = neuron_type(gain · encoder · x + bias), with one row of `encoders` to a neuron."""

    neuron_type: Any
    encoders: np.ndarray
    max_rates: np.ndarray
    intercepts: np.ndarray
    gain: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(
        cls, kind: Any, encoders: np.ndarray, max_rates: np.ndarray, intercepts: np.ndarray
    ) -> Population:
        """With nengo's gains and biases, and encoders of unit length."""
        import nengo

        lengths = np.linalg.norm(encoders, axis=1, keepdims=True)
        if not lengths.all():
            raise ValueError("encoders must have no row of zeros, since each is a direction.")
        impossible = (
            f"max_rates from {max_rates.min():.4g} to {max_rates.max():.4g} Hz are impossible for "
            f"{kind!r}"
        )
        try:
            with np.errstate(all="ignore"):
                gain, bias = kind.gain_bias(max_rates, intercepts)
        except nengo.exceptions.ValidationError as error:
            raise ValueError(f"{impossible}. {error}") from error
        if not (np.isfinite(gain) & np.isfinite(bias) & (gain > 0)).all():
            if (intercepts >= 1).any():
                raise ValueError(f"intercepts must be below 1; got up to {intercepts.max():.3g}.")
            raise ValueError(f"{impossible}: they must be above its rate at the intercept.")
        return cls(kind, encoders / lengths, max_rates, intercepts, gain, bias)

    def joined(self, other: Population) -> Population:
        names = [name for name in vars(self) if name != "neuron_type"]
        return replace(self, **{n: np.concatenate([vars(self)[n], vars(other)[n]]) for n in names})

    def __getitem__(self, neurons: slice | np.ndarray) -> Population:
        arrays = {
            name: value[neurons] for name, value in vars(self).items() if name != "neuron_type"
        }
        return replace(self, **arrays)

    def rates(self, x: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """(points, neurons), for points in units of the radius."""
        import nengo

        kind = self.neuron_type
        rates: np.ndarray = np.empty((len(x), len(self.gain)), dtype=dtype)
        if type(kind).rates is not nengo.LIFRate.rates:
            for rows in blocks(len(x), len(self.gain), 2**20):
                rates[rows] = kind.rates(x[rows] @ self.encoders.T, self.gain, self.bias)
            return rates
        # nengo's formula for LIF, in place and without masks, which is ten times as fast.
        inputs: np.ndarray = np.column_stack([x, np.ones(len(x))]).astype(dtype)
        weights: np.ndarray = np.vstack([self.encoders.T * self.gain, self.bias - 1]).astype(dtype)
        for rows in blocks(len(x), len(self.gain), 2**16):
            part = np.matmul(inputs[rows], weights, out=rates[rows])
            firing = part > 0
            np.log1p(np.reciprocal(np.maximum(part, 1e-30, out=part), out=part), out=part)
            part *= kind.tau_rc / kind.amplitude
            part += kind.tau_ref / kind.amplitude
            np.divide(firing, part, out=part)
        return rates


class Neurons(NamedTuple):
    """What populations are drawn from. None stands for nengo's default."""

    neuron_type: Any = None
    max_rates: Any = None
    intercepts: Any = None
    encoders: Any = None

    def draw(
        self, n_neurons: int, dimension: int, rng: np.random.RandomState, n_populations: int = 1
    ) -> Population:
        """Populations one after another, each drawn as nengo's builder draws an ensemble."""
        import nengo

        kind = nengo.Ensemble.neuron_type.default if self.neuron_type is None else self.neuron_type
        if not isinstance(kind, nengo.neurons.NeuronType) or isinstance(kind, nengo.Direct):
            raise ValueError(
                "neuron_type must be a nengo neuron type that has tuning curves, such as "
                f"nengo.LIF(); Direct has none. Got {kind!r}."
            )
        encoders = self._sample("encoders", (n_neurons, dimension), n_populations, rng)
        max_rates = self._sample("max_rates", (n_neurons,), n_populations, rng)
        intercepts = self._sample("intercepts", (n_neurons,), n_populations, rng)
        return Population.of(kind, encoders, max_rates, intercepts)

    def any_number(self) -> Neurons:
        """For populations of any size: each array becomes a choice among its rows."""
        import nengo

        return Neurons._make(
            nengo.dists.Choice(value) if isinstance(value, np.ndarray | list | tuple) else value
            for value in self
        )

    def _sample(
        self, name: str, shape: tuple[int, ...], n_populations: int, rng: np.random.RandomState
    ) -> np.ndarray:
        import nengo

        source = getattr(self, name)
        source = getattr(nengo.Ensemble, name).default if source is None else source
        if isinstance(source, nengo.dists.Distribution):
            parts = [source.sample(*shape, rng=rng) for _ in range(n_populations)]
        elif np.shape(source) == shape or (np.ndim(source), len(shape)) == (0, 1):
            parts = [np.broadcast_to(source, shape)] * n_populations
        else:
            parts = [np.array([np.nan])]
        values = np.concatenate(parts)
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise ValueError(
                f"{name} must be a nengo distribution, or finite numbers of shape {shape}."
            )
        return values.astype(float)


def evaluate(y: Any, points: Any) -> Any:
    """The values of y, which as in nengo may be a function of one point."""
    return np.array([y(point) for point in dense(points).astype(float)]) if callable(y) else y
