"""Counts with spikes and designed populations, run in nengo itself."""

import time
from collections.abc import Iterator
from typing import Any

import nengo
import numpy as np

from benchmarks.peers import task_scores
from benchmarks.report import table
from skmanifold import NEFRegressor, NeuronCountEstimator

CONDITIONS = [(low, synapse) for synapse in (0.005, 0.05) for low in (20, 50, 200)]


def spiking(regressor: NEFRegressor, job: Any, synapse: float, seed: int = 0) -> float:
    import populations

    populations.SYNAPSE = synapse
    return populations.spiking_error(regressor.to_nengo, job, seed)


def designed(name: str, job: Any) -> list[Any]:
    target, start = task_scores("populations", name)["nengo"]["error"], time.process_time()
    count = NeuronCountEstimator(target, synapse=0.005, design=True, random_state=0)
    n_neurons = count.fit(job.points, job.function(job.points)).n_neurons_
    seconds = time.process_time() - start
    error = np.mean([spiking(count.regressor_, job, 0.005, seed) for seed in range(3)])
    return [name, job.n_neurons, n_neurons, job.n_neurons / n_neurons, error / target, seconds]


def drawn(job: Any, low: float, synapse: float) -> tuple[str, float]:
    """For a target that populations of the job's own size were seen to meet."""
    y, radius = job.function(job.points), np.linalg.norm(job.points, axis=1).max()
    settings = {"max_rates": nengo.dists.Uniform(low, 2 * low), "synapse": synapse}

    def error(n_neurons: int, seeds: range) -> float:
        usual = NEFRegressor(n_neurons, radius=radius, fit_intercept=False, **settings)
        each = (usual.set_params(random_state=seed).fit(job.points, y) for seed in seeds)
        return float(np.mean([spiking(regressor, job, synapse) for regressor in each]))

    target, start = error(job.n_neurons, range(2)), time.process_time()
    n_neurons = (
        NeuronCountEstimator(target, random_state=0, **settings).fit(job.points, y).n_neurons_
    )
    seconds = time.process_time() - start
    return f"{error(n_neurons, range(2, 5)) / target - 1:+.0%}" if n_neurons else "none", seconds


def drift(n_neurons: int, design: bool, seed: int) -> float:
    """Of a controlled integrator's value over a second, after it is loaded and told to hold."""
    tau, levels = 0.1, np.linspace(-0.8, 0.8, 9)
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 2))

    def feedback(x: np.ndarray) -> float:
        return x[0] * x[1] + x[0]

    regressor = NEFRegressor(n_neurons, synapse=tau, design=design, random_state=seed)
    regressor.fit(points, feedback)
    with nengo.Network(seed=seed) as model:
        probes = []
        for level in levels:
            if design:
                network = regressor.to_nengo()
                into, out = network.input, network.output
            else:
                into, out = nengo.Ensemble(n_neurons, 2, radius=1.5), nengo.Node(size_in=1)
                nengo.Connection(into, out, function=feedback, synapse=None)
            load = nengo.Node(lambda t, level=level: level * tau / 0.2 * (t < 0.2))
            for source in (out, load):
                nengo.Connection(source, into[0], synapse=tau)
            probes.append(nengo.Probe(out, synapse=0.03))
    with nengo.Simulator(model, progress_bar=False) as simulator:
        simulator.run(1.4)
    values = np.hstack([simulator.data[probe] for probe in probes])
    return float(np.abs(values[-50:].mean(axis=0) - values[350:400].mean(axis=0)).mean())


def run() -> Iterator[str]:
    from populations import JOBS

    rows = [designed(*each) for each in JOBS.items()]
    mean = float(np.exp(np.log([row[3] for row in rows]).mean()))
    yield table(
        ["designed", "nengo's", "neurons", "times fewer", "error over target", "seconds"],
        [*rows, ["geometric mean", "", "", mean, "", ""]],
    )
    found = {name: [drawn(job, *each) for each in CONDITIONS] for name, job in JOBS.items()}
    yield table(
        [
            "drawn",
            *(f"{low}-{2 * low} Hz, {1000 * tau:g} ms" for low, tau in CONDITIONS),
            "seconds",
        ],
        [
            [name, *(miss for miss, _ in row), np.median([s for _, s in row])]
            for name, row in found.items()
        ],
    )
    cases = {"75 designed": (75, True), "225 of nengo's": (225, False)}
    rows = [
        [name, np.mean([drift(*case, seed) for seed in range(4)])] for name, case in cases.items()
    ]
    yield table(["controlled integrator", "drift in a second"], rows)
