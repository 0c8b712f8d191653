"""Rows summed onto sites, after which a fit costs the same however many rows there were."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skmanifold.neighbours import centroids, membership
from skmanifold.rows import blocks

# The side of a cell, in units of the labels' spread: far below any length scale worth fitting.
CELL = {1: 0.025, 2: 0.07}
# In more dimensions few rows share a cell anyway, so they are merged only to meet the limit.
FINEST_CELL = 0.01
MOST_SITES = 6000


class Totals(NamedTuple):
    """Weighted sums over the rows of each site."""

    rows: np.ndarray  # (sites,)
    observed: np.ndarray  # (sites, neurons), or (sites, 1) if no value is missing
    activity: np.ndarray  # (sites, neurons)
    squares: np.ndarray  # (neurons,), over all sites


class Sites(NamedTuple):
    """Points, the share of each row that belongs to each, and each row's nearest."""

    points: np.ndarray
    shares: sparse.csr_array
    nearest: np.ndarray

    def weighted(self, weights: np.ndarray) -> sparse.csc_array:
        """(sites, rows): the matrix that sums rows onto sites."""
        shares = self.shares
        data = shares.data * np.repeat(weights, np.diff(shares.indptr))
        return sparse.csc_array((data, shares.indices, shares.indptr), shares.shape[::-1])

    def rows(self, weights: np.ndarray) -> np.ndarray:
        """The weight of rows at each site."""
        return self.shares.T @ weights

    def totals(self, activity: np.ndarray, weights: np.ndarray) -> Totals:
        summing, rows = self.weighted(weights), self.rows(weights)
        observed, sums = rows[:, None], summing @ activity
        if np.isnan(sums).any():
            missing = np.isnan(activity)
            activity = np.where(missing, 0, activity)
            sums = summing @ activity
            if missing[weights > 0].any():
                observed = summing @ ~missing
        weights, parts = weights.astype(activity.dtype), blocks(len(weights), sums.shape[1], 2**16)
        squares = np.sum([weights[part] @ np.square(activity[part]) for part in parts], axis=0)
        return Totals(rows, observed, sums, squares)


def merge(points: np.ndarray, dimension: int) -> Sites:
    """One site for the rows in each small cube, at their centroid."""
    cell = CELL.get(dimension, FINEST_CELL)
    # A cube's index along each side, weighted by square roots of no rational ratio, names it.
    hashing = np.sqrt(np.arange(points.shape[1]) + np.pi)
    while True:
        keys = np.einsum("ij,j->i", np.rint(points / cell), hashing)
        distinct, index = np.unique(keys, return_inverse=True)
        if len(distinct) <= MOST_SITES:
            shares = membership(index, np.ones(len(index)), len(distinct))
            return Sites(centroids(points, index), shares, index)
        cell *= max(1.2, (len(distinct) / MOST_SITES) ** (1 / dimension))
