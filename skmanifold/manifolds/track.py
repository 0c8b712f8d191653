"""A maze as a graph."""

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.manifolds.axes import Axis
from skmanifold.manifolds.base import Manifold
from skmanifold.manifolds.glitches import isolated
from skmanifold.manifolds.graph import Graph, graph_of

# Labels are in another frame if half are further from the track than this share of its size.
FARTHEST = 0.2
# A maze has this many times the nodes of a line.
NODES_PER_LINE = 2


class Track(Manifold):
    """Straight edges between points, loops included. Labels are ordinary positions.

    A label counts as the nearest point of the track, and every answer lies on it. Distances and
    steps go along the track. A junction has no tangent, so inference is on nodes.

    Parameters
    ----------
    nodes : array-like of shape (n_points, 2 or 3)
        The ends, corners and junctions, in y's unit.
    edges : array-like of shape (n_edges, 2)
        Pairs of indices into `nodes`.

    Examples
    --------
    >>> tee = Track([[0, 0], [0, 10], [-5, 10], [5, 10]], [[0, 1], [1, 2], [1, 3]])
    >>> tee.linearize([[0.3, 4], [3, 10.2]])
    array([ 4., 18.])
    >>> float(tee.distance(np.array([0.3, 4]), np.array([3, 10.2])))
    9.0
    """

    smooth = False

    def __init__(self, nodes: ArrayLike, edges: ArrayLike) -> None:
        self.nodes = nodes
        self.edges = edges

    @property
    def _graph(self) -> Graph:
        return graph_of(self.nodes, self.edges)

    def linearize(self, y: ArrayLike) -> np.ndarray:
        """The distance along the edges, laid end to end in their order and direction.

        Parameters
        ----------
        y : array-like of shape (n_samples, 2 or 3)
            Positions. NaN gives NaN.
        """
        return self.chart(self.read(y))[:, 0]

    def dimension(self, n_columns: int) -> int:
        if n_columns != (width := self._graph.starts.shape[1]):
            raise ValueError(f"The track's nodes have {width} columns, and y has {n_columns}.")
        return 1

    def _astray(self, y: np.ndarray) -> np.ndarray:
        size = np.linalg.norm(np.ptp(np.asarray(self.nodes, dtype=float), axis=0))
        return np.linalg.norm(y - self.normalise(y), axis=1) > FARTHEST * size

    def glitches(self, y: np.ndarray) -> np.ndarray:
        return isolated(y) & self._astray(y)

    def check(self, y: np.ndarray) -> None:
        if self._astray(y).mean() > 0.5:
            raise ValueError(
                "Most of y is far from the track. Give its nodes in y's unit and frame."
            )

    def normalise(self, y: np.ndarray) -> np.ndarray:
        return self._graph.position(*self._graph.snap(y))

    def unsnapped(self, y: np.ndarray) -> np.ndarray:
        return y

    def embed(self, points: np.ndarray) -> np.ndarray:
        return self._graph.embed(*self._graph.snap(points))

    def project(self, vectors: np.ndarray) -> np.ndarray:
        return self._graph.position(*self._graph.project(vectors))

    def exp(self, base: np.ndarray, tangent: np.ndarray) -> np.ndarray:
        """At a junction it goes on along the straightest edge, and at an end it stops."""
        edge, along = self._graph.snap(base)
        return self._graph.position(*self._graph.carry(edge, along + tangent[..., 0]))

    def log(self, base: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The distance, with the sign of the way that leaves along the base's edge."""
        return self._graph.offset(self._graph.snap(base), self._graph.snap(points))[..., None]

    def axes(self, y: np.ndarray, n_nodes: int) -> list[Axis]:
        graph = self._graph
        counts = np.maximum(1, n_nodes * graph.lengths // graph.lengths.sum()).astype(int)
        return [
            Axis(self, graph.position(*graph.spread(counts)), graph.lengths.sum() / counts.sum())
        ]

    def usual_nodes(self, for_its_dimension: int) -> int:
        return NODES_PER_LINE * for_its_dimension

    def uniform(self, n_points: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
        return self.unchart(rng.uniform(0, self._graph.lengths.sum(), (n_points, 1)))

    def n_columns(self, dimension: int | None) -> int:
        return self._graph.starts.shape[1]

    def walk(self, start: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return self._graph.position(*self._graph.wander(*self._graph.snap(start), moves[:, 0]))

    def chart(self, points: np.ndarray) -> np.ndarray:
        edge, along = self._graph.snap(points)
        return (self._graph.before[edge] + along)[..., None]

    def unchart(self, coordinates: np.ndarray) -> np.ndarray:
        graph = self._graph
        edge = np.maximum(np.searchsorted(graph.before, coordinates[..., 0], "right") - 1, 0)
        return graph.position(edge, coordinates[..., 0] - graph.before[edge])

    def chart_axes(self, n_columns: int) -> list[tuple[str, float | None]]:
        # The coordinate jumps where two edges meet that are not next to each other in the list.
        return [("distance along the track", float(self._graph.lengths.min()))]
