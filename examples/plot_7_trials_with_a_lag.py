"""
Trials, decoded with a lag
==========================

Simulated reaches of different lengths, given as a list of trials. A closed loop cannot wait for the
end of a trial, so the decoder gets no later bin, or two. Beside it are the usual causal filters.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.model_selection import compare_decoders
from skmanifold.plotting import ComparisonDisplay
from skmanifold.preprocessing import LagFeatures

rng = np.random.default_rng(0)
preferred, X, y = rng.normal(size=(2, 40)), [], []
for angle, n_bins in zip(rng.uniform(0, 2 * np.pi, 120), rng.integers(15, 25, 120), strict=True):
    speed = 20 * np.sin(np.linspace(0, np.pi, n_bins)) ** 2
    y.append(np.outer(speed, [np.cos(angle), np.sin(angle)]))
    X.append(rng.poisson(0.2 * np.exp(y[-1] @ preferred / 25)))


class KalmanFilter(BaseEstimator):
    """Linear dynamics and linear tuning, fitted by least squares."""

    def fit(self, X: list[np.ndarray], y: list[np.ndarray]) -> KalmanFilter:
        def regress(given: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slopes = np.linalg.lstsq(given, wanted)[0]
            return slopes.T, np.cov((wanted - given @ slopes).T)

        self.baseline_, velocity = np.vstack(X).mean(axis=0), np.vstack(y)
        self.dynamics_ = regress(velocity[:-1], velocity[1:])
        self.tuning_ = regress(velocity, np.vstack(X) - self.baseline_)
        return self

    def predict(self, X: list[np.ndarray]) -> list[np.ndarray]:
        (A, W), (H, Q), paths = self.dynamics_, self.tuning_, []
        for trial in X:
            path, P = [np.zeros(2)], W
            for counts in trial - self.baseline_:
                P = np.linalg.inv(np.linalg.inv(A @ P @ A.T + W) + H.T @ np.linalg.solve(Q, H))
                path.append(A @ path[-1] + P @ H.T @ np.linalg.solve(Q, counts - H @ A @ path[-1]))
            paths.append(np.array(path[1:]))
        return paths


decoders = {
    "Kalman": KalmanFilter(),
    "Wiener": make_pipeline(LagFeatures(5, 0), ManifoldTargetRegressor(RidgeCV([100, 1000]))),
    "lag=0": ManifoldGPDecoder(lag=0),
    "lag=2": ManifoldGPDecoder(lag=2),
}
result = compare_decoders(decoders, X, y, cv=3)
print(result)

ComparisonDisplay(result).plot()

# %%
# Four held-out trials.

fig, ax = plt.subplots(figsize=(9, 3.2), layout="constrained")
ax.plot(np.vstack(y[:4])[:, 0], "k", lw=2, label="true")
for name, colour in zip(decoders, ["#0072B2", "#D55E00", "#009E73", "#CC79A7"], strict=True):
    ax.plot(np.vstack(result.predictions[name][:4])[:, 0], color=colour, label=name)
for edge in np.cumsum([len(trial) for trial in y[:3]]):
    ax.axvline(edge - 0.5, color="0.85", zorder=0)
ax.set(xlabel="bin", ylabel="velocity along x (cm/s)")
ax.legend(ncols=5, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
plt.show()
