"""
Rotations, against ridge
========================

A rotation is a quaternion of either sign. Ridge on the raw columns is a straw man, ridge on the
embedding is a fair baseline, and the decoder beats both.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import RidgeCV

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.plotting import ComparisonDisplay, PosteriorDisplay, TuningCurveDisplay

X, y = make_population("so3", n_samples=1500, step=0.25, peaks=(1, 4), random_state=0)
decoder = ManifoldGPDecoder("so3", prior="brownian")
decoders = {
    "ridge, embedded": ManifoldTargetRegressor(RidgeCV(), "so3"),
    "ridge, raw": RidgeCV(),
    "GP": decoder,
}
print(ComparisonDisplay.from_estimator(decoders, X, y, manifold="so3", cv=3).comparison)

# %%
# The posterior of each coordinate of the rotation vector.

decoder.fit(X[:1350], y[:1350])
PosteriorDisplay.from_estimator(decoder, X[1350:], y[1350:])

# %%
# Three slices through one neuron's preferred rotation. Grey is unvisited.

TuningCurveDisplay.from_estimator(decoder, X[:1350], y[:1350], neurons=[1])
plt.show()
