"""Drawing states, and whole paths through them."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from skmanifold.inference.grid.smoother import LogLikelihood, marginals
from skmanifold.inference.grid.transition import Moves
from skmanifold.manifolds.grid import Factors

# While paths are drawn, this many entries of the transition matrices are kept.
KEPT_CELLS = 2**24


def draw(weights: np.ndarray, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each entry of `columns`, a node drawn in proportion to that column of `weights`."""
    cumulative = np.cumsum(weights.T, axis=1, dtype=float)
    cumulative /= np.maximum(cumulative[:, -1:], 1e-300)
    # Laid end to end, all columns are searched in one call.
    cumulative += np.arange(len(cumulative))[:, None]
    found = np.searchsorted(cumulative.ravel(), columns + rng.random(columns.shape))
    return (found - columns * len(weights)).clip(0, len(weights) - 1)


def sample_paths(
    observed: LogLikelihood, steps: np.ndarray, moves: Moves, n_paths: int, rng: np.random.Generator
) -> np.ndarray:
    """Whole paths through the nodes, (rows, paths), drawn forward under the backward messages."""
    n_nodes = len(moves.initial)

    @lru_cache(KEPT_CELLS // n_nodes)
    def leaving(step: float, origin: int) -> np.ndarray:
        point = moves.initial.new_zeros((n_nodes, 1))
        point[origin] = 1
        return moves(step)(point)[:, 0].cpu().numpy()

    paths = np.zeros((len(steps), n_paths), dtype=np.intp)
    for start, future, _ in marginals(observed, steps, moves, "future"):
        for row, column in enumerate(future.T.contiguous().cpu().numpy(), start):
            origins: dict[int, int] = {}
            which = [origins.setdefault(node, len(origins)) for node in paths[row - 1].tolist()]
            onward = np.array([leaving(steps[row], origin) for origin in origins]) * column
            paths[row] = draw(onward.T, np.array(which), rng)
    return paths


def follow(origins: np.ndarray, factors: Factors, rng: np.random.Generator) -> np.ndarray:
    """Where one random step through each of these matrices leads."""
    for matrix in map(sparse.csr_array, factors):
        cumulative = np.concatenate([[0], np.cumsum(matrix.data, dtype=float)])
        first, last = matrix.indptr[origins], matrix.indptr[origins + 1]
        found = np.searchsorted(cumulative, rng.uniform(cumulative[first], cumulative[last])) - 1
        origins = matrix.indices[found.clip(first, last - 1)]
    return origins
