"""A Gaussian in each row's tangent space, fitted by natural-gradient steps on the bound.

The likelihood is read at sigma points, so a kernel needs no gradient. Each reading gives a
quadratic stand-in for one row, and a solver combines those with the prior.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skmanifold.inference.gaussian.walk import Start
from skmanifold.manifolds import Manifold
from skmanifold.persistence.plain import saved_as

#: (rows, their sigma points) -> the log-likelihood at each point, and the Gram matrix of the
#: whitened differences in the tuning curves between opposite points.
Reader = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@saved_as("refinement")
class Refinement(NamedTuple):
    """How the steps are taken, and when they stop."""

    #: Sigma points lie this many standard deviations out, which is exact for a quartic.
    reach: float = 3**0.5
    most_rounds: int = 20
    #: A row is read again once it has moved this many standard deviations,
    stale_move: float = 0.15
    #: or its variance has changed by this factor.
    stale_variance: float = 1.6
    #: After the first rounds, steps are shortened: rows with few spikes would swing back and forth.
    full_rounds: int = 3
    damping: float = 0.6
    #: The fewest rows of a chunk and the tolerance, in a filter that only chooses or calibrates.
    rough: tuple[int, float] = (12, 0.1)
    #: A smoother that only does so may leave this share of the rows still moving.
    unsettled: float = 0.03


@saved_as("quadratic")
class Quadratic(NamedTuple):
    """value + gradient · δ - δ · precision · δ / 2, for each row."""

    value: np.ndarray
    gradient: np.ndarray
    precision: np.ndarray

    @classmethod
    def zeros(cls, n: int, d: int) -> Quadratic:
        return cls(np.zeros(n), np.zeros((n, d)), np.zeros((n, d, d)))


#: (points, the likelihood around them) -> the step to the posterior's mean, and its covariance.
Solver = Callable[[np.ndarray, Quadratic], tuple[np.ndarray, np.ndarray]]


def turn(manifold: Manifold, start: np.ndarray, end: np.ndarray, dimension: int) -> np.ndarray:
    """T such that a tangent v at `start` is v @ T at `end`."""
    return manifold.transport(start[:, None], end[:, None], np.eye(dimension))


def rotate(matrices: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Tᵀ M T."""
    return by.mT @ matrices @ by


def apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """M v."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


def read_quadratic(
    manifold: Manifold,
    read: Reader,
    rows: np.ndarray,
    points: np.ndarray,
    precision: np.ndarray,
    reach: float,
) -> Quadratic:
    """The likelihood's expected gradient and information under N(points, precision⁻¹)."""
    d = precision.shape[-1]
    root = np.linalg.cholesky(precision)
    offsets = reach * np.linalg.inv(root)
    tangents = np.concatenate([np.zeros_like(offsets[:, :1]), offsets, -offsets], axis=1)
    values, gram = read(rows, manifold.exp(points[:, None], tangents))
    root /= 2 * reach
    slope = values[:, 1 : d + 1] - values[:, d + 1 :]
    return Quadratic(values[:, 0], apply(root, slope), rotate(gram, root.mT))


def refine(
    rule: Refinement,
    start: Start,
    read: Reader,
    solve: Solver,
    points: np.ndarray,
    variance: np.ndarray,
    coupled: bool,
    unsettled: float = 0.0,
) -> tuple[np.ndarray, np.ndarray, Quadratic]:
    """The means and covariances, and the likelihood around them, from a first guess.

    Unless rows are `coupled`, a row's result does not depend on which rows it came with. It
    stops once no more than this share of the rows is `unsettled`.
    """
    manifold, (n, d) = start.manifold, variance.shape
    covariance = variance[:, :, None] * np.eye(d)
    site = Quadratic.zeros(n, d)
    stale, moved, read_at = np.ones(n, dtype=bool), np.zeros(n), np.zeros(n)
    for i in range(rule.most_rounds):
        rows = np.flatnonzero(stale)
        # The start's precision keeps the sigma points from reaching around the manifold.
        precision = np.linalg.inv(covariance[rows]) + np.diag(2 / start.variance)
        fresh = read_quadratic(manifold, read, rows, points[rows], precision, rule.reach)
        for old, new in zip(site, fresh, strict=True):
            old[rows] = new
        moved[rows], read_at[rows] = 0, np.linalg.slogdet(covariance[rows])[1]

        step, covariance = solve(points, site)
        if not coupled:
            step[~stale] = 0
        moved += np.sqrt((step * np.linalg.solve(covariance, step[..., None])[..., 0]).mean(axis=1))
        changed = np.abs(np.linalg.slogdet(covariance)[1] - read_at) / d
        stale = (moved > rule.stale_move) | (changed > np.log(rule.stale_variance))
        # A quadratic says little about places as far off as the labels' whole spread.
        step /= np.maximum(1, 2 * np.sqrt((step**2 / start.variance).mean(axis=1)))[:, None]
        if i >= rule.full_rounds:
            step[stale] *= rule.damping

        end = manifold.exp(points, step)
        frame = turn(manifold, points, end, d)
        gradient = site.gradient - apply(site.precision, step)
        value = site.value + ((site.gradient + gradient) * step).sum(axis=1) / 2
        site = Quadratic(value, apply(frame.mT, gradient), rotate(site.precision, frame))
        points, covariance = end, rotate(covariance, frame)
        if np.count_nonzero(stale) <= unsettled * n:
            break
    return points, covariance, site
