"""Measured labels, and telling a tracker's glitch from a rare condition."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize
from sklearn.utils import _safe_indexing

from skmanifold.inputs.trials import Trials
from skmanifold.manifolds import Euclidean, Manifold
from skmanifold.neighbours import kmeans, membership, nearest
from skmanifold.rows import check_length, count_rows, dense, spread

# Ordinary activity is the means of this many cells of the ordinary labels, from this many rows.
CELLS, MOST_ROWS = 40, 10_000
# Outliers are real if their activity is this many times further from it, squared, than that of
# the same rows under any of this many shifts in time.
STRANGENESS, SHIFTS = 2.0, 30
# In standard deviations: no single value counts for more, and a mean is never closer than chance.
CLIP, CHANCE = 6.0, 3.0
# Outliers that are this many times further out than others are judged apart from them.
APART = 3.0


class Labels(NamedTuple):
    """Points, with NaN in the rows that are not to be used, and why they are not."""

    points: np.ndarray
    flat: bool
    set_aside: dict[str, int]


def join_labels(manifold: Manifold, y: Any, trials: Trials, name: str = "y") -> Any:
    """With one row for each bin."""
    if trials.lengths is not None and isinstance(y, list | tuple):
        y = [manifold.as_array(trial) for trial in y]
    return trials.join(y, name)


def label_trials(manifold: Manifold, y: Any) -> Trials:
    """The trials of labels that come without their activity.

    In flat space and on a torus, equal trials of one column cannot be told from rows of several.
    """
    listed = isinstance(y, list | tuple) and len(y) > 0 and np.ndim(y[0]) == 1
    ragged = listed and len({len(trial) for trial in y}) > 1
    wide = (listed or (isinstance(y, np.ndarray) and y.ndim == 2)) and len(y) > 0 and len(y[0]) > 1
    return Trials.of(y, 1 if ragged or (wide and manifold.n_columns(None) == 1) else 2)


def read_function(y: Any, n_rows: int) -> tuple[Labels, np.ndarray]:
    """A function's values, and which rows are finite. However steep it is, all of those count."""
    values = _finite(Euclidean(), y, n_rows)
    if not (usable := ~np.isnan(values.points[:, 0])).any():
        raise ValueError("Too few labelled rows: y is NaN or infinite in every row.")
    return values, usable


def _finite(manifold: Manifold, y: Any, n_rows: int) -> Labels:
    points = manifold.columns(y)
    check_length("y", len(points), n_rows)
    counts = {"missing_labels": int(np.isnan(points[:, 0]).sum()), "glitched_labels": 0}
    return Labels(points, manifold.as_array(y).ndim == 1, counts)


def read_labels(manifold: Manifold, y: Any, X: Any, bins: np.ndarray | None = None) -> Labels:
    """Without those that cannot be, and without outliers that come with ordinary activity.

    `bins` has the row of X for each label, unless they go one to one.
    """
    points, flat, counts = _finite(manifold, y, count_rows(X if bins is None else bins))

    def activity(rows: np.ndarray) -> np.ndarray:
        picked: Any = dense(_safe_indexing(X, rows if bins is None else bins[rows]))
        return np.asarray(picked.select_dtypes("number") if hasattr(X, "iloc") else picked, float)

    rows = np.flatnonzero(~np.isnan(points[:, 0]))
    if len(rows):
        glitched = manifold.glitches(points[rows])
        outlying = manifold.outliers(points[rows]) & ~glitched
        ordinary = rows[~(glitched | outlying)]
        for group in _groups(points, rows[outlying], ordinary):
            glitched[np.searchsorted(rows, group)] = not _unlike(
                manifold, points, activity, group, ordinary
            )
        points[rows[glitched]], counts["glitched_labels"] = np.nan, int(glitched.sum())
        _check(manifold, points[rows[~glitched]], y)
    return Labels(manifold.normalise(points), flat, counts)


def _check(manifold: Manifold, points: np.ndarray, y: Any) -> None:
    try:
        manifold.check(points)
    except ValueError as error:
        if manifold.as_array(y).dtype.kind != "i" or points.min() < 0:
            raise
        raise ValueError(f"{error} {CLASS_INDICES}") from None


CLASS_INDICES = (
    'cross_val_predict(method="predict_proba") turns y into class indices, which are no labels on '
    "a manifold: loop over the folds and call predict_proba, or use compare_decoders."
)


def _groups(points: np.ndarray, outliers: np.ndarray, ordinary: np.ndarray) -> Iterator[np.ndarray]:
    """Outliers that lie in one direction, and about as far out."""
    if not len(outliers) or not len(ordinary):
        return
    low, high = points[ordinary].min(axis=0), points[ordinary].max(axis=0)
    beyond = points[outliers] - points[outliers].clip(low, high)
    columns = (np.abs(beyond) / np.where(high > low, high - low, 1)).argmax(axis=1)
    distances = beyond[np.arange(len(beyond)), columns]
    sides = 2 * columns + (distances > 0)
    for side in np.unique(sides):
        order = np.flatnonzero(sides == side)
        order = order[np.abs(distances[order]).argsort()]
        far = np.abs(distances[order])
        yield from np.split(outliers[order], 1 + np.flatnonzero(far[1:] > APART * far[:-1]))


def _unlike(
    manifold: Manifold,
    points: np.ndarray,
    activity: Callable[[np.ndarray], np.ndarray],
    group: np.ndarray,
    ordinary: np.ndarray,
) -> bool:
    """Whether the group's mean activity is unlike any mixture of that at the ordinary labels."""
    sample = ordinary[spread(len(ordinary), MOST_ROWS)]
    usual = np.ma.masked_invalid(activity(sample))
    centre, scale = usual.mean(axis=0).filled(0), usual.std(axis=0).filled(0) + 1e-150

    def scores(rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num((activity(rows) - centre) / scale).clip(-CLIP, CLIP)

    vectors = manifold.embed(points[sample]) / manifold.size(points[sample])
    cells = nearest(vectors, kmeans(vectors, CELLS, np.random.default_rng(0)))[0]
    members = membership(cells, np.ones(len(cells)), CELLS).T
    means = members @ scores(sample) / np.maximum(members.sum(axis=1), 1)[:, None]
    means = means[members.sum(axis=1) > 0]
    # One heavy row holds the mixture's weights to a sum of one, and light ones make them unique.
    design = np.vstack([means.T, np.full(len(means), 100.0), 0.01 * np.eye(len(means))])

    def strangeness(rows: np.ndarray) -> float:
        wanted = np.concatenate([scores(rows).mean(axis=0), [100.0], np.zeros(len(means))])
        return optimize.nnls(design, wanted, maxiter=100 * CELLS)[1] ** 2

    group = np.sort(group)[spread(len(group), MOST_ROWS // SHIFTS)]
    shifts = np.linspace(0, len(ordinary), SHIFTS, endpoint=False).astype(int)
    by_chance = max(strangeness(ordinary[(group + shift) % len(ordinary)]) for shift in shifts)
    return strangeness(group) > STRANGENESS * by_chance + CHANCE**2 / len(group)


REASONS = {
    "glitched_labels": "label(s) far from all others, with nothing in the activity to match",
    "artefact_bins": "bin(s) in which most units are far outside their range in training",
    "silent_units": "unit(s) for as long as they had stopped firing",
}


def warn_set_aside(counts: dict[str, int]) -> None:
    """One warning for all the finite values that a call did not use."""
    parts = [f"{counts[name]} {reason}" for name, reason in REASONS.items() if counts.get(name)]
    if parts:
        warnings.warn(f"Set aside {'; and '.join(parts)}.", stacklevel=2)
