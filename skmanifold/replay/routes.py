"""What a decoder knows of running: the states that move, their rates, and the ways between them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skmanifold.backend import Backend
from skmanifold.decoder.fitted import Fitted
from skmanifold.decoder.modes import Mode
from skmanifold.posteriors.calibration import Calibration
from skmanifold.posteriors.smoother import Smoother
from skmanifold.priors import Brownian
from skmanifold.priors.empirical.chain import Chain, normalise

# A state is running if its label moves at this share of the speed of the fast ones, which is this
# quantile of them all.
RUNNING, FAST = 0.35, 0.9
# Of more states than this, the most visited are kept.
MOST_STATES = 1200
# A place is the states within this share of the labels' spread.
PLACE = 0.07
# Each step of a path may slip to another state at that place, or jump anywhere.
SLIP, JUMP = 0.05, 0.005


class Way(NamedTuple):
    """A pace and a direction: the transition over one bin, and how far it takes each state."""

    transition: np.ndarray
    strides: np.ndarray


class Routes(NamedTuple):
    """`places` is (states, states): the mixture of states that stands for being where each is."""

    chain: Chain
    rates: np.ndarray
    places: np.ndarray
    distances: np.ndarray
    calibration: Calibration

    @classmethod
    def of(cls, fitted: Fitted) -> Routes:
        """From the fitted chain or, if the decoder has none, from a walk over the visited nodes."""
        model, visits = fitted.model, fitted.model.dynamics.initial
        if walks := model.dynamics.on_nodes:
            model = fitted.under(Brownian(), "grid", Mode(None), "cpu")
            visits = fitted.motion.visits.sum(axis=0)
        dynamics = model.dynamics
        states = Smoother(model.emission, dynamics, Backend(double=True)).states
        transition = _product(dynamics.factors(1) or [], len(visits))
        labels = _product(dynamics.to_nodes, len(visits))
        grid = dynamics.grid
        where = labels @ (grid.manifold.embed(grid.nodes) / grid.manifold.size(grid.nodes))
        centred = where - np.average(where, 0, visits)
        where /= np.sqrt(np.average(centred**2, 0, visits).sum()) or 1
        speed = np.linalg.norm(transition @ (transition @ where) - where, axis=1)
        fast = np.quantile(speed, FAST, method="inverted_cdf", weights=visits)
        moving = walks | (speed >= RUNNING * fast)
        kept = np.flatnonzero(moving & (visits > 0))
        kept = np.sort(kept[np.argsort(-visits[kept])[:MOST_STATES]])

        initial = visits[kept] / visits[kept].sum()
        transition = normalise(transition[kept][:, kept] + 1e-6 * sparse.eye_array(len(kept)))
        places = initial * np.exp(-cdist(where[kept], where[kept], "sqeuclidean") / (2 * PLACE**2))
        chain = Chain(grid, initial, transition, states.points.numpy()[kept], labels[kept])
        rates = states.moments(model.emission.plain.curves).mean.numpy()[kept]
        points = grid.manifold.project(labels[kept] @ grid.manifold.embed(grid.nodes))
        distances = grid.manifold.distance(points[:, None], points)
        places /= places.sum(axis=1, keepdims=True)
        return cls(chain, rates, places, distances, model.calibration)

    def way(self, pace: float, backward: bool) -> Way:
        """Over one bin of an event in which `pace` bins of training pass, or pass in reverse."""
        one, initial = self.chain.transition.toarray(), self.chain.initial
        if backward:
            one = one.T * initial + 1e-12 * np.eye(len(one))
            one /= one.sum(axis=1, keepdims=True)
        whole, part = divmod(pace, 1)
        steps = np.linalg.matrix_power(one, int(whole))
        steps = steps + part * (steps @ one - steps)
        loose = (1 - SLIP - JUMP) * steps + SLIP * steps @ self.places + JUMP * initial
        return Way(loose.astype(np.float32), (steps * self.distances).sum(axis=1))


def _product(factors: list, n_states: int) -> sparse.csr_array:
    result = sparse.eye_array(n_states, format="csr")
    for factor in factors:
        result = result @ sparse.csr_array(factor)
    return result
