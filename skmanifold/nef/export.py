"""A fitted population as a nengo network."""

from __future__ import annotations

from typing import Any

import numpy as np

from skmanifold.nef.population import Population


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

    n_neurons, dimension = population.encoders.shape
    with nengo.Network(label=label, seed=seed) as network:
        network.input = nengo.Node(size_in=dimension, label="input")
        network.output = nengo.Node(size_in=decoders.shape[1], label="output")
        # Everything is spelt out, so that no default of an enclosing network changes the result.
        network.ensemble = ensemble = nengo.Ensemble(
            n_neurons,
            dimension,
            radius=1,
            neuron_type=population.neuron_type,
            encoders=population.encoders,
            gain=population.gain,
            bias=population.bias,
            max_rates=nengo.Ensemble.max_rates.default,
            intercepts=nengo.Ensemble.intercepts.default,
        )
        nengo.Connection(network.input, ensemble, transform=np.diag(1 / scale), synapse=None)
        nengo.Connection(nengo.Node(-centre / scale, label="centre"), ensemble, synapse=None)
        nengo.Connection(ensemble.neurons, network.output, transform=decoders.T, synapse=None)
        nengo.Connection(nengo.Node(intercept, label="intercept"), network.output, synapse=None)
    return network
