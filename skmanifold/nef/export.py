"""A fitted population as a nengo network."""

import warnings
from typing import Any

import numpy as np

from skmanifold.nef.population import Population

# nengo's default time step.
DT = 0.001


def build_network(
    population: Population,
    centre: np.ndarray,
    scale: np.ndarray,
    decoders: np.ndarray,
    intercept: np.ndarray,
    label: str | None,
    seed: int | None,
) -> Any:
    """input -> (x - centre) / scale -> ensemble -> decoders, plus intercept -> output."""
    import nengo

    _warn_of_mismatch(population.neuron_type)
    n_neurons, dimension = population.encoders.shape
    with nengo.Network(label=label, seed=seed) as network:
        # No default of an enclosing network may change the result.
        for kind in (nengo.Ensemble, nengo.Connection, nengo.Node):
            for name in nengo.params.iter_params(kind):
                if getattr(kind, name).configurable:
                    setattr(network.config[kind], name, getattr(kind, name).default)
        network.input = nengo.Node(size_in=dimension, label="input")
        network.output = nengo.Node(size_in=decoders.shape[1], label="output")
        network.ensemble = ensemble = nengo.Ensemble(
            n_neurons,
            dimension,
            radius=1,
            neuron_type=population.neuron_type,
            encoders=population.encoders,
            gain=population.gain,
            bias=population.bias,
        )
        nengo.Connection(network.input, ensemble, transform=np.diag(1 / scale), synapse=None)
        nengo.Connection(nengo.Node(-centre / scale, label="centre"), ensemble, synapse=None)
        nengo.Connection(ensemble.neurons, network.output, transform=decoders.T, synapse=None)
        nengo.Connection(nengo.Node(intercept, label="intercept"), network.output, synapse=None)
    return network


def _warn_of_mismatch(kind: Any) -> None:
    import nengo

    states = {*kind.state, *getattr(kind, "base_type", kind).state} - {"voltage", "refractory_time"}
    if states:
        cause = f"they adapt, by their {' and '.join(sorted(states))}"
    elif isinstance(kind, nengo.LIF) and kind.tau_ref < DT:
        cause = f"their tau_ref is shorter than a time step of {DT} s; simulate with a dt below it"
    else:
        return
    warnings.warn(
        f"The network will not match predict, which uses the neurons' tuning curves. Simulated "
        f"{type(kind).__name__} neurons depart from those, as {cause}.",
        stacklevel=4,
    )
