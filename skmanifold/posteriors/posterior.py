"""What the decoder believes about each row's label."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skmanifold.inputs.containers import Container
from skmanifold.inputs.labels import join_labels
from skmanifold.inputs.trials import Trials
from skmanifold.memo import Memo
from skmanifold.options import check_number
from skmanifold.persistence import Versioned
from skmanifold.posteriors.base import Marginals
from skmanifold.rows import check_length

MAX_SAMPLED_VALUES = 10**9
ONE_RECORDING = Trials()


class Posterior(Versioned):
    """A distribution over the label of each row, from `predict_posterior` or a stream.

    Labels go in and come out in the shape, unit and range of the training labels. For trials, every
    answer is an array of trials or a list of them, as X was. Indexing picks rows, or trials. If X
    was a pandas or pynapple object, so are `mean`, `mode`, `std` and `regimes`.
    """

    def __init__(
        self,
        marginals: Marginals,
        flat: bool,
        trials: Trials = ONE_RECORDING,
        rows: np.ndarray | None = None,
        container: Container | None = None,
    ) -> None:
        self._container = container
        self._marginals, self._flat, self._trials = marginals, flat, trials
        self._rows = np.arange(marginals.n_rows) if rows is None else rows

    def __len__(self) -> int:
        return len(self._rows if self._trials.lengths is None else self._trials.lengths)

    def __repr__(self) -> str:
        kind = "row" if self._trials.lengths is None else "trial"
        return f"<Posterior of {len(self)} {kind}(s) on {self._marginals.grid.manifold}>"

    def __getitem__(self, index: Any) -> Posterior:
        """Some rows or trials, as they were decoded among all. One trial is a run of rows."""
        picked, trials = np.arange(len(self))[index], self._trials
        if np.ndim(picked) > 1:
            raise IndexError(
                "A Posterior takes one index: an integer, a slice, an array or a mask."
            )
        rows = self._rows[trials.rows(np.atleast_1d(picked))]
        trials = trials.take(picked) if picked.ndim else Trials()
        return Posterior(self._marginals, self._flat, trials, rows, self._container)

    def __iter__(self) -> Iterator[Posterior]:
        return (self[i] for i in range(len(self)))

    @property
    def mean(self) -> Any:
        """The label whose embedding is nearest to the expected one. On a `Track`, the median."""
        return self._labels(self._marginals.mean[self._rows])

    @property
    def mode(self) -> Any:
        """The label of highest density."""
        return self._labels(self._marginals.mode[self._rows])

    @property
    def std(self) -> Any:
        """The root-mean-square geodesic distance from the mean, for each row."""
        return self._answer(np.sqrt(self._marginals.variance[self._rows]), ["std"])

    @property
    def covariance(self) -> Any:
        """(rows, dimension, dimension), about the mean and in y's unit. Its trace is ``std ** 2``.

        Its axes are y's columns or, on spheres and rotations, those of ``manifold.log(mean, y)``.
        """
        return self._trials.part(self._marginals.covariance(self._rows))

    @property
    def regimes(self) -> Any:
        """(rows, 3): the probability of continuous, stationary and fragmented, by `Switching`."""
        if (regimes := self._marginals.regimes(self._rows)).shape[1] == 1:
            raise AttributeError(
                'Only prior="switching" has regimes; give it at fit or decode time.'
            )
        return self._answer(regimes, ["continuous", "stationary", "fragmented"])

    @property
    def elbo(self) -> float:
        """The variational bound on the log-probability of all the rows that were decoded together.

        It is that before calibration, and a slice has the same.
        """
        return self._marginals.bound

    def proba(self) -> Any:
        """The probability of each of the decoder's `nodes_`: an array of rows by nodes."""
        return self._trials.part(self._marginals.proba(self._rows))

    def log_density(self, y: ArrayLike) -> Any:
        """The log-density of each row's label, per unit of volume in y's unit.

        Parameters
        ----------
        y : array-like
            One label for each row. NaN gives NaN.
        """
        return self._trials.part(self._score(y)[0])

    def covers(self, y: ArrayLike, level: float = 0.9) -> Any:
        """Whether each row's label is in its highest-density region.

        Parameters
        ----------
        y : array-like
            One label for each row. A row with NaN is masked, so that a mean leaves it out.
        level : float, default=0.9
            The share of the posterior that the region holds.
        """
        check_number("level, a fraction,", level, 0, 1)
        levels = self._score(y)[1]
        covered, lost = levels <= level, np.isnan(levels)
        return self._trials.part(np.ma.masked_array(covered, lost) if lost.any() else covered)

    def credible_level(self, y: ArrayLike) -> Any:
        """The smallest level at which each row's region covers its label.

        For an honest posterior these are uniform between 0 and 1.

        Parameters
        ----------
        y : array-like
            One label for each row. NaN gives NaN.
        """
        return self._trials.part(self._score(y)[1])

    def sample(self, n: int = 1, random_state: Any = None) -> Any:
        """Draw labels: an array of shape ``(n, *mean.shape)``.

        Under a temporal prior each draw is a whole path. A causal or lagged posterior has no such
        joint distribution, so its rows are drawn independently. For a list of trials, the result is
        a list with each trial's draws.

        Parameters
        ----------
        n : int, default=1
            How many to draw.
        random_state : int, Generator or RandomState, optional
            The seed.
        """
        most = max(1, MAX_SAMPLED_VALUES // self._marginals.mean.size)
        check_number("n", n, 1, most, integer=True)
        draws = self._marginals.sample(n, np.random.default_rng(random_state))
        return self._trials.part(self._express(draws[:, self._rows]), axis=1)

    def _answer(self, values: np.ndarray, names: list[Any] | None) -> Any:
        if self._container is None:
            return self._trials.part(values)
        return self._container.wrap(values, self._rows, self._trials, names)

    def _labels(self, points: np.ndarray) -> Any:
        names = self._container.label_names if self._container else None
        return self._answer(self._express(points), names)

    def _express(self, points: np.ndarray) -> np.ndarray:
        grid = self._marginals.grid
        labels = grid.manifold.express(points, grid.convention)
        return labels[..., 0] if self._flat else labels

    @cached_property
    def _scored(self) -> Memo:
        """The latest labels' scores, which `covers` at each level and `log_density` share."""
        return Memo(1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in super().__getstate__().items() if name != "_scored"}

    def _score(self, y: Any) -> np.ndarray:
        grid = self._marginals.grid
        y, n_columns = join_labels(grid.manifold, y, self._trials), len(grid.convention)
        if len(self._rows) == 1 and grid.manifold.as_array(y).size == n_columns:
            y = grid.manifold.as_array(y).reshape(1, n_columns)
        points = grid.manifold.read(y)
        check_length("y", len(points), len(self._rows), "the posterior")
        if points.shape[1] != n_columns:
            raise ValueError(f"y has {points.shape[1]} column(s); the decoder's have {n_columns}.")
        lost = np.isnan(points).any(axis=1)
        points[lost] = grid.nodes[0]
        found = self._scored.once(
            points.tobytes(), lambda: self._marginals.score(self._rows, points)
        )
        scores = np.where(lost, np.nan, found)
        scores[1] = scores[1].clip(0, 1)
        return scores
