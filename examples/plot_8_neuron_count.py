"""
How many neurons a function needs
=================================

Count the neurons that compute sin(3x) to a mean squared error of 0.003, build that many, and check
them with spikes.
"""

import matplotlib.pyplot as plt
import nengo
import numpy as np

from skmanifold import NEFRegressor, NeuronCountEstimator
from skmanifold.plotting import NEFTuningDisplay, NeuronCountDisplay

X = np.linspace(-1, 1, 400)[:, None]
y = np.sin(3 * X[:, 0])
count = NeuronCountEstimator(target_mse=3e-3, random_state=0).fit(X, y)
regressor = NEFRegressor(
    count.n_neurons_, radius=1, noise=0.1, fit_intercept=False, random_state=0
).fit(X, y)

fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
NeuronCountDisplay.from_estimator(count, X, y, ax=left)
NEFTuningDisplay.from_estimator(regressor, ax=right)

# %%
# The count assumes noise of a tenth of the highest rate. Spikes through a 5 ms synapse are about
# that noisy.

with nengo.Network(seed=0) as model:
    population = regressor.to_nengo()
    ramp = nengo.Node(lambda t: t - 1)
    nengo.Connection(ramp, population.input, synapse=None)
    probe = nengo.Probe(population.output, synapse=0.005)
with nengo.Simulator(model, progress_bar=False) as simulator:
    simulator.run(2)

x, output = simulator.trange()[20:] - 1, simulator.data[probe][20:, 0]
fig, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
ax.plot(x, output, color="#0072B2", lw=0.6, label=f"{count.n_neurons_} spiking neurons")
ax.plot(x, np.sin(3 * x), "--", color="#D55E00", label="sin(3x)")
error = np.mean((output - np.sin(3 * x)) ** 2)
ax.set(xlabel="x", ylabel="output", title=f"mean squared error {error:.4f}, for a target of 0.003")
ax.legend()
plt.show()
