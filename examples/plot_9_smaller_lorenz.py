"""
A Lorenz attractor with far fewer neurons
=========================================

nengo's own demonstration runs this recurrent loop with 2,000 neurons. ``size_network`` says
what it needs for a given error. A twentieth of that error is then asked of neurons that are
designed for the loop's function, and both models run with spikes.
"""

import matplotlib.pyplot as plt
import nengo
import numpy as np
from scipy.integrate import odeint

from skmanifold import NeuronCountEstimator
from skmanifold.nef import size_network

TAU, RADIUS, TARGET = 0.1, 60, 2.0


def flow(x: np.ndarray, _: float = 0.0) -> np.ndarray:
    """With the third axis moved so that the attractor is about the origin."""
    rise = x[0] * x[1] - 8 / 3 * (x[2] + 28) - 28
    return np.array([10 * (x[1] - x[0]), -x[0] * x[2] - x[1], rise])


def feedback(x: np.ndarray) -> np.ndarray:
    return x + TAU * flow(x)


with nengo.Network(seed=1) as usual:
    state = nengo.Ensemble(2000, 3, radius=RADIUS, label="state")
    nengo.Connection(state, state, function=feedback, synapse=TAU)
    usual.probe = nengo.Probe(state, synapse=TAU)

print(size_network(usual, TARGET, synapse=TAU))

# %%
# A design needs to be right only near where the state goes.

visited = odeint(flow, [1, 1, 1], np.linspace(0, 60, 3000))
near = visited + np.random.default_rng(0).normal(0, 4, visited.shape)
count = NeuronCountEstimator(TARGET / 20, synapse=TAU, design=True, random_state=0)
count.fit(near, feedback)

with nengo.Network(seed=1) as small:
    population = count.regressor_.to_nengo()
    nengo.Connection(population.output, population.input, synapse=TAU)
    small.probe = nengo.Probe(population.input)

fig, axes = plt.subplots(1, 3, figsize=(11, 3.8), sharex=True, sharey=True, layout="constrained")
axes[0].plot(*visited[:1000, ::2].T, lw=0.5, color="k")
axes[0].set(title="the equations", xlabel="x", ylabel="z")
titles = "nengo's 2,000 neurons", f"{count.n_neurons_} designed neurons"
for ax, model, title in zip(axes[1:], (usual, small), titles, strict=True):
    with nengo.Simulator(model, progress_bar=False) as simulator:
        simulator.run(8)
    ax.plot(*simulator.data[model.probe][:, ::2].T, lw=0.5, color="#0072B2")
    ax.set(title=title, xlabel="x")
plt.show()
