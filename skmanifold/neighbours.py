"""Nearest neighbours, and the two ways that points are summarised by a few of them."""

import numpy as np
from scipy import sparse

from skmanifold.rows import blocks

# More rounds of k-means did not lower the error of decoding.
LLOYD_ROUNDS = 4


def nearest(points: np.ndarray, centres: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Each point's k nearest centres, nearest first, and the squared distances to them."""
    origin = centres.mean(axis=0)
    points, centres = points - origin, centres - origin
    unit = 2.0 ** np.frexp(np.abs(centres).max())[1]  # so that float32 holds their squares
    points, centres = points / unit, centres / unit
    # Maximising x·c - |c|²/2 needs one matrix product. A tree is slower in this many dimensions.
    left = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
    right = np.vstack([centres.T, -0.5 * (centres**2).sum(axis=1)]).astype(np.float32)
    index = np.empty((len(points), min(k, len(centres))), dtype=np.intp)
    best = np.empty(index.shape)
    for rows in blocks(len(points), len(centres), 2**17):
        score = left[rows] @ right
        each = np.arange(len(score))
        for j in range(index.shape[1]):
            index[rows, j] = found = score.argmax(axis=1)
            best[rows, j] = score[each, found]
            score[each, found] = -np.inf
    squared = np.einsum("ij,ij->i", points, points)[:, None] - 2 * best
    return index, np.maximum(squared, 0) * unit**2


def farthest_points(points: np.ndarray, n: int, finest: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Up to n rows, each the farthest from those before it, and how far that was.

    Stops once no point is more than `finest` from a chosen one. Every prefix is evenly spread.
    """
    columns = np.ascontiguousarray((points - points.mean(axis=0)).T)
    chosen, radii = [int((columns**2).sum(axis=0).argmin())], [np.inf]
    squared = np.full(len(points), np.inf)
    while len(chosen) < n:
        offsets = columns - columns[:, chosen[-1], None]
        np.minimum(squared, np.einsum("ij,ij->j", offsets, offsets), out=squared)
        # The first of any near ties, so that rounding does not decide between them.
        farthest = int((squared >= squared.max() * (1 - 1e-6)).argmax())
        if squared[farthest] <= finest**2:
            break
        chosen.append(farthest)
        radii.append(np.sqrt(squared[farthest]))
    return np.array(chosen), np.array(radii)


def membership(index: np.ndarray, weights: np.ndarray, n_centres: int) -> sparse.csr_array:
    """The (points, centres) matrix with these weights at these columns of each row."""
    starts = np.arange(len(index) + 1) * (index.size // len(index))
    return sparse.csr_array((weights.ravel(), index.ravel(), starts), (len(index), n_centres))


def centroids(points: np.ndarray, index: np.ndarray) -> np.ndarray:
    """The mean of the points that share an index, for each index in use."""
    counts = np.bincount(index)
    sums = np.column_stack([np.bincount(index, column) for column in points.T])
    return sums[counts > 0] / counts[counts > 0, None]


def kmeans(
    points: np.ndarray,
    n: int,
    rng: np.random.Generator,
    rounds: int = LLOYD_ROUNDS,
    path: bool = False,
) -> np.ndarray:
    """Up to n centres. They start at random points, so that busy places get more of them.

    Along a `path` that is one in each of n runs, which leaves fewer clumps and gaps.
    scikit-learn's KMeans takes about three times as long for the same rounds, and does no better.
    """
    n = min(n, len(points))
    edges = np.arange(n + 1) * len(points) // n
    centres = points[
        rng.integers(edges[:-1], edges[1:]) if path else rng.choice(len(points), n, False)
    ]
    for _ in range(rounds):
        centres = centroids(points, nearest(points, centres)[0][:, 0])
    return centres
