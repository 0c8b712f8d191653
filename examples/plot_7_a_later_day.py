"""
A later day
===========

On the second day of this simulated recording, every gain has changed, a fifth of the units are
lost, and a fifth have other tuning. ``diagnose`` says which, and ``partial_fit`` mends it
without labels.
"""

import matplotlib.pyplot as plt
import numpy as np

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.plotting import DiagnosisDisplay, PosteriorDisplay

X, y, rates = make_population("circle", 4300, 30, return_rates=True, random_state=2)
decoder = ManifoldGPDecoder("circle").fit(X[:2000], y[:2000])

rng = np.random.default_rng(0)
later = rng.poisson(rates * rng.lognormal(0, 1.0, 30))
later[:, :6], later[:, 6:12] = 0, np.roll(later[:, 6:12], 1, axis=1)
DiagnosisDisplay.from_estimator(decoder, later[2000:4000])

fig, axes = plt.subplots(2, figsize=(9, 5), sharex=True, layout="constrained")
for ax, name in zip(axes, ("frozen", "adapted"), strict=True):
    if name == "adapted":
        decoder.partial_fit(later[2000:4000])
    PosteriorDisplay.from_estimator(decoder, later[4000:], y[4000:], ax=ax)
    ax.set_title(f"{name}: R² {decoder.score(later[4000:], y[4000:]):.2f}")
plt.show()
