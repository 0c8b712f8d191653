"""How far apart rows without stamps are, by the probability that the fitted dynamics give them.

No model is right enough for the likeliest stride to be the true one. So rows get a *signature*, the
nats a row that longer strides gain, and it is compared with those of the reserve at each stride.
"""

from dataclasses import replace

import numpy as np

from skmanifold.backend import Backend
from skmanifold.decoder.fitted import Fitted
from skmanifold.decoder.methods.base import Model
from skmanifold.decoder.modes import Mode
from skmanifold.emissions.base import Bins
from skmanifold.monitor.order import Order


def find_stride(fitted: Fitted, order: Order, bins: Bins, steps: np.ndarray, device: str) -> float:
    """One of the order's strides: 1 unless another clearly fits better."""
    backend = fitted.backend(device)
    known = fitted.memo.once("signatures", lambda: _signatures(fitted, order, backend))
    gains = _gains(_simplified(fitted.model), order, bins, steps, backend)
    misfit = np.abs(gains / len(steps) - known).sum(axis=1)
    best = misfit.argmin()
    # From 0 halfway between the two signatures, to 1 at the other's.
    lead = (misfit[0] - misfit[best]) / (np.abs(known[best] - known[0]).sum() or 1)
    clear = lead > (order.fewest_rows / len(steps)) ** 0.5 or gains.max() > order.margin
    return order.strides[best * clear]


def _signatures(fitted: Fitted, order: Order, backend: Backend) -> np.ndarray:
    totals, n_rows = np.zeros((len(order.strides), len(order.probes))), np.zeros(len(order.strides))
    for held_out in fitted.reserve:
        model, one_fold = _simplified(held_out.model), replace(fitted, reserve=[held_out])
        for i, stride in enumerate(order.strides):
            for _, bins, steps, *_ in one_fold.runs(None, Mode(stride=stride)):
                rows, unbroken = order.sample(len(steps))
                if np.isinf(stride):
                    rows = np.random.default_rng(0).permutation(len(steps))[rows]
                else:
                    unbroken[np.isinf(steps[rows])] = np.inf
                totals[i] += _gains(model, order, bins.take(rows), unbroken, backend)
                n_rows[i] += len(rows)
    return totals / n_rows[:, None]


def _simplified(model: Model) -> Model:
    return Model(model.emission.simplified(), model.dynamics, model.inference)


def _gains(
    model: Model, order: Order, bins: Bins, steps: np.ndarray, backend: Backend
) -> np.ndarray:
    """What each of the order's probes adds to the bound."""
    lag = model.inference.quickest_lag
    bounds = [model.smooth(bins, k * steps, lag, backend).bound for k in (1, *order.probes)]
    return np.subtract(bounds[1:], bounds[0])
