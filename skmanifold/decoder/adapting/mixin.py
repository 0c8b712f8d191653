"""The decoder's methods for activity that may have drifted."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skmanifold.backend import own_settings
from skmanifold.decoder.adapting.diagnosis import Diagnosis, diagnose
from skmanifold.decoder.adapting.drift import Drift
from skmanifold.decoder.adapting.memory import Kept, Memory
from skmanifold.decoder.adapting.newer import Newer, latest, match_names
from skmanifold.decoder.adapting.update import Update
from skmanifold.decoder.checks import check_counts, check_device
from skmanifold.decoder.modes import SAME_PACE
from skmanifold.inputs.activity import Rows, names_of, read_rows
from skmanifold.inputs.labels import join_labels, read_labels
from skmanifold.persistence import all_or_nothing
from skmanifold.rows import dense, steps_of

FEWEST_TO_DIAGNOSE = 30


class AdaptingMixin:
    """`partial_fit` and `diagnose`, for `ManifoldGPDecoder` alone."""

    _memory: Memory | None
    __metadata_request__partial_fit = {"times": True}  # noqa: RUF012

    @all_or_nothing
    @own_settings()
    def partial_fit(self: Any, X: ArrayLike, y: Any = None, times: ArrayLike | None = None) -> Any:
        """Move toward newer rows, with all, some or none of their labels.

        Without labels the model changes only if the population has plainly drifted. Plenty of
        labels lead to a refit, on them and on earlier rows that still fit. Small batches are
        gathered until they tell, so the decoder keeps a bounded number of their rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity, in the bins of training. If it names its units, as it did then, they may come
            and go, and from now on they are these.
        y : array-like, optional
            Labels, with NaN where there is none. A first call needs them, and is a `fit`.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.

        Returns
        -------
        ManifoldGPDecoder
            Itself.
        """
        if not hasattr(self, "_fitted"):
            rows = self.fit(X, y, times)._read(X, times)
            self._memory = Memory(self._batch(rows, y, np.inf).labelled(), last=_last(rows))
            return self
        memory = self._memory or Memory(Kept.of_reserve(self._fitted, self._norms.screen))
        rows, columns = self._read_newer(X, times)
        update = Update(self._fitted, self._norms, columns, check_device(self.device))
        memory, adapted, refit = update.run(memory, self._batch(rows, y, memory.last))
        if refit and memory.labelled:
            labels, trials = memory.labelled.labels, memory.labelled.as_rows(self._clock.unit)
            self._fit(trials, trials.trials.part(labels[:, 0] if self._flat else labels), None)
            memory = Memory(memory.labelled)
        elif adapted:
            self._fitted, self._norms, self._unseen, _ = adapted
            self._show_model()
        self._memory = memory._replace(last=_last(rows))
        return self

    @own_settings()
    def diagnose(self: Any, X: ArrayLike, times: ArrayLike | None = None) -> Diagnosis:
        """How well each unit, and the whole population, still fits. It needs no labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity, as for `partial_fit`. A few thousand of its latest rows are looked at.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.

        Returns
        -------
        Diagnosis
            A table with a row for each unit, and the population's ``fit``.
        """
        check_is_fitted(self)
        reader, screen = self._copy(), self._norms.screen  # this decoder keeps its own names
        rows, columns = reader._read_newer(X, times)
        if (n_rows := rows.X.shape[0]) < FEWEST_TO_DIAGNOSE:
            raise ValueError(f"X has {n_rows} rows, and a diagnosis needs {FEWEST_TO_DIAGNOSE}.")
        kept = latest(np.zeros(n_rows, dtype=bool), len(columns))
        steps = steps_of(kept, rows.steps(self._clock))
        newer = Newer.read(screen, columns, dense(rows.X[kept]), steps)
        absent = np.setdiff1d(screen.units, columns)
        names = reader._unit_names or list(range(len(columns)))
        lost = np.flatnonzero(np.isin(np.r_[columns, absent], screen.units))
        drift = Drift(self._fitted, newer, check_device(self.device))
        return diagnose(drift, names + [self._unit_names[i] for i in absent], lost.tolist())

    def _copy(self) -> Self:
        """One that shares its fitted parts, none of which is ever changed in place."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self))
        return copy

    def _read_newer(self: Any, X: Any, times: Any) -> tuple[Rows, np.ndarray]:
        """The rows, and the old column of each of theirs. The decoder takes on their names."""
        known, names = self._unit_names, names_of(X)
        columns = match_names(known, names, self.n_features_in_)
        rows = read_rows(self, X, times, reset=bool(known and names and known != names))
        check_counts(rows.X, self._norms.screen, self.likelihood_)
        pace = self._clock.pace(rows.stamps) if rows.X.shape[0] > 20 else None
        if pace and max(pace, 1 / pace) > SAME_PACE:
            raise ValueError(f"{self._clock.describe(pace)} Give bins of the same length.")
        return rows, columns

    def _batch(self: Any, rows: Rows, y: Any, last: float) -> Kept:
        """Rows go on from the stamp `last`. Without stamps they go on unless they are trials."""
        steps, labels = rows.steps(self._clock), np.full((1, self.nodes_[0].size), np.nan)
        if rows.trials.lengths is None and rows.stamps is None:
            steps[0] = 1
        elif rows.trials.lengths is None and rows.stamps is not None:
            steps[0] = replace(self._clock, last=last).advance(rows.stamps[:1])[0]
        if y is not None:
            y = join_labels(self.manifold_, y, rows.trials)
            labels, n_columns = read_labels(self.manifold_, y, rows.X).points, labels.size
            if labels.shape[1] != n_columns:
                raise ValueError(
                    f"y has {labels.shape[1]} column(s); the decoder's have {n_columns}."
                )
        labels = np.broadcast_to(labels, (len(steps), labels.shape[1]))
        known, most = ~np.isnan(labels[:, 0]), Kept.most(rows.X.shape[1])
        kept = np.union1d(np.flatnonzero(known)[-most:], latest(known, rows.X.shape[1]))
        lead = steps_of(kept, steps)
        lead[0] = steps[0] if kept[0] == 0 else np.inf
        return Kept(dense(rows.X[kept]), lead, labels[kept])


def _last(rows: Rows) -> float:
    return np.inf if rows.stamps is None else float(rows.stamps[-1])
