"""The published law that gives a neuron count from a function's Legendre coefficients."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

#: The population sizes and the highest Legendre order that the law is fitted to.
SIZES, ORDER = (64, 128, 256, 512, 1024), 6


class Law(NamedTuple):
    """log MSE = a(P) · (log₂ N - 6) + b(P), for N neurons decoding the polynomial of order P.

    a(P) = a1 · P + a0 and b(P) = b0 · b2^(-P) - b1. Order 0 has a line of its own.
    """

    a1: float
    a0: float
    b0: float
    b1: float
    b2: float
    constant_slope: float
    constant_offset: float

    def mse(self, order: ArrayLike, n_neurons: ArrayLike) -> np.ndarray:
        """The error of each order with each number of neurons. The two broadcast."""
        p = np.asarray(order, dtype=float)
        slope = np.where(p == 0, self.constant_slope, np.minimum(self.a1 * p + self.a0, 0))
        offset = np.where(p == 0, self.constant_offset, self.b0 * self.b2**-p - self.b1)
        return np.exp(slope * (np.log2(n_neurons) - 6) + offset)

    def solve(self, coefficients: np.ndarray, target: float, most: int) -> tuple[int | None, float]:
        """The smallest N with Σ abs(c_P) MSE_P(N) at most the target, or None; and that sum."""

        def total(n: float) -> float:
            return float(np.abs(coefficients) @ self.mse(np.arange(len(coefficients)), n))

        if total(most) > target:
            return None, total(most)
        n = (
            1
            if total(1) <= target
            else math.ceil(optimize.brentq(lambda n: total(n) - target, 1, most))
        )
        return n, total(n)


def fit_law(table: ArrayLike, n_neurons: ArrayLike = SIZES) -> Law:
    """Fit the law to a table of errors.

    Parameters
    ----------
    table : array-like of shape (n_orders, n_sizes)
        From :func:`legendre_error_table`, for orders from 0 to at least 3.
    n_neurons : array-like of shape (n_sizes,), optional
        The size behind each column.

    Returns
    -------
    Law
        Its constants.
    """
    errors, doublings = np.asarray(table, dtype=float), np.log2(n_neurons) - 6
    if (
        errors.ndim != 2
        or len(errors) < 4
        or errors.shape[1] != len(doublings)
        or len(doublings) < 2
    ):
        raise ValueError(
            "table must have 4 or more orders, and a column for each of 2 or more n_neurons."
        )
    slopes, offsets = np.polyfit(doublings, np.log(errors).T, 1)
    orders = np.arange(1, len(errors))
    a1, a0 = np.polyfit(orders, slopes[1:], 1)
    start = [offsets[1] - offsets[-1], -offsets[-1], 1.5]
    bounds = ([-np.inf, -np.inf, 1.001], np.inf)
    fit = optimize.least_squares(
        lambda b: b[0] * b[2] ** -orders - b[1] - offsets[1:], start, bounds=bounds
    )
    return Law(*map(float, (a1, a0, *fit.x, slopes[0], offsets[0])))
