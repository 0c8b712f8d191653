"""What the encoder and the regressor share: scaling the columns, and drawing a population."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from skmanifold.inputs.activity import read_activity
from skmanifold.nef.population import MAX_NEURONS, Neurons, Population
from skmanifold.options import check_number
from skmanifold.persistence import VersionedEstimator
from skmanifold.rows import dense, spread

# "auto" maps each column to [-1, 1], but for this share of its values at each end.
TAIL = 0.01
SCALING_ROWS = 10_000
# By default each neuron reads a few columns, with these chances of 1, 2, 3 and all of them. Most
# functions of many columns are sums of such parts, which dense encoders blur together.
FAN_IN = (0.3, 0.35, 0.2, 0.15)
# Those neurons saturate in tails this many times their range, and with fewer of them than this to
# a column they cannot follow even a line.
LONG_TAIL, NEURONS_PER_COLUMN = 2.0, 20
# A wide population has room for up to this many times the range that it saw. Half of its neurons,
# or this many to a column, fire over nearly all of that.
HEADROOM, LINEAR_NEURONS = 3.0, 4


class PopulationEstimator(VersionedEstimator):
    """An estimator built on one population of neurons."""

    def __init__(
        self,
        n_neurons: int = 1000,
        neuron_type: Any = None,
        max_rates: Any = None,
        intercepts: Any = None,
        encoders: Any = None,
        radius: float | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.neuron_type = neuron_type
        self.max_rates = max_rates
        self.intercepts = intercepts
        self.encoders = encoders
        self.radius = radius
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _draw(
        self, X: Any, rows: np.ndarray, rng: np.random.RandomState, wide: bool = False
    ) -> None:
        """Fit the scaling to these rows, and draw the neurons.

        A `wide` population has room for every value, and neurons that fire all along each column.
        """
        n = check_number("n_neurons", self.n_neurons, 1, MAX_NEURONS, integer=True)
        check_number("radius", self.radius, above=True, also=["auto"])
        d, encoders, intercepts = X.shape[1], self.encoders, self.intercepts
        if self.radius != "auto":
            self.centre_, self.scale_ = np.zeros(d), np.full(d, float(self.radius))
        else:
            self.centre_, self.scale_ = (_full_range if wide else _usual_range)(X[rows])
            if encoders is None:
                encoders = _sparse_encoders(n, np.isfinite(self.scale_), rng)
            if wide:
                encoders, intercepts = _with_linear_neurons(encoders, np.isfinite(self.scale_), rng)
        self._keep(Neurons(self.neuron_type, self.max_rates, intercepts, encoders).draw(n, d, rng))

    def _fit_ball(self, X: Any) -> np.ndarray:
        """Scale these rows so that none is beyond the radius, and return them so."""
        check_number("radius", self.radius, above=True, also=["auto"])
        X = dense(X).astype(float)
        if self.radius != "auto":
            self.centre_, self.scale_ = (
                np.zeros(X.shape[1]),
                np.full(X.shape[1], float(self.radius)),
            )
        else:
            self.centre_, spans = (X.min(axis=0) + X.max(axis=0)) / 2, np.ptp(X, axis=0)
            spans[spans == 0] = np.inf
            self.scale_ = spans * (np.linalg.norm((X - self.centre_) / spans, axis=1).max() or 1)
        return (X - self.centre_) / self.scale_

    def _keep(self, population: Population) -> None:
        self.population_ = population
        self.encoders_, self.max_rates_ = self.population_.encoders, self.population_.max_rates
        self.intercepts_ = self.population_.intercepts
        self.gain_, self.bias_ = self.population_.gain, self.population_.bias

    def _may_be_wide(self, X: Any) -> bool:
        """Whether the neurons are ours to choose, and the usual ones could not follow a line."""
        if self.radius != "auto" or self.encoders is not None or self.intercepts is not None:
            return False
        crowded = X.shape[1] * NEURONS_PER_COLUMN > self.n_neurons
        return bool(crowded or (_tails(X) > LONG_TAIL).any())

    def _rates(self, X: Any, dtype: type = np.float64) -> np.ndarray:
        return self.population_.rates((dense(X) - self.centre_) / self.scale_, dtype)

    def _check(self, X: Any) -> Any:
        return read_activity(self, X, reset=False)


def _usual_range(X: Any) -> tuple[np.ndarray, np.ndarray]:
    sample = dense(X[spread(X.shape[0], SCALING_ROWS)]).astype(float)
    low, high = np.quantile(sample, [TAIL, 1 - TAIL], axis=0, method="nearest")
    low, high = np.where(low == high, [sample.min(axis=0), sample.max(axis=0)], [low, high])
    # A constant column says nothing, so later changes in it must move no neuron.
    return (low + high) / 2, np.where(high > low, (high - low) / 2, np.inf)


def _tails(X: Any) -> np.ndarray:
    """How many times its usual range each column reaches."""
    (centre, scale), ends = _usual_range(X), np.vstack([dense(X.min(axis=0)), dense(X.max(axis=0))])
    return np.abs(ends - centre).max(axis=0) / scale


def _full_range(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The longer a tail is, the further the next value may be beyond it, on either side."""
    (centre, scale), tails = _usual_range(X), np.maximum(_tails(X), 1)
    return centre, scale * tails * np.clip(tails / LONG_TAIL, 1, HEADROOM)


def _with_linear_neurons(
    encoders: np.ndarray, varying: np.ndarray, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Encoders and intercepts of which the first are on and off pairs, for each column in turn."""
    import nengo

    n, columns = len(encoders), np.flatnonzero(varying | ~varying.any())
    first = np.arange(min(n, max(n // 2, LINEAR_NEURONS * len(columns))))
    intercepts = nengo.Ensemble.intercepts.default.sample(n, rng=rng)
    intercepts[first] = rng.uniform(-1.1, -0.8, len(first))
    if n >= len(columns):
        encoders[first] = 0
        encoders[first, columns[first % len(columns)]] = (-1) ** (first // len(columns))
    return encoders, intercepts


def _sparse_encoders(n_neurons: int, varying: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Directions that each involve a few of the columns that vary."""
    varying = varying | ~varying.any()
    fan_in = rng.choice([1, 2, 3, len(varying)], (n_neurons, 1), p=FAN_IN)
    ranks = (rng.random((n_neurons, len(varying))) - varying).argsort(axis=1).argsort(axis=1)
    return rng.standard_normal(ranks.shape) * (ranks < fan_in) * varying
