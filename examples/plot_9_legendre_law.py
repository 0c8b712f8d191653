"""
The Legendre basis and the published law
========================================

A population's tuning curves span roughly the Legendre polynomials (Eliasmith and Anderson 2003).
The published law gives the error of each order, and so a count from a function's coefficients.
"""

import matplotlib.pyplot as plt
import nengo
import numpy as np

from skmanifold import NeuronCountEstimator
from skmanifold.nef import fit_law, legendre_error_table
from skmanifold.plotting import BasisDisplay

estimator = NeuronCountEstimator(intercepts=nengo.dists.Uniform(-1, 1), random_state=0)
BasisDisplay.from_estimator(estimator)

# %%
# Each order's error falls as a power of N, from a height that rises with the order.

sizes = [64, 128, 256, 512, 1024]
table = legendre_error_table(sizes, **estimator.population_settings())
law = fit_law(table, sizes)
fig, ax = plt.subplots(figsize=(6.5, 4.2), layout="constrained")
for order, colour in enumerate(plt.cm.viridis(np.linspace(0, 0.9, len(table)))):
    ax.loglog(sizes, table[order], "o", color=colour)
    ax.loglog(sizes, law.mse(order, sizes), color=colour, label=str(order))
ax.set(
    xlabel="number of neurons",
    ylabel="mean squared error",
    title="Dots are simulated, lines are the law",
)
ax.legend(title="order", loc="center left", bbox_to_anchor=(1, 0.5), reverse=True)
plt.show()

# %%
# The law weighs each order by its coefficient, where errors go by the square. For x² it asks for
# more neurons than are needed.

X = np.linspace(-1, 1, 400)[:, None]
for method in ("law", "auto"):
    print(method, estimator.set_params(method=method).fit(X, X[:, 0] ** 2).n_neurons_)
