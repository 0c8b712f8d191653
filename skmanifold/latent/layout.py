"""Moving groups of rows about the manifold, until their mean activity is likeliest under one GP.

This is Lawrence's GP latent-variable model (2005) on a few points of little noise. Tuning curves
are integrated out, so unlike the rounds it can bend and stretch the whole map in a few steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skmanifold.manifolds import Manifold

# The first step, in units of the latent's spread, and the share of a step that carries over.
STEP, MOMENTUM = 0.03, 0.8
# The first length scale, and the noise of a group of the usual size, beside the tuning's variance.
LENGTH_SCALE, NOISE = 1.2, 0.3
# No group is known better than this. A shorter length scale would follow the noise that they share.
LEAST_NOISE, SHORTEST = 0.002, 0.8


class Groups(NamedTuple):
    """The Gram matrix of the groups' mean scores, at unit variance, and their relative sizes."""

    gram: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, means: np.ndarray, sizes: np.ndarray) -> Groups:
        centred = means - np.average(means, 0, sizes)
        gram = centred @ centred.T
        return cls(gram / (np.trace(gram) / len(gram) + 1e-300), sizes / sizes.mean())

    def gradients(self, vectors: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the log evidence: by these points, and by the logs of length, amplitude and noise."""
        scale, amplitude, noise = np.exp(logs)
        squared = cdist(vectors, vectors, "sqeuclidean") / scale**2
        signal, own = amplitude * np.exp(-squared / 2), noise / self.sizes
        inverse = np.linalg.inv(signal + 1 + np.diag(own + LEAST_NOISE))
        slope = (inverse @ self.gram @ inverse - inverse) / 2
        pull = slope * signal
        by_points = 2 * (pull @ vectors - pull.sum(axis=1)[:, None] * vectors) / scale**2
        by_logs = np.array([(pull * squared).sum(), pull.sum(), np.diag(slope) @ own])
        return by_points, by_logs


def lay_out(manifold: Manifold, groups: Groups, points: np.ndarray, n_steps: int) -> np.ndarray:
    """By gradient ascent from these points, in steps that shrink."""
    size, logs = manifold.size(points), np.log([LENGTH_SCALE, 1.0, NOISE])
    velocity, rates = 0.0, np.zeros_like(logs)
    for share in np.linspace(1, 0.1, n_steps):
        vectors = manifold.embed(points) / size
        by_points, by_logs = groups.gradients(vectors, logs)
        # Only what lies along the manifold counts.
        nudge = 1e-3 / (np.abs(by_points).max() + 1e-300)
        along = (
            manifold.embed(manifold.project((vectors + nudge * by_points) * size)) / size - vectors
        )
        lengths = np.linalg.norm(along, axis=1, keepdims=True)
        velocity = MOMENTUM * velocity + along / (lengths + lengths.mean() + 1e-300)
        rates = 0.5 * rates + np.sign(by_logs)
        points = manifold.project((vectors + share * STEP * velocity) * size)
        logs = logs + share * 0.03 * rates
        logs[0] = max(logs[0], np.log(SHORTEST))
    return points
