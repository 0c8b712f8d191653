"""Decode a mouse's head direction beside ridge, and save a figure: python demo.py [FIGURE]."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV

from skmanifold import ManifoldGPDecoder
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import head_direction_or_simulation
from skmanifold.metrics import mean_geodesic_error
from skmanifold.plotting import PosteriorDisplay

data = head_direction_or_simulation()
print(f"Data: {data.source}.", data.reason)
n = len(data.X) * 4 // 5
decoders = {
    "RidgeCV": ManifoldTargetRegressor(RidgeCV(np.logspace(-4, 4, 17)), manifold="circle"),
    "ManifoldGPDecoder": ManifoldGPDecoder(manifold="circle"),
}
print("Mean error on the last fifth of the recording:")
for name, decoder in decoders.items():
    decoder.fit(data.X[:n], data.y[:n], times=data.times[:n])
    predicted = decoder.predict(data.X[n:], times=data.times[n:])
    error = mean_geodesic_error(data.y[n:], predicted, "circle")
    print(f"  {name:18} {np.degrees(error):5.1f} degrees")

shown = slice(-1500, -1000)
display = PosteriorDisplay.from_estimator(decoder, data.X[shown], data.y[shown], data.times[shown])
display.ax_.set(title=f"Held-out head direction: {data.source}", xlabel="time (s)")
path = Path(sys.argv[1] if len(sys.argv) > 1 else "demo.png")
path.parent.mkdir(parents=True, exist_ok=True)
display.figure_.savefig(path, dpi=110)
print(f"Saved {path}")
