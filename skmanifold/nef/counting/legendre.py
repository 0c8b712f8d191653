"""Legendre series in one or more dimensions, cut where the remainder is small."""

import math
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg

from skmanifold.rows import spread

MOST_ORDER, MOST_TERMS, MOST_ROWS = 48, 700, 5000
FIRST_TRY = 6


def powers_up_to(order: int, dimension: int) -> np.ndarray:
    """(terms, dimension): each term's order in each column, by rising total order."""
    terms = (
        c for k in range(order + 1) for c in combinations_with_replacement(range(dimension), k)
    )
    return np.array([np.bincount(np.array(term, dtype=int), minlength=dimension) for term in terms])


def design(x: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """(points, terms): the products of Legendre polynomials."""
    values = np.ones((len(x), len(powers)))
    for column, orders in zip(x.T, powers.T, strict=True):
        values *= legendre.legvander(column, orders.max())[:, orders]
    return values


def fit_series(x: np.ndarray, y: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The powers and coefficients of the lowest order whose mean squared remainder is tolerable.

    Where no order gets there, as with noisy samples, it is the order that generalises best.
    """
    rows = spread(len(x), MOST_ROWS)
    x, y, (n, d) = x[rows], y[rows], x[rows].shape
    sizes = np.array([math.comb(k + d, d) for k in range(MOST_ORDER + 1)], dtype=float)
    # On even samples, polynomials past about 2√n swing wildly between them.
    allowed = (sizes <= min(MOST_TERMS, 0.6 * n)) & (
        np.arange(len(sizes)) <= 2.5 * n ** (0.5 / d) + 2
    )
    highest = max(1, int(allowed.sum()) - 1)
    for top in sorted({min(FIRST_TRY, highest), highest}):
        powers = powers_up_to(top, d)
        terms, counts = design(x, powers), sizes[: top + 1].astype(int)
        explained = ((linalg.qr(terms, mode="economic")[0].T @ y) ** 2).sum(axis=1).cumsum()
        remainder = np.maximum((y**2).sum() - explained[counts.clip(max=n) - 1], 0) / y.size
        if (remainder <= tolerance).any():
            order = int((remainder <= tolerance).argmax())
            break
        order = int((remainder / np.maximum(1 - counts / n, 1e-9) ** 2).argmin())
    return powers[: counts[order]], linalg.lstsq(terms[:, : counts[order]], y, cond=1e-10)[0]
