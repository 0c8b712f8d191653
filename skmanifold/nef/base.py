"""What the encoder and the regressor share: scaling the columns, and drawing a population."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from skmanifold.nef.population import MAX_NEURONS, Neurons
from skmanifold.options import check_number
from skmanifold.persistence import VersionedEstimator
from skmanifold.rows import dense, spread

# "auto" maps each column to [-1, 1], but for this share of its values at each end.
TAIL = 0.01
SCALING_ROWS = 10_000
# By default each neuron reads a few columns, with these chances of 1, 2, 3 and all of them. Most
# functions of many columns are sums of such parts, which dense encoders blur together.
FAN_IN = (0.3, 0.35, 0.2, 0.15)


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

    def _draw(self, X: Any, rows: np.ndarray) -> np.random.RandomState:
        """Fit the scaling to these rows, and draw the neurons."""
        n = check_number("n_neurons", self.n_neurons, 1, MAX_NEURONS, integer=True)
        check_number("radius", self.radius, above=True, also=["auto"])
        rng, d = private_state(self.random_state), X.shape[1]
        self.centre_, self.scale_ = np.zeros(d), np.ones(d)
        if self.radius == "auto":
            sample = dense(X[rows[spread(len(rows), SCALING_ROWS)]]).astype(float)
            low, high = np.quantile(sample, [TAIL, 1 - TAIL], axis=0, method="nearest")
            rare = low == high
            low, high = np.where(rare, [sample.min(axis=0), sample.max(axis=0)], [low, high])
            # A constant column says nothing, so later changes in it must move no neuron.
            self.centre_ = (low + high) / 2
            self.scale_ = np.where(high > low, (high - low) / 2, np.inf)
        else:
            self.scale_ *= self.radius

        encoders = self.encoders
        if self.radius == "auto" and encoders is None:
            encoders = _sparse_encoders(n, np.isfinite(self.scale_), rng)
        self.population_ = Neurons(
            self.neuron_type, self.max_rates, self.intercepts, encoders
        ).draw(n, d, rng)
        self.encoders_, self.max_rates_ = self.population_.encoders, self.population_.max_rates
        self.intercepts_ = self.population_.intercepts
        self.gain_, self.bias_ = self.population_.gain, self.population_.bias
        return rng

    def _rates(self, X: Any, dtype: type = np.float64) -> np.ndarray:
        return self.population_.rates((dense(X) - self.centre_) / self.scale_, dtype)

    def _check(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, accept_sparse="csr")


def private_state(random_state: Any) -> np.random.RandomState:
    """A RandomState, as nengo wants. Without a seed it is a fresh one, and not numpy's own."""
    return np.random.RandomState() if random_state is None else check_random_state(random_state)


def _sparse_encoders(n_neurons: int, varying: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Directions that each involve a few of the columns that vary."""
    varying = varying | ~varying.any()
    fan_in = rng.choice([1, 2, 3, len(varying)], (n_neurons, 1), p=FAN_IN)
    ranks = (rng.random((n_neurons, len(varying))) - varying).argsort(axis=1).argsort(axis=1)
    return rng.standard_normal(ranks.shape) * (ranks < fan_in) * varying
