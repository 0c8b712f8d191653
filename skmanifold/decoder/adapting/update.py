"""What one call of `partial_fit` comes to: nothing yet, an adaptation, or a refit."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

from skmanifold.decoder.adapting.adaptation import Adaptation, Adapted
from skmanifold.decoder.adapting.drift import Drift
from skmanifold.decoder.adapting.frame import FEWEST_LABELS, are_wide
from skmanifold.decoder.adapting.identity import recognised
from skmanifold.decoder.adapting.memory import Kept, Memory
from skmanifold.decoder.adapting.newer import Newer, latest
from skmanifold.decoder.fitted import Fitted
from skmanifold.monitor import Norms
from skmanifold.neighbours import nearest
from skmanifold.rows import spread

# Fewer rows than this are not judged. With this many, an adaptation is final.
FEWEST_ROWS, ENOUGH_ROWS = 200, 6000
# Short of that, rows are judged again each time that they have grown by this factor, and labelled
# ones are refitted on. Rows that fit are let go once they are this many.
GROWTH, CONVINCING_ROWS = 1.25, 2000
# Rows that are this many bins apart are of different sessions.
SESSION_GAP = 10_000
# After drift, a refit on this share of the first fit's rows does better than adapting. But it
# forgets the places that under 1 % of them came within this many length scales of.
PLENTY, COVERED = 0.25, 0.5
# With few units, rows that miss this share of training wait for more.
UNSEEN = 1 / 3
# A refit is also due if this share of the labels is outside the nodes.
OUTSIDE = 0.1
# Training went near a label if it came within this many length scales.
NEAR = 0.25


class Outcome(NamedTuple):
    """With `refit`, the decoder is to be fitted to the memory's labelled rows."""

    memory: Memory
    adapted: Adapted | None = None
    refit: bool = False


