"""An emission at points of each row's own, as Gaussian inference reads it."""

from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import batch_cells
from skmanifold.emissions.base import Bins, Places, Recording
from skmanifold.emissions.emission import Emission
from skmanifold.manifolds import Manifold
from skmanifold.rows import blocks
from skmanifold.tuning.curves import TuningCurves

READ_CELLS = {"cpu": 2**19, "cuda": 2**26}
Reading = tuple[np.ndarray, np.ndarray]


class PointLikelihood:
    """It computes as precisely as `like`."""

    def __init__(self, emission: Emission, manifold: Manifold, like: Tensor) -> None:
        self.emission, self.manifold, self.like = emission, manifold, like
        self.curves = cast(TuningCurves, emission.plain.curves)
        self._width = max(len(self.curves.inducing), len(self.curves.level))

    def _coordinates(self, labels: np.ndarray) -> Tensor:
        return self.like.new_tensor(self.curves.kernel.coordinates(self.manifold.embed(labels)))

    def doubt(self, labels: np.ndarray) -> np.ndarray:
        """How unsure the tuning curves are at each label."""
        points, parts = self._coordinates(labels), blocks(len(labels), self._width, 2**19)
        return torch.cat([self.curves.doubt(points[rows]) for rows in parts]).cpu().numpy()

    def reader(
        self, recording: Recording, window: slice
    ) -> Callable[[np.ndarray, np.ndarray], Reading]:
        """Reads a range of rows at their sigma points, counting from its start."""
        cells = batch_cells(READ_CELLS, self.like)

        def read(rows: np.ndarray, points: np.ndarray) -> Reading:
            d = points.shape[1] // 2
            values, gram = np.empty(points.shape[:2]), np.empty((len(rows), d, d))
            for fetched in blocks(window.stop - window.start, self._width, 4 * cells):
                first, last = np.searchsorted(rows, [fetched.start, fetched.stop])
                if first == last:
                    continue
                bins = recording.take(
                    slice(window.start + fetched.start, window.start + fetched.stop)
                )
                bins = bins.take(rows[first:last] - fetched.start)
                for part in blocks(last - first, self._width * points.shape[1], cells):
                    into = slice(first + part.start, first + part.stop)
                    values[into], gram[into] = self._read(bins.take(part), points[into])
            return values, gram

        return read

    def _read(self, bins: Bins, points: np.ndarray) -> Reading:
        places, d = Places(self._coordinates(points)), points.shape[1] // 2
        values = self.like.new_zeros(points.shape[:2])
        gram = self.like.new_zeros((len(points), d, d))
        for term in self.emission.terms:
            value, information = term.near(bins, places)
            values += value
            gram += information
        return values.cpu().numpy(), gram.cpu().numpy()
