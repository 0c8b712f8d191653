"""
The head-direction ring without labels
======================================

``ManifoldGPLVM`` sees only spikes. Awake, the angle that it finds is the head's. Fitted to REM
sleep alone, it finds the same ring: the units come in the same order around it.
"""

import matplotlib.pyplot as plt
import numpy as np

from skmanifold import ManifoldGPLVM
from skmanifold.datasets import head_direction_or_simulation
from skmanifold.metrics import align_latent, mean_geodesic_error

data = head_direction_or_simulation()
X, y, times = data.X[:7000], data.y[:7000], data.times[:7000]
awake = ManifoldGPLVM("circle").fit(X, times=times)
asleep = ManifoldGPLVM("circle").fit(data.X_rem)

fig, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
for ax, name, model in zip(axes, ("awake", "REM sleep"), (awake, asleep), strict=False):
    found = align_latent(y, model.transform(X, times), "circle")
    error = np.degrees(mean_geodesic_error(y, found, "circle"))
    ax.plot(y, found, ".", ms=1, color="#0072B2")
    ax.set(title=f"fitted {name}: {error:.0f}° off", xlabel="head direction", ylabel="latent")

ring = np.linspace(0, 2 * np.pi, 360)
peaks = [ring[model.decoder_.tuning_curves(ring).argmax(axis=0)] for model in (awake, asleep)]
axes[2].plot(peaks[0], align_latent(*peaks, "circle"), "o", color="#D55E00")
axes[2].set(title="each unit's peak", xlabel="fitted awake", ylabel="fitted in sleep")
fig.suptitle(data.source)
plt.show()