class Update:
    """`columns` has the old column of each new one, or -1."""

    def __init__(self, fitted: Fitted, norms: Norms, columns: np.ndarray, device: str) -> None:
        self.current, self.columns, self.device = (fitted, norms), columns, device
        self.regrouped = not np.array_equal(columns, np.arange(len(norms.screen.constants)))
        self.grid, self.n_fitted = fitted.motion.grid, fitted.motion.visits.sum()

    def _drift(self, model: tuple[Fitted, Norms], rows: Kept) -> Drift:
        return Drift(model[0], Newer.read(model[1].screen, self.columns, *rows[:2]), self.device)

    def run(self, memory: Memory, batch: Kept) -> Outcome:
        if self.regrouped and memory.labelled:
            memory = memory._replace(labelled=memory.labelled.with_columns(self.columns))
        if self._starts_afresh(memory, batch):
            memory = memory.settled()
        rows = batch.after(memory.waiting)
        rows = rows.take(latest(rows.known, rows.X.shape[1]))
        labelled = batch.after(memory.labelled).labelled()
        unfitted = memory.unfitted + int(batch.known.sum())
        memory = memory._replace(labelled=labelled, unfitted=unfitted, waiting=rows)
        if len(rows.steps) < max(FEWEST_ROWS, GROWTH * memory.judged):
            if self.regrouped and not self._is_plenty(memory, 1):
                raise ValueError(
                    f"X has other units than the decoder, and {len(rows.steps)} rows. Give at "
                    f"least {FEWEST_ROWS} to learn them from."
                )
            return Outcome(memory, refit=self._is_plenty(memory, 1))
        return self._judge(memory._replace(judged=len(rows.steps)), rows)

    def _starts_afresh(self, memory: Memory, batch: Kept) -> bool:
        """Whether the rows that wait are of no use beside these."""
        n_rows = len(batch.steps)
        if self.regrouped or n_rows >= ENOUGH_ROWS or SESSION_GAP < batch.steps[0] < np.inf:
            return True
        if memory.waiting is None or not FEWEST_ROWS <= n_rows >= memory.judged / 4:
            return False
        return self._drift(self.current, batch.take(np.arange(n_rows))).drifted

    def _judge(self, memory: Memory, rows: Kept) -> Outcome:
        base, before = memory.anchor or self.current, memory.settled()
        drift = self._drift(base, rows)
        drifted = bool(memory.anchor) or self._has_drifted(drift, rows)
        if drifted and not memory.anchor:  # earlier labelled rows are of another population
            memory = memory._replace(labelled=rows.labelled(), unfitted=int(rows.known.sum()))
        frame = None if drifted else drift.new_frame(self._where_trained(rows.labels))
        if frame and memory.labelled:
            memory = memory._replace(labelled=memory.labelled.in_frame(frame, rows.known.sum()))
        kept = memory.labelled
        replaces = drifted and kept and self._missed(kept.labels[kept.known]) < OUTSIDE
        if self._is_plenty(memory, PLENTY if replaces else 1):
            return Outcome(memory, refit=True)
        if not (drifted or self.regrouped or frame):
            return Outcome(memory.settled() if memory.judged >= CONVINCING_ROWS else memory)
        drift = recognised(drift) if drifted or self.regrouped else drift
        enough = self._could_replace(rows)
        adrift = drifted and not (self.regrouped or drift.anchored)
        if adrift and not enough:
            warnings.warn(
                "Too few units keep their tuning in these rows to adapt without labels, so the "
                "decoder is as it was. Check the recording with diagnose(X), or give labels.",
                stacklevel=2,
            )
            return Outcome(before)
        if adrift and not self._keeps_to_part(drift, rows):
            return Outcome(memory, refit=True)
        begins = drifted and not (self.regrouped or memory.anchor)
        if (adrift or begins) and (why := self._cannot_tell(drift, rows)):
            warnings.warn(f"The decoder is as it was: {why}", stacklevel=2)
            return Outcome(memory)
        adapted = Adaptation(drift, rows.labels).result(base[1].order is not None)
        if enough and adapted.error > self._ridge_error(drift, rows):
            return Outcome(memory, refit=True)
        final = self.regrouped or memory.judged >= ENOUGH_ROWS
        return Outcome(memory.settled() if final else memory._replace(anchor=base), adapted)

    def _has_drifted(self, drift: Drift, rows: Kept) -> bool:
        """Curves fail where they were never fitted, and that is no drift."""
        if (familiar := self._familiar(rows)).all():
            return drift.drifted
        some = rows.take(np.flatnonzero(familiar)) if familiar.sum() >= FEWEST_ROWS else None
        return bool(some and self._drift(self.current, some).drifted)

    def _cannot_tell(self, drift: Drift, rows: Kept) -> str | None:
        """The reason, where adapting is as likely to do harm as good."""
        if drift.counts and drift.dynamics.on_nodes and not self.grid.covers_manifold:
            return "in this many dimensions, spikes need plenty of labels to be retuned."
        if self._keeps_to_part(drift, rows):
            return (
                "these rows keep to part of where training went, and too few units are tuned to "
                "adapt from them. Give rows that reach the rest."
            )
        return None

    def _keeps_to_part(self, drift: Drift, rows: Kept) -> bool:
        """Whether the units are few, and the rows miss much of training by labels or decoding."""
        if not drift.has_few_units:
            return False
        places = self.grid.nodes[drift.at_nodes(drift.as_before).nearest]
        places[rows.known] = rows.labels[rows.known]
        return self._missed(places) > UNSEEN

    def _could_replace(self, rows: Kept) -> bool:
        """Whether a fit of these rows alone would be of use where the model is."""
        return rows.known.sum() >= FEWEST_ROWS and are_wide(self.current[0].motion, rows.labels)

    def _where_trained(self, labels: np.ndarray) -> np.ndarray:
        """With NaN for those at nodes that training missed, if that leaves enough.

        Errors there are the curves', and would pass for a change of frame.
        """
        kept = ~np.isnan(labels[:, 0])
        kept[kept] = self.current[0].motion.visits.any(axis=0)[self.grid.locate(labels[kept])]
        return np.where(kept[:, None], labels, np.nan) if kept.sum() >= FEWEST_LABELS else labels

    def _missed(self, labels: np.ndarray) -> float:
        """The share of training that these did not come near. In many dimensions none do."""
        if self.grid.dimension > 2:
            return 0.0
        labels, visits = labels[spread(len(labels), 500)], self.current[0].motion.visits.sum(axis=0)
        squared = self._squared_distances(self.grid.nodes, labels, 1 + len(labels) // 100)[:, -1]
        return float(np.average(squared > COVERED**2, weights=visits))

    def _squared_distances(self, labels: np.ndarray, others: np.ndarray, k: int = 1) -> np.ndarray:
        """From each label to the k nearest others, in length scales."""
        curves, embed = self.current[0].curves, self.grid.manifold.embed
        points, centres = (curves.kernel.coordinates(embed(each)) for each in (labels, others))
        return nearest(points, centres, k)[1] / curves.length_scale**2

    def _ridge_error(self, drift: Drift, rows: Kept) -> float:
        """Of a linear decoder on these labels alone. An adaptation that does worse has failed."""
        known = np.flatnonzero(rows.known)[spread(rows.known.sum(), 1000)]
        X, manifold = np.nan_to_num(scale(drift.newer.activity[known])), self.grid.manifold
        vectors = manifold.embed(rows.labels[known])
        guesses = cross_val_predict(Ridge(X.shape[1]), X, vectors).reshape(vectors.shape)
        return float(manifold.distance(manifold.project(guesses), rows.labels[known]).mean())

    def _familiar(self, rows: Kept) -> np.ndarray:
        """The rows that have no label, or one near where training went."""
        fitted, familiar = self.current[0], ~rows.known
        if rows.known.any():
            seen = self.grid.nodes[fitted.motion.visits.any(axis=0)]
            spacing = self._squared_distances(seen, seen, 2)[:, -1].min()
            squared = self._squared_distances(rows.labels[rows.known], seen)[:, 0]
            familiar[rows.known] = squared - spacing < NEAR**2
        return familiar | (familiar.mean() > 1 - OUTSIDE)

    def _is_plenty(self, memory: Memory, share: float) -> bool:
        """Whether the labelled rows are worth a refit, given this share of those of the fit."""
        if memory.labelled is None:
            return False
        grid, labels = self.grid, memory.labelled.labels[memory.labelled.known]
        if memory.unfitted < (1 - 1 / GROWTH) * len(labels):
            return False
        beyond = grid.manifold.log(grid.nodes[grid.locate(labels)], labels) / grid.spacing
        outside = (
            grid.covers_manifold  # or else every new label would be
            and (np.abs(beyond) > 2).any(axis=1).mean() > OUTSIDE
            and self._could_replace(memory.labelled)
        )
        full = len(memory.labelled.steps) >= Kept.most(len(self.columns))
        return outside or full or len(labels) >= share * self.n_fitted
