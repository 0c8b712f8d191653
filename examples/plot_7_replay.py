"""
Replay in rest
==============

From spike times in rest to a page of events. The place cells on this T-maze are simulated, and so
are their bursts: by turns a path at ten times the speed of running, one place, and noise.
"""

import matplotlib.pyplot as plt
import numpy as np

from skmanifold import ManifoldGPDecoder
from skmanifold.manifolds import Track
from skmanifold.plotting import EventsDisplay, TuningCurveDisplay
from skmanifold.preprocessing import bin_spikes
from skmanifold.replay import decode_events, find_bursts

rng = np.random.default_rng(0)
maze = Track([[0, 0], [0, 100], [-60, 100], [60, 100]], [[0, 1], [1, 2], [1, 3]])
y = maze.walk(np.zeros(2), rng.uniform(4, 10, (2000, 1)))
rates = 2 * np.exp(-((maze.distance(y[:, None], maze.uniform(40, 2, rng)) / 15) ** 2)) + 0.02
X = rng.poisson(rates)
rows = [
    (start + np.arange(10), np.full(10, start), rng.integers(0, 2000, 10))[i % 3]
    for i, start in enumerate(rng.integers(0, 1990, 30))
]
when = np.add.outer(4.0 * np.arange(30), 0.02 * np.arange(10)).ravel()
rest = [np.repeat(when, unit) for unit in rng.poisson(rates[np.concatenate(rows)]).T]
rest = [spikes + rng.uniform(0, 0.02, len(spikes)) for spikes in rest]

# %%
# The analysis.

decoder = ManifoldGPDecoder(maze).fit(X, y, times=0.2 * np.arange(2000))
events, _ = bin_spikes(rest, 0.02, find_bursts(rest), split=True)
result = decode_events(decoder, events, bin_size=0.02, random_state=0)
print(result)
EventsDisplay.from_estimator(decoder, events, result, which=range(12))

# %%
# Some of the fields, along the linearised track.

TuningCurveDisplay.from_estimator(decoder, X, y, [0, 1, 2])
plt.show()
