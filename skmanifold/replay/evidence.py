"""The probability of whole events of one length, as a path, a place or independent bins.

Likelihoods are (events, bins, states), each bin's over that of an independent bin. So a fragmented
event has a log-probability of zero.
"""

from __future__ import annotations

import numpy as np

from skmanifold.replay.routes import Routes

# Counts are negative binomial with this α. Cells fire in bursts, and events differ in their rate.
DISPERSION = 0.7
# No unit's rate is trusted below this share of its mean.
RATE_FLOOR = 0.02


def likelihoods(routes: Routes, counts: np.ndarray, gain: float) -> np.ndarray:
    """For counts that are (events, bins, units), at this multiple of the rates in running."""
    rates = gain * (routes.rates + RATE_FLOOR * routes.chain.initial @ routes.rates)
    damping = np.log1p(DISPERSION * rates)
    weights = np.hstack([np.log(rates) - damping, -damping / DISPERSION]).astype(np.float32)
    features = np.concatenate([np.nan_to_num(counts), ~np.isnan(counts)], axis=2, dtype=np.float32)
    log = features @ weights.T
    values = np.exp(np.maximum(log - log.max(axis=2, keepdims=True), -25))
    return values / (values @ routes.chain.initial.astype(np.float32))[..., None]


def forward(
    values: np.ndarray, initial: np.ndarray, transition: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each event's log-probability as a path, and each bin's weights given those before it."""
    log, filtered = np.zeros(len(values)), list[np.ndarray]()
    for t in range(values.shape[1]):
        joint = values[:, t] * (filtered[-1] @ transition if t else initial)
        total = joint.sum(axis=1, keepdims=True)
        log += np.log(total[:, 0])
        filtered.append(joint / total)
    return log, filtered


def as_path(values: np.ndarray, initial: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """Each bin's weights given the whole event."""
    weights = np.stack(forward(values, initial, transition)[1], axis=1)
    message = np.ones_like(values[:, 0])
    for t in reversed(range(values.shape[1] - 1)):
        message = (message * values[:, t + 1]) @ transition.T
        message /= message.sum(axis=1, keepdims=True)
        weights[:, t] *= message
    return weights / weights.sum(axis=2, keepdims=True)


def as_place(values: np.ndarray, routes: Routes) -> tuple[np.ndarray, np.ndarray]:
    """Each event's log-probability as one place, and each bin's weights."""
    places = routes.places.astype(np.float32)
    at_places = values @ places.T
    log = np.log(at_places).sum(axis=1, dtype=float) + np.log(routes.chain.initial)
    total = np.logaddexp.reduce(log, axis=1)
    where = np.exp(np.maximum(log - total[:, None], -25)).astype(np.float32)
    return total, values * ((where[:, None] / at_places) @ places)
