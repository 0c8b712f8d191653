"""Comparing candidate models by their error on held-out blocks."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from skmanifold.decoder.fitting import steering
from skmanifold.decoder.fitting.builder import ModelBuilder, Settings
from skmanifold.decoder.fitting.training import Fold


class Entry(NamedTuple):
    """A candidate, and in each of the first folds its answers and their error in each block."""

    settings: Settings
    means: list[np.ndarray]
    errors: list[np.ndarray]


class Contest:
    """A candidate decodes a fold only when a comparison needs it, and only once."""

    def __init__(self, builder: ModelBuilder, folds: list[Fold], bar: tqdm) -> None:
        self.builder, self.folds, self._bar = builder, folds, bar
        self._entries: dict[Hashable, Entry] = {}

    def better(
        self, best: Settings, other: Settings, gain: float = steering.GAIN, share: float = 0.0
    ) -> Settings:
        """`other` if it leads by this many standard errors, beyond this share of the error."""
        if other.key == best.key or not self.folds:
            return best
        for n in range(1, len(self.folds) + 1):
            gains = self.errors(best, n) - self.errors(other, n)
            error = gains.std(ddof=1) / np.sqrt(len(gains))
            lead = gains.mean() - share * self.errors(best, n).mean()
            if len(gains) > 3 and lead < (min(gain, 0) - steering.HOPELESS) * error:
                return best
        return other if lead > gain * error else best

    def is_close(self, best: Settings, other: Settings) -> bool:
        """Whether `other` is another candidate, which only just lost."""
        return other.key != best.key and self.better(best, other, 0, -steering.CLOSE) is other

    def helps(self, best: Settings, other: Settings, share: float) -> bool:
        """Whether this share of `other`'s answers lowers the error of the best's.

        That does not make `other` a candidate, so it stays out of what a decoder shows and saves.
        """
        manifold, total = self.builder.plain.manifold, 0.0
        for fold, own in zip(self.folds, self._entry(best, None).means, strict=True):
            mixed = manifold.exp(own, share * manifold.log(own, self._decode(other, fold)))
            total += self._block_errors(mixed, fold).sum()
        return bool(total < self.errors(best).sum())

    def errors(self, settings: Settings, n_folds: int | None = None) -> np.ndarray:
        """The mean geodesic error in each block of the first folds, or of all."""
        return np.concatenate(self._entry(settings, n_folds).errors[:n_folds])

    def _entry(self, settings: Settings, n_folds: int | None) -> Entry:
        entry = self._entries.setdefault(settings.key, Entry(settings, [], []))
        for fold in self.folds[len(entry.means) : n_folds]:
            entry.means.append(self._decode(settings, fold))
            entry.errors.append(self._block_errors(entry.means[-1], fold))
        return entry

    def _decode(self, settings: Settings, fold: Fold) -> np.ndarray:
        builder = self.builder
        model = builder.model(settings, fold)
        bins, lag = builder.held_out(model, fold), builder.parameters.lag
        mean = model.smooth(bins, fold.steps, lag, builder.backend).mean
        self._bar.update()
        return mean

    def _block_errors(self, mean: np.ndarray, fold: Fold) -> np.ndarray:
        training = self.builder.training
        distances = self.builder.plain.distance(mean, training.labels[fold.rows])
        weights = training.weights[fold.rows]
        scored = np.flatnonzero(weights)
        parts = np.array_split(scored, min(len(scored), max(2, len(scored) // steering.BLOCK_ROWS)))
        return np.array([np.average(distances[part], weights=weights[part]) for part in parts])

    def candidates(self) -> list[dict[str, Any]]:
        """What was tried, with its mean error on the first `n_folds` folds."""
        return [
            {
                **vars(settings),
                "error": float(np.concatenate(errors).mean()),
                "n_folds": len(errors),
            }
            for settings, _, errors in self._entries.values()
        ]
