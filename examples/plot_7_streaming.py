"""
Streaming
=========

In a closed-loop experiment each bin must be decoded before the next arrives. A stream takes one
bin at a time, and equals ``causal=True``. While the simulated population is blanked, its
uncertainty grows.
"""

import time

import matplotlib.pyplot as plt
import numpy as np

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population

X, y = make_population("euclidean", n_samples=3150, dimension=1, random_state=0)
decoder = ManifoldGPDecoder(prior="brownian").fit(X[:3000], y[:3000])
incoming = X[3000:].astype(float)
incoming[70:90] = np.nan

stream, mean, std = decoder.stream(), [], []
start = time.perf_counter()
for activity in incoming:
    posterior = stream.step(activity)
    mean.append(posterior.mean[0])
    std.append(posterior.std[0])
print(f"{1e6 * (time.perf_counter() - start) / len(incoming):.0f} µs a bin")
print(
    "largest difference from causal=True:",
    np.abs(decoder.predict_posterior(incoming, causal=True).mean - mean).max(),
)

fig, ax = plt.subplots(figsize=(9, 3.2), layout="constrained")
ax.axvspan(69.5, 89.5, color="0.9", label="no signal")
ax.fill_between(
    range(150), *(mean + k * np.array(std) for k in (-2, 2)), color="#0072B2", alpha=0.25, lw=0
)
ax.plot(y[3000:], color="#D55E00", label="true")
ax.plot(mean, color="#0072B2", label="streamed ± 2 sd")
ax.set(xlabel="bin", ylabel="position", xlim=(0, 149))
ax.legend(ncols=3)
plt.show()
