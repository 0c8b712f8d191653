"""Cross-validating a decoder many times over: with fewer units, and with its labels shifted."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from skmanifold.inputs.activity import trial_stamps
from skmanifold.inputs.containers import times_of
from skmanifold.inputs.labels import join_labels
from skmanifold.inputs.trials import Trials
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.model_selection import compare_decoders
from skmanifold.options import check_number, check_seed
from skmanifold.rows import unmasked
from skmanifold.tables import Table

# By default a curve has this many sizes, evenly spaced in their logs.
N_SIZES = 6
# A window of the recording leaves out this share of it, to slide in.
SHIFTED_SHARE = 0.3


class ShiftTest(NamedTuple):
    """The result of `shift_test_score`. Scores are mean geodesic errors, negated."""

    score: float
    shifted_scores: np.ndarray
    p_value: float


def p_values(own: Any, shifted: np.ndarray) -> Any:
    """The share of all alignments, the true one included, that do as well as it."""
    return (1 + (shifted >= own - 1e-6 * np.abs(own)).sum(axis=0)) / (1 + len(shifted))


class _Problem(NamedTuple):
    """X and y have one row for each bin."""

    estimator: Any
    X: Any
    y: np.ndarray
    manifold: Manifold
    times: Any
    trials: Trials
    cv: Any

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, manifold: Any, times: Any, cv: Any) -> _Problem:
        last, trials = estimator[-1] if isinstance(estimator, Pipeline) else estimator, Trials.of(X)
        space = get_manifold(manifold or getattr(last, "manifold", "euclidean"))
        values = check_array(unmasked(trials.join(X, "X")), "csr", ensure_all_finite="allow-nan")
        labels = space.as_array(join_labels(space, y, trials))
        cv = list(cv) if isinstance(cv, Iterable) else cv
        return cls(estimator, values, labels, space, times_of(X, times), trials, cv)

    def window(self, rows: slice) -> _Problem:
        """With only these rows of X, as one recording whose stamps step back at each trial."""
        stamps = trial_stamps(self.times, self.trials, len(self.y))
        times = None if stamps is None else stamps[rows]
        return self._replace(X=self.X[rows], times=times, trials=Trials())

    def error(self, units: Any = slice(None), labels: slice = slice(None)) -> float:
        X, y = map(self.trials.part, (self.X[:, units], self.y[labels]))
        return compare_decoders({"": self.estimator}, X, y, self.manifold, self.times, self.cv)[
            "error"
        ][0]

    def errors(self, cases: list[dict[str, Any]], n_jobs: int | None, verbose: bool) -> np.ndarray:
        found = Parallel(n_jobs, return_as="generator")(
            delayed(self.error)(**case) for case in cases
        )
        return np.array(list(tqdm(found, "cross-validating", len(cases), disable=not verbose)))


def neuron_dropping_curve(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    times: ArrayLike | None = None,
    *,
    n_units: Sequence[int] | None = None,
    n_draws: int = 5,
    manifold: str | Manifold | None = None,
    cv: Any = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
) -> Table:
    """The held-out error against the number of units, each time refitted to a random few.

    Parameters
    ----------
    estimator : estimator
        Any decoder, or a Pipeline that ends in one.
    X, y, times : array-like
        As for :func:`~skmanifold.model_selection.compare_decoders`.
    n_units : sequence of int, optional
        The sizes. The default is six, from one unit to all.
    n_draws : int, default=5
        How many sets of each size. All the units are only one set.
    manifold : str or Manifold, optional
        Where the labels live. The default is the estimator's own, or flat space.
    cv : int, splitter or iterable of splits, default=3
        A number means that many contiguous folds.
    n_jobs : int, optional
        How many sets to fit at once.
    verbose : bool, default=False
        Whether to show progress.
    random_state : int, Generator or RandomState, optional
        The seed of the sets.

    Returns
    -------
    Table
        A dict of columns: ``n_units``; the mean geodesic ``error`` over the sets; and their spread,
        as ``std``, ``lowest`` and ``highest``.
    """
    problem, rng = _Problem.of(estimator, X, y, manifold, times, cv), check_seed(random_state)
    check_number("n_draws", n_draws, 1, integer=True)
    total = problem.X.shape[1]
    sizes = np.unique(
        np.geomspace(1, total, N_SIZES).round().astype(int) if n_units is None else n_units
    )
    for size in sizes:
        check_number("n_units", size, 1, total, integer=True)
    draws = np.where(sizes == total, 1, n_draws)
    cases = [{"units": np.sort(rng.permutation(total)[:size])} for size in sizes.repeat(draws)]
    errors = np.split(problem.errors(cases, n_jobs, verbose), draws.cumsum()[:-1])
    summaries: Any = {"error": np.mean, "std": np.std, "lowest": np.min, "highest": np.max}
    return Table(
        n_units=sizes, **{name: np.array(list(map(f, errors))) for name, f in summaries.items()}
    )


def shift_test_score(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    times: ArrayLike | None = None,
    *,
    n_shifts: int = 99,
    manifold: str | Manifold | None = None,
    cv: Any = 3,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = None,
) -> ShiftTest:
    """Whether decoding beats chance, against labels that are shifted in time.

    The activity in a window of 70 % of the rows, placed at random, is decoded to its own labels
    and to those of other such windows (after Harris 2020). A shift keeps how slow the two are.
    Shuffling, as scikit-learn's permutation test does, makes any two slow signals look related.

    Parameters
    ----------
    estimator, X, y, times
        As in :func:`neuron_dropping_curve`.
    n_shifts : int, default=99
        Each is cross-validated anew, so give a quick decoder, such as one with a Brownian prior.
    manifold, cv, n_jobs, verbose, random_state
        As in :func:`neuron_dropping_curve`. The folds are of the window's rows.

    Returns
    -------
    ShiftTest
        The ``score``, the ``shifted_scores`` and the ``p_value``.
    """
    problem = _Problem.of(estimator, X, y, manifold, times, cv)
    check_number("n_shifts", n_shifts, 1, 10**6, integer=True)
    room, rng = int(SHIFTED_SHARE * len(problem.y)), check_seed(random_state)
    starts = rng.permutation(np.unique(np.linspace(0, room, n_shifts + 1).round().astype(int)))
    windows = [slice(start, start + len(problem.y) - room) for start in starts]
    # The true window is any of them alike, which is what makes the test exact.
    cases = [{"labels": window} for window in windows]
    scores = -problem.window(windows[0]).errors(cases, n_jobs, verbose)
    return ShiftTest(float(scores[0]), scores[1:], float(p_values(scores[0], scores[1:])))
