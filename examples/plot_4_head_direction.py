"""
Head direction awake, then in REM sleep
=======================================

Thalamic neurons recorded by Peyrache, Lacroix, Petersen and Buzsáki (2015). The decoder is trained
while the mouse forages. In REM sleep the head is still, yet the population's direction wanders.
"""

import matplotlib.pyplot as plt
import numpy as np

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import head_direction_or_simulation
from skmanifold.plotting import ActivityDisplay, PosteriorDisplay, TuningCurveDisplay

data = head_direction_or_simulation()
train, test = slice(-1500), slice(-1500, -1100)
decoder = ManifoldGPDecoder("circle")
decoder.fit(data.X[train], data.y[train], times=data.times[train])
print(decoder.prior_, f"tempering {decoder.tempering_}")

display = TuningCurveDisplay.from_estimator(decoder, data.X[train], data.y[train])
display.figure_.suptitle(data.source)

# %%
# Held-out bins while awake.

fig, (top, bottom) = plt.subplots(2, figsize=(9, 5.5), sharex=True, layout="constrained")
ActivityDisplay.from_estimator(decoder, data.X[test], data.times[test], ax=top)
PosteriorDisplay.from_estimator(decoder, data.X[test], data.y[test], data.times[test], ax=bottom)
top.set(title=f"Awake: {data.source}", xlabel="")
bottom.set(xlabel="time (s)")

# %%
# In sleep the waking dynamics do not apply, so each bin is decoded on its own. Any smoothness is
# then the brain's, and not the prior's.

times = 0.1 * np.arange(600)
display = PosteriorDisplay.from_estimator(decoder, data.X_rem[:600], times=times, prior="uniform")
display.ax_.set(title=f"REM sleep: {data.source}", xlabel="time (s)")
plt.show()
