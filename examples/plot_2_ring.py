"""
A ring, against ridge
=====================

Forty simulated neurons with Poisson spikes. ``compare_decoders`` cross-validates several decoders
on the same contiguous folds.
"""

import matplotlib.pyplot as plt
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.model_selection import compare_decoders
from skmanifold.plotting import (
    CalibrationDisplay,
    ComparisonDisplay,
    DecodedDisplay,
    ErrorSpreadDisplay,
    TuningCurveDisplay,
)
from skmanifold.preprocessing import LagFeatures

X, y = make_population("circle", n_samples=4000, step=0.25, random_state=0)
decoder = ManifoldGPDecoder("circle", prior="brownian")
result = compare_decoders(
    {
        "ridge": ManifoldTargetRegressor(RidgeCV(), "circle"),
        "Wiener filter": ManifoldTargetRegressor(
            make_pipeline(LagFeatures(2, 2), RidgeCV()), "circle"
        ),
        "GP, uniform": ManifoldGPDecoder("circle", prior="uniform"),
        "GP, Brownian": decoder,
    },
    X,
    y,
    manifold="circle",
)
print(result)
ComparisonDisplay(result).plot()

# %%
# The spread of the errors, in radians, and the best decoder's answers.

fig, (left, right) = plt.subplots(1, 2, figsize=(8.4, 3.6), layout="constrained")
ErrorSpreadDisplay(result).plot(left)
DecodedDisplay(y, result.predictions["GP, Brownian"], "circle").plot(right)

# %%
# The error bars are honest on held-out rows.

decoder.fit(X[:2000], y[:2000])
CalibrationDisplay.from_estimator(decoder, X[2000:], y[2000:])

# %%
# Where training never went, the curves say that they do not know.

seen = (y < 2) | (y > 3.5)
decoder.fit(X[seen], y[seen])
TuningCurveDisplay.from_estimator(decoder, X[seen], y[seen])
plt.show()
