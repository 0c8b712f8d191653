"""First guesses of the latent: Isomap of the smoothed activity, laid on to the manifold."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import dijkstra
from sklearn.utils.extmath import randomized_svd

from skmanifold.latent.layout import Groups, lay_out
from skmanifold.manifolds import Manifold
from skmanifold.neighbours import centroids, kmeans, membership, nearest
from skmanifold.priors.empirical.chain import normalise
from skmanifold.priors.empirical.kinematics import smooth
from skmanifold.rows import spread

# The widths, in bins, that activity may be smoothed by. Starts take these multiples of the one that
# best predicts a row from those around it, with a graph of rows this many widths apart. Closer rows
# would have no neighbours but those in time.
WIDTHS, NARROWEST = 2.0 ** np.arange(-0.5, 5.5, 0.5), 3.0
VARIANTS = (1.2, 0.7), (0.8, 1.5), (1.6, 1.0), (0.4, 2.0)
NEIGHBOURS = 8
# Rows are laid out in this many groups, found in this many directions, in this many steps.
GROUPS, GROUP_DIRECTIONS, LAYOUT_STEPS = 150, 15, 80
# Rows are independent if their neighbours explain less than this share of the leading directions.
INDEPENDENT = 0.02
# Isomap's graph has this many rows in this many directions, and its distances this many landmarks.
GRAPH_ROWS, DIRECTIONS, LANDMARKS = 3000, 64, 120
# The embedding is turned to lie on the manifold from this many orientations for each of its
# directions, in this many rounds, on this many rows.
ORIENTATIONS, TURNS, TURNED_ROWS = 4, 25, 250
# Smoothing does not reach across a gap of more bins than this.
LONGEST_STEP = 4


def starts(
    manifold: Manifold,
    n_columns: int,
    scores: np.ndarray,
    steps: np.ndarray,
    rng: np.random.RandomState,
) -> Iterator[np.ndarray]:
    """From activity that is zero or more: each embedding, and then that laid out anew."""
    width, breaks = _time_scale(scores, steps), steps > LONGEST_STEP
    while True:
        for factor, stride in VARIANTS:
            values = smooth(scores, breaks, factor * width) if width else scores.copy()
            values /= values.std(axis=0) + 0.05 * scores.std() + 1e-30
            if values.shape[1] > 2 * n_columns:  # only the pattern counts, and not the total
                values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-30
            leading, apart = _leading(values, DIRECTIONS), max(1, stride * factor * width)
            coordinates = _isomap(leading, min(GRAPH_ROWS, max(100, int(len(values) / apart))), rng)
            path = _wrap(manifold, n_columns, coordinates, rng)
            yield path
            yield _laid_out(manifold, path, values, leading[:, :GROUP_DIRECTIONS], rng)


def _laid_out(
    manifold: Manifold,
    path: np.ndarray,
    values: np.ndarray,
    leading: np.ndarray,
    rng: np.random.RandomState,
) -> np.ndarray:
    """The path, once groups of like rows have been moved to where they fit best."""
    centres = kmeans(
        leading, min(GROUPS, len(leading) // 2), np.random.default_rng(rng.randint(2**31))
    )
    group = np.unique(nearest(leading, centres)[0][:, 0], return_inverse=True)[1]
    groups = Groups.of(centroids(values, group), np.bincount(group))
    first = manifold.project(centroids(manifold.embed(path), group))
    points = lay_out(manifold, groups, first, LAYOUT_STEPS)
    index, squared = nearest(leading, centroids(leading, group), 4)
    shares = np.exp((squared[:, :1] - squared) / (0.3 * squared[:, :1] + 1e-12))
    return manifold.project(
        normalise(membership(index, shares, len(points))) @ manifold.embed(points)
    )


def _leading(values: np.ndarray, n: int) -> np.ndarray:
    """The first principal components."""
    centred = values - values.mean(axis=0)
    sample = centred[spread(len(centred), GRAPH_ROWS)]
    return centred @ randomized_svd(sample, n, n_iter=3, random_state=0)[2].T


def _time_scale(scores: np.ndarray, steps: np.ndarray) -> float:
    """The width, in bins, over which a row's neighbours predict it best. 0 if they do not."""
    leading = _leading(scores / (scores.std(axis=0) + 0.05 * scores.std() + 1e-30), 6)
    breaks, left = steps > LONGEST_STEP, []
    for width in WIDTHS:
        own = 1 / (width * np.sqrt(2 * np.pi))
        others = smooth(leading, breaks, width) - own * leading
        inner = ~np.convolve(breaks, np.ones(3), "same")[: len(breaks)].astype(bool)
        cosine = (leading * others)[inner].sum() / (
            np.linalg.norm(leading[inner]) * np.linalg.norm(others[inner]) + 1e-30
        )
        left.append(max(cosine, 0) ** 2)
    # Bursts make activity change faster than what it stands for.
    return max(float(WIDTHS[np.argmax(left)]), NARROWEST) * (max(left) > INDEPENDENT)


def _isomap(values: np.ndarray, n_points: int, rng: np.random.RandomState) -> np.ndarray:
    """Classical scaling of the distances to landmarks along a graph (de Silva and Tenenbaum, 2003).

    scikit-learn's Isomap finds all paths, and takes ten times as long.
    """
    rows = np.roll(np.arange(len(values)), rng.randint(len(values)))
    points = values[rows[spread(len(values), n_points)]]
    index, squared = nearest(points, points, NEIGHBOURS + 1)
    graph = membership(index, np.sqrt(squared) + 1e-12, len(points))
    distances = dijkstra(graph, directed=False, indices=rng.permutation(len(points))[:LANDMARKS]).T
    if (apart := np.isinf(distances)).mean() > 0.1:  # no path joins its parts
        return values
    inner = -(np.minimum(distances, distances[~apart].max()) ** 2)
    inner -= inner.mean(axis=1, keepdims=True)
    return _leading(inner, 20)[nearest(values, points, 5)[0]].mean(axis=1)


def _white(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0)
    return centred / (centred.std(axis=0) + 1e-30)


def _wrap(
    manifold: Manifold, n_columns: int, coordinates: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """The path for these coordinates, turned until they lie as near the manifold as they can."""
    even = manifold.embed(manifold.uniform(2000, n_columns, np.random.default_rng(0)))
    centre, size = even.mean(axis=0), manifold.size(manifold.project(even))
    _, spreads, axes = np.linalg.svd((even - centre) / size / len(even) ** 0.5, full_matrices=False)
    # Of a track's many directions, the few large ones are all that activity can show.
    rank = np.count_nonzero(spreads > 0.25 * spreads[0])
    frame = spreads[:rank, None] * axes[:rank] * size
    padded = np.hstack([coordinates, 1e-3 * rng.standard_normal((len(coordinates), rank))])
    white = _white(padded[:, :rank])
    some, back, best = (
        white[spread(len(white), TURNED_ROWS)],
        np.linalg.pinv(frame),
        (np.inf, frame),
    )
    for _ in range(ORIENTATIONS * rank):
        turn = np.linalg.qr(rng.standard_normal((rank, rank)))[0]
        for _ in range(TURNS):
            on = (manifold.embed(manifold.project(some @ turn @ frame + centre)) - centre) @ back
            turn = linalg.orthogonal_procrustes(some, on)[0]
        if (off := float(((some @ turn - on) ** 2).mean())) < best[0]:
            best = off, turn @ frame
    return manifold.project(white @ best[1] + centre)
