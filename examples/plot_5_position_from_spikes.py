"""
Position from spike times
=========================

From simulated spike times and a 30 Hz tracker that sometimes loses the animal, to decoded position
in a field of 150 by 90 cm.
"""

import matplotlib.pyplot as plt
import numpy as np

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import mean_geodesic_error
from skmanifold.plotting import PosteriorDisplay, TuningCurveDisplay
from skmanifold.preprocessing import bin_recording

rng = np.random.default_rng(0)
counts, path = make_population(
    "euclidean",
    18_000,
    60,
    step=0.015,
    momentum=0.97,
    width=0.45,
    peaks=(0.2, 0.6),
    baseline=0.005,
    random_state=0,
)
label_times, position = np.arange(len(path)) / 30, (path + 2) * [37.5, 22.5]
spike_times = [
    np.repeat(label_times, unit) + rng.uniform(0, 1 / 30, unit.sum()) for unit in counts.T
]
position[3000:3300] = np.nan

X, y, times = bin_recording(spike_times, label_times, position, bin_size=0.2)
train, test = times < 480, times >= 480
decoder = ManifoldGPDecoder(prior="autoregressive").fit(X[train], y[train], times=times[train])
error = mean_geodesic_error(y[test], decoder.predict(X[test], times=times[test]))
print(f"mean error {error:.1f} cm;", decoder.set_aside_)

# %%
# Place fields. Dots are the bins with most spikes, and grey is where the animal never went.

for ax in TuningCurveDisplay.from_estimator(decoder, X[train], y[train]).axes_:
    ax.set(xlabel="x (cm)", ylabel="y (cm)")

# %%
# Half a minute of held-out bins.

shown = (times > 500) & (times < 530)
display = PosteriorDisplay.from_estimator(decoder, X[shown], y[shown], times[shown], kind="map")
display.ax_.set(xlabel="x (cm)", ylabel="y (cm)")
plt.show()
