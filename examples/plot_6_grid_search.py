"""
A grid search in a Pipeline, beside RidgeCV
===========================================

One search over kernel and prior, with ridge as one more candidate. Metadata routing carries
``times`` to each fit and to the scorer, so gaps in the recording are not taken for steps.
"""

import matplotlib.pyplot as plt
import numpy as np
import sklearn
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import head_direction_or_simulation
from skmanifold.metrics import make_geodesic_scorer
from skmanifold.model_selection import BlockedKFold

data = head_direction_or_simulation()
search = GridSearchCV(
    Pipeline([("select", VarianceThreshold()), ("decode", ManifoldGPDecoder("circle"))]),
    [
        {
            "decode__kernel": ["rbf", "matern32"],
            "decode__prior": ["uniform", "occupancy", "brownian"],
        },
        {"decode": [ManifoldTargetRegressor(RidgeCV(np.logspace(-4, 4, 17)), "circle")]},
    ],
    scoring=make_geodesic_scorer("circle"),
    cv=BlockedKFold(5, gap=50),
)
with sklearn.config_context(enable_metadata_routing=True):
    search.fit(data.X, data.y, times=data.times)
    # The search's own predict takes no times, but the Pipeline that it found does.
    decoded = search.best_estimator_.predict(data.X, times=data.times)
print(search.best_params_)

names = [
    "RidgeCV" if "decode" in p else ", ".join(p.values()) for p in search.cv_results_["params"]
]
errors = np.degrees(-search.cv_results_["mean_test_score"])
fig, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
bars = ax.barh(names, errors, color=["#0072B2"] * (len(names) - 1) + ["#D55E00"])
ax.bar_label(bars, fmt="%.1f", padding=3)
ax.set(xlabel="cross-validated mean error (°)", title=data.source, xmargin=0.1)
plt.show()
