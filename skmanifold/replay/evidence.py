"""The probability of whole events of one length, as a path, a place or independent bins.

Likelihoods are (events, bins, states), each bin's over that of an independent bin. So a fragmented
event has a log-probability of zero.
"""

import numpy as np

from skmanifold.replay.routes import Routes
from skmanifold.rows import spread

# Counts are negative binomial with this α, as cells fire in bursts and events differ in their rate.
# Their likelihood has this power, as cells that share a field also share their bursts.
DISPERSION, TEMPERING = 0.4, 0.75
# No unit's rate is trusted below this share of its mean.
RATE_FLOOR = 0.02
# A unit's gain is the population's as if by this many spikes. It is found from this many bins.
GAIN_SPIKES, GAIN_BINS = 5.0, 5000


def rates_in_events(routes: Routes, counts: np.ndarray) -> np.ndarray:
    """Those of running, each unit's times its own gain. The order of the bins plays no part."""
    initial, counts = routes.chain.initial, counts[spread(len(counts), GAIN_BINS)]
    rates, heard = routes.rates + RATE_FLOOR * initial @ routes.rates, ~np.isnan(counts)
    spikes = np.nansum(counts, axis=0)
    rates *= (spikes.sum() + 1) / (heard.sum(axis=0) @ (initial @ rates) + 1)
    visits = heard.T.astype(np.float32) @ likelihoods(counts, rates, initial) * initial
    return rates * (spikes + GAIN_SPIKES) / ((visits * rates.T).sum(axis=1) + GAIN_SPIKES)


def likelihoods(counts: np.ndarray, rates: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """For counts that are (..., units), and rates that are (states, units)."""
    damping = np.log1p(DISPERSION * rates)
    weights = np.hstack([np.log(rates) - damping, -damping / DISPERSION]).astype(np.float32)
    features = np.concatenate([np.nan_to_num(counts), ~np.isnan(counts)], -1, dtype=np.float32)
    log = features @ (TEMPERING * weights.T)
    values = np.exp(np.maximum(log - log.max(axis=-1, keepdims=True), -25))
    return values / (values @ initial.astype(np.float32))[..., None]


def forward(
    values: np.ndarray, initial: np.ndarray, transition: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each event's log-probability as a run that lasts it out, and each bin's weights so far."""
    log, filtered, lasting = np.zeros(len(values)), list[np.ndarray](), initial
    for t in range(values.shape[1]):
        joint = values[:, t] * (filtered[-1] @ transition if t else initial)
        total = joint.sum(axis=1, keepdims=True)
        lasting = lasting / lasting.sum() @ transition if t else initial
        log += np.log(total[:, 0] / lasting.sum())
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


def at_places(values: np.ndarray, routes: Routes) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's likelihood at each place, and the log-probability of each event with each."""
    each = (values.reshape(-1, values.shape[2]) @ routes.places.T).reshape(values.shape)
    return each, np.log(each).sum(axis=1, dtype=float) + np.log(routes.chain.initial)


def as_place(values: np.ndarray, routes: Routes) -> np.ndarray:
    """Each bin's weights if its event is one place."""
    each, log = at_places(values, routes)
    where = np.exp(np.maximum(log - np.logaddexp.reduce(log, axis=1)[:, None], -25))
    return values * ((where.astype(np.float32)[:, None] / each) @ routes.places)
