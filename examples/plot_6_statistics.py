"""
The statistics of a paper
=========================

How well each head-direction cell is tuned, how many it takes, and whether decoding beats chance.
"""

import matplotlib.pyplot as plt

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import head_direction_or_simulation
from skmanifold.plotting import NeuronDroppingDisplay, ShiftTestDisplay, TuningStatisticsDisplay

data = head_direction_or_simulation()
rows = data.X[:4000], data.y[:4000], data.times[:4000]
decoder = ManifoldGPDecoder("circle", prior="brownian", calibrate=False)

fig, axes = plt.subplots(2, 2, figsize=(9, 6.5), layout="constrained")
tuning = TuningStatisticsDisplay.from_estimator(decoder, *rows, random_state=0, ax=axes[0])
print(tuning.statistics)
NeuronDroppingDisplay.from_estimator(decoder, *rows, random_state=0, ax=axes[1, 0])
ShiftTestDisplay.from_estimator(decoder, *rows, n_shifts=19, random_state=0, ax=axes[1, 1])
fig.suptitle(data.source)
plt.show()
