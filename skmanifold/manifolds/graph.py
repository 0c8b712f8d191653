"""The geometry of a track. A *spot* is a pair of arrays: an edge, and a distance from its start."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import shortest_path

from skmanifold.neighbours import nearest

Spot = tuple[np.ndarray, np.ndarray]

MAX_EDGES = 500


def graph_of(nodes: Any, edges: Any) -> Graph:
    """Checked, and worked out only once for the same nodes and edges."""
    points, pairs = np.asarray(nodes, dtype=float), np.asarray(edges)
    if points.ndim != 2 or points.shape[1] not in (2, 3) or not np.isfinite(points).all():
        raise ValueError(
            f"A Track's nodes must be finite positions of 2 or 3 columns; got shape {points.shape}."
        )
    shaped = pairs.ndim == 2 and pairs.shape[1] == 2 and 1 <= len(pairs) <= MAX_EDGES
    if not shaped or pairs.dtype.kind not in "iu" or pairs.min() < 0 or pairs.max() >= len(points):
        raise ValueError(
            f"A Track's edges must be from 1 to {MAX_EDGES} pairs of indices into its "
            f"{len(points)} nodes."
        )
    return _kept(points.tobytes(), points.shape[1], pairs.astype(np.int64).tobytes())


@lru_cache(16)
def _kept(nodes: bytes, n_columns: int, edges: bytes) -> Graph:
    return Graph(
        np.frombuffer(nodes).reshape(-1, n_columns), np.frombuffer(edges, np.int64).reshape(-1, 2)
    )


class Graph:
    """`between` holds the distances among the nodes, and `before` the length of earlier edges."""

    def __init__(self, nodes: np.ndarray, edges: np.ndarray) -> None:
        self.edges, self.starts = edges, nodes[edges[:, 0]]
        self.lengths = np.linalg.norm(nodes[edges[:, 1]] - self.starts, axis=1)
        if not self.lengths.all() or len(np.unique(np.sort(edges), axis=0)) < len(edges):
            raise ValueError("A Track's edges must each join two different places, and only once.")
        self.directions = (nodes[edges[:, 1]] - self.starts) / self.lengths[:, None]
        self.before = self.lengths.cumsum() - self.lengths
        links = sparse.csr_array((self.lengths, edges.T.astype(np.int32)), (len(nodes),) * 2)
        self.between = shortest_path(links, directed=False)
        if np.isinf(self.between[np.ix_(edges[:, 0], edges[:, 0])]).any():
            raise ValueError("A Track's edges must all be connected.")

    def snap(self, points: np.ndarray) -> Spot:
        """The nearest spot to each point."""
        edge, best = np.zeros(points.shape[:-1], dtype=int), np.full(points.shape[:-1], np.inf)
        along = best * np.nan
        for i, (start, direction) in enumerate(zip(self.starts, self.directions, strict=True)):
            own = ((points - start) @ direction).clip(0, self.lengths[i])
            squared = ((points - start - own[..., None] * direction) ** 2).sum(axis=-1)
            nearer = squared < best
            edge, along = np.where(nearer, i, edge), np.where(nearer, own, along)
            best = np.fmin(squared, best)
        return edge, along

    def position(self, edge: np.ndarray, along: np.ndarray) -> np.ndarray:
        return self.starts[edge] + along[..., None] * self.directions[edge]

    def spread(self, counts: np.ndarray) -> Spot:
        """So many spots, evenly along each edge."""
        edge = np.repeat(np.arange(len(counts)), counts)
        index = np.arange(len(edge)) - np.repeat(counts.cumsum() - counts, counts)
        return edge, (index + 0.5) * (self.lengths / counts)[edge]

    def offset(self, base: Spot, spot: Spot) -> np.ndarray:
        """The shortest distance, which is negative if it sets out toward the start of the edge."""
        (own, here), (other, there) = base, spot
        back, on = (
            np.minimum(
                self.between[self.edges[own, end], self.edges[other, 0]] + there,
                self.between[self.edges[own, end], self.edges[other, 1]]
                + self.lengths[other]
                - there,
            )
            for end in (0, 1)
        )
        back, on = back + here, on + self.lengths[own] - here
        return np.where(own == other, there - here, np.where(back < on, -back, on))

    def _onward(self, edge: int, end: int) -> np.ndarray:
        """The (edge, end) pairs that meet this end of this edge."""
        meeting = np.argwhere(self.edges == self.edges[edge, end])
        return meeting[meeting[:, 0] != edge]

    @cached_property
    def _straightest(self) -> np.ndarray:
        """(edges, ends, 2): the edge and the end to go on by. A dead end has its own."""
        result = np.moveaxis(np.indices(self.edges.shape), 0, -1)
        for edge, end in np.ndindex(self.edges.shape):
            if len(onward := self._onward(edge, end)):
                leaving = self.directions[onward[:, 0]] * (1 - 2 * onward[:, 1:])
                result[edge, end] = onward[
                    (leaving @ self.directions[edge] * (2 * end - 1)).argmax()
                ]
        return result

    def carry(self, edge: np.ndarray, along: np.ndarray) -> Spot:
        """The spots that these distances come to, past the ends of their edges."""
        edge = np.broadcast_to(edge, along.shape)
        for _ in range(len(self.edges)):
            beyond = np.maximum(-along, along - self.lengths[edge])
            following, end = np.moveaxis(self._straightest[edge, 1 * (along > 0)], -1, 0)
            if not (moving := (beyond > 0) & (following != edge)).any():
                break
            along = np.where(moving, np.where(end, self.lengths[following] - beyond, beyond), along)
            edge = np.where(moving, following, edge)
        return edge, along.clip(0, self.lengths[edge])

    def wander(self, edge: Any, along: Any, moves: np.ndarray) -> Spot:
        """A path of these steps, which takes any edge at a junction and turns back at an end."""
        rng, heading, path = np.random.default_rng(0), 1, []
        for move in moves:
            along = along + heading * move
            while (beyond := max(-along, along - self.lengths[edge])) > 0:
                left = int(along > 0)
                onward = self._onward(edge, left)
                edge, end = rng.choice(onward) if len(onward) else (edge, left)
                along = self.lengths[edge] - beyond if end else beyond
                heading = -heading if end == left else heading
            path.append((edge, along))
        return np.array([e for e, _ in path]), np.array([a for _, a in path])

    @cached_property
    def _embedding(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Samples along each edge, its ends included: their count on each, and their vectors.

        A kernel of distance along a graph need not be positive definite. So the vectors are those
        of classical scaling, whose distances are nearest to the track's; any kernel of them is.
        """
        # These numbers say what a saved model's coordinates mean, and so can never change.
        counts = np.ceil(400 * self.lengths / self.lengths.sum()).astype(int) + 1
        edge = np.repeat(np.arange(len(counts)), counts)
        along = np.concatenate(
            [np.linspace(0, *each) for each in zip(self.lengths, counts, strict=True)]
        )
        squared = self.offset((edge[:, None], along[:, None]), (edge, along)) ** 2
        centred = squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()
        values, vectors = linalg.eigh(-centred / 2)
        kept = np.flatnonzero(values > 1e-3 * values[-1])[-16:]
        return counts, np.stack([edge, along]), _settled(vectors[:, kept] * np.sqrt(values[kept]))

    def embed(self, edge: np.ndarray, along: np.ndarray) -> np.ndarray:
        counts, _, vectors = self._embedding
        place = along / self.lengths[edge] * (counts[edge] - 1)
        index = np.minimum(np.nan_to_num(place).astype(int), counts[edge] - 2)
        first = (counts.cumsum() - counts)[edge] + index
        return vectors[first] + (place - index)[..., None] * (vectors[first + 1] - vectors[first])

    def project(self, vectors: np.ndarray) -> Spot:
        """The spots whose embeddings are nearest."""
        _, (edges, alongs), samples = self._embedding
        pieces = np.flatnonzero(edges[1:] == edges[:-1])
        flat = vectors.reshape(-1, vectors.shape[-1])
        first = pieces[nearest(flat, (samples[pieces] + samples[pieces + 1]) / 2)[0][:, 0]]
        step = samples[first + 1] - samples[first]
        share = (((flat - samples[first]) * step).sum(axis=1) / (step**2).sum(axis=1)).clip(0, 1)
        along = alongs[first] + share * (alongs[first + 1] - alongs[first])
        shape = vectors.shape[:-1]
        return edges[first].astype(int).reshape(shape), along.reshape(shape)


def _settled(vectors: np.ndarray) -> np.ndarray:
    """Turned into axes that do not depend on the solver's choice of signs, nor among ties."""
    mixing = np.sin(np.outer(np.arange(1, vectors.shape[1] + 1), np.arange(len(vectors)) ** 2))
    left, _, right = np.linalg.svd((mixing @ vectors).T)
    return vectors @ left @ right
