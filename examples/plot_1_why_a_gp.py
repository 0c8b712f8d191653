"""
Why a Gaussian process
======================

Three ways to estimate a tuning curve from 60 noisy samples. A cosine is steady but cannot have
two peaks. Bins can have any shape but are noisy. The GP finds its own smoothness, and says how
sure it is.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binned_statistic

from skmanifold import ManifoldGPDecoder


def curves(angle: np.ndarray) -> np.ndarray:
    """One neuron with one peak, and one with two."""
    bumps = [np.exp(kappa * (np.cos(angle - at) - 1)) for kappa, at in ((3, 3), (5, 1.5), (5, 4.5))]
    return np.column_stack([2 * bumps[0], 2 * bumps[1] + 1.4 * bumps[2]])


def harmonics(angle: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones_like(angle), np.cos(angle), np.sin(angle)])


rng = np.random.default_rng(1)
y, line = rng.uniform(0, 2 * np.pi, 60), np.linspace(0, 2 * np.pi, 200)
X = curves(y) + 0.35 * rng.standard_normal((60, 2))

mean, std = ManifoldGPDecoder("circle").fit(X, y).tuning_curves(line, return_std=True)
binned = binned_statistic(y, X.T, bins=12, range=(0, 2 * np.pi)).statistic.T
estimates = {
    "cosine": harmonics(line) @ np.linalg.lstsq(harmonics(y), X)[0],
    "12 bins": binned[np.minimum(line * 12 / (2 * np.pi), 11).astype(int)],
    "GP ± 2 sd": mean,
}

fig, axes = plt.subplots(2, 3, figsize=(10, 5), sharex=True, sharey=True, layout="constrained")
for neuron, row in enumerate(axes):
    truth = curves(line)[:, neuron]
    for ax, (name, estimate) in zip(row, estimates.items(), strict=True):
        ax.plot(y, X[:, neuron], ".", color="0.5", label="samples")
        ax.plot(line, truth, "--", color="#D55E00", label="truth")
        ax.plot(line, estimate[:, neuron], color="#0072B2", label="estimate")
        ax.set_title(
            f"{name}: rms error {np.sqrt(np.nanmean((estimate[:, neuron] - truth) ** 2)):.2f}"
        )
    row[2].fill_between(
        line, *(mean[:, neuron] + k * std[:, neuron] for k in (-2, 2)), color="#0072B2", alpha=0.25
    )
    row[0].set_ylabel("activity")
for ax in axes[1]:
    ax.set_xlabel("angle (rad)")
axes[0, 0].legend(fontsize="small")
plt.show()
