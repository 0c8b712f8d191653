"""How many neurons each ensemble of an existing model needs."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from skmanifold.nef.count import NeuronCountEstimator
from skmanifold.nef.population import evaluate
from skmanifold.tables import Table

# Where a function is looked at, unless the model gives its own points.
POINTS_PER_DIMENSION, MOST_POINTS = 1000, 3000


def size_network(network: Any, target_mse: float, synapse: Any = None, **settings: Any) -> Table:
    """What each ensemble of a nengo network has, and what its outgoing functions need.

    The network is neither built nor changed. Each function is called on the ensemble's points.

    Parameters
    ----------
    network : nengo.Network
        With all the networks in it.
    target_mse : float
        The error to meet, for each decoded connection and probe, before any transform.
    synapse : float or nengo.Lowpass, optional
        As for :class:`~skmanifold.NeuronCountEstimator`. Rate neurons get the published formula.
    **settings
        Further parameters of that estimator, such as ``design=True``.

    Returns
    -------
    Table
        A dict of columns: each ``ensemble``'s label, its ``dimensions``, its ``n_neurons``, the
        number ``needed``, and the ``output`` that needs the most. ``needed`` is 0 if nothing is
        decoded from it, and NaN if no count will do.
    """
    import nengo

    if not isinstance(network, nengo.Network):
        raise ValueError(f"network must be a nengo.Network; got {network!r}.")
    rows = []
    for i, ensemble in enumerate(network.all_ensembles):
        count = NeuronCountEstimator(target_mse, radius=ensemble.radius, random_state=0)
        count.set_params(**{"synapse": synapse, **_neurons(ensemble), **settings})
        if not ensemble.neuron_type.spiking:
            count.set_params(synapse=None, design=False)
        needs = {"": 0.0}
        for name, points, values in _outputs(network, ensemble):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "No count")  # the table says so
                found = count.fit(points, values).n_neurons_
            needs[name] = max(needs.get(name, 0), np.inf if found is None else found)
        output = max(needs, key=needs.__getitem__)
        needed = np.nan if np.isinf(needs[output]) else int(needs[output])
        label = ensemble.label or f"ensemble {i}"
        rows.append((label, ensemble.dimensions, ensemble.n_neurons, needed, output))
    names = "ensemble", "dimensions", "n_neurons", "needed", "output"
    return Table({name: [row[i] for row in rows] for i, name in enumerate(names)})


def _neurons(ensemble: Any) -> dict[str, Any]:
    """Those of its settings that describe its neurons. A design is free of nengo's defaults."""
    import nengo

    found = {name: getattr(ensemble, name) for name in ("max_rates", "intercepts", "encoders")}
    if isinstance(ensemble.gain, np.ndarray) and isinstance(ensemble.bias, np.ndarray):
        pair = ensemble.neuron_type.max_rates_intercepts(ensemble.gain, ensemble.bias)
        found["max_rates"], found["intercepts"] = pair
    own = {name: v for name, v in found.items() if v is not getattr(nengo.Ensemble, name).default}
    return {"neuron_type": ensemble.neuron_type, **own}


def _outputs(network: Any, ensemble: Any) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The name, the points and the values of all that is decoded from it."""
    import nengo
    from nengo.builder.ensemble import gen_eval_points

    if isinstance(ensemble.neuron_type, nengo.Direct):
        return

    def points_of(source: Any, scaled: bool = True) -> np.ndarray:
        if isinstance(source, nengo.dists.Distribution):
            n = min(POINTS_PER_DIMENSION * ensemble.dimensions, MOST_POINTS)
            source = source.sample(n, ensemble.dimensions, rng=np.random.RandomState(0))
        return gen_eval_points(ensemble, source, None, scaled)

    for connection in (c for c in network.all_connections if c.pre_obj is ensemble):
        own = connection.eval_points
        points = (
            points_of(ensemble.eval_points)
            if own is None
            else points_of(own, connection.scale_eval_points)
        )
        seen, function = points[:, connection.pre_slice], connection.function
        post = connection.post_obj
        name = f"to {getattr(post, 'label', None) or type(post).__name__}"
        yield (
            connection.label or name,
            points,
            seen if function is None else evaluate(function, seen),
        )
    for probe in (
        p for p in network.all_probes if p.obj is ensemble and p.attr == "decoded_output"
    ):
        points = points_of(ensemble.eval_points)
        yield probe.label or "probe", points, points[:, probe.slice or slice(None)]
