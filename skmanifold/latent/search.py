"""A fit without labels: several starts, a few rounds of each, and more of the best."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skmanifold.backend import Backend
from skmanifold.decoder.fitting.steering import ROUGH
from skmanifold.latent.alternation import NODES, Estimate, Rows
from skmanifold.manifolds import Manifold
from skmanifold.manifolds.grid import Grid
from skmanifold.tuning.kernels import Kernel

# Each start gets this many rounds. The last of all, this many, let the total rate count too.
TRIAL_ROUNDS, LAST_ROUNDS = 2, 4
# The step is looked at again after every so many rounds.
PACED_EVERY = 4
# Starts agree if they are within this share of the spread of each other, once they are aligned.
AGREE = 0.6
# With fewer units than this, their total is too much of the signal to leave out.
FEWEST_FOR_GAIN = 8


class Search:
    """Rounds on the same rows from any number of first guesses."""

    def __init__(self, manifold: Manifold, kernel: Any, rows: Rows, device: str, bar: tqdm) -> None:
        self.manifold, self.kernel, self.rows, self.device, self.bar = (
            manifold,
            kernel,
            rows,
            device,
            bar,
        )
        many = rows.activity.shape[1] >= FEWEST_FOR_GAIN
        self.patterns: tuple[Rows, np.ndarray | None] = (
            rows.without_gain() if many else (rows, None)
        )

    def begin(self, path: np.ndarray) -> Estimate:
        manifold = self.manifold
        grid = Grid.cover(
            manifold, path, manifold.usual_nodes(NODES[manifold.dimension(path.shape[1])])
        )
        kernel = Kernel(self.kernel, manifold.embed(path).mean(axis=0), manifold.size(path))
        return Estimate.of(
            grid, kernel, path, self.rows.steps, Backend(rough=ROUGH, device=self.device)
        )

    def rounds(self, estimate: Estimate, n: int, plain: bool, learn: bool = True) -> Estimate:
        """Only `plain` ones read the total rate. Starts `learn` no settings, to stay comparable."""
        rows, gains = (self.rows, None) if plain else self.patterns
        for i in range(n):
            estimate = estimate.round(rows, gains)
            if learn and i % PACED_EVERY == 1:
                estimate = estimate.paced(rows).tempered(rows, gains)
            self.bar.update()
        return estimate

    def _consensus(self, best: np.ndarray, paths: list[np.ndarray]) -> np.ndarray:
        """The mean of the paths that are the best one but for a warp. Their warps cancel."""
        manifold, size = self.manifold, self.manifold.size(best)
        vectors = np.array([manifold.embed(manifold.aligned(path, best)) for path in paths])
        squared = (((vectors - manifold.embed(best)) / size) ** 2).sum(axis=2).mean(axis=1)
        return manifold.project(vectors[squared <= max(AGREE**2, squared.min())].mean(axis=0))

    def run(self, paths: Iterable[np.ndarray], n_rounds: int) -> Estimate:
        """The best of these starts, after this many more rounds."""
        trials = [self.rounds(self.begin(path), TRIAL_ROUNDS, False, learn=False) for path in paths]
        best = max(trials, key=lambda trial: trial.placing(self.patterns[0], True).log_evidence)
        last = min(LAST_ROUNDS, n_rounds)
        best = self.begin(self._consensus(best.path, [trial.path for trial in trials]))
        return self.rounds(self.rounds(best, n_rounds - last, False), last, True)
