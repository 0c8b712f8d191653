"""What a decoder knows of running: the states that move, their rates, and the ways between them."""

from functools import reduce
from operator import matmul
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
from skmanifold.priors.empirical.chain import Chain

# A state is running if its label moves at this share of the speed of the fast ones, which is this
# quantile of them all.
RUNNING, FAST = 0.3, 0.9
# Of more states than this, the most visited are kept.
MOST_STATES = 1200
# A place is the states within this share of the labels' spread.
PLACE = 0.07
# Few rows run through each state, so it borrows from those this near in place and motion together.
ALIKE = 0.15
# Each step of a path may slip to another state at that place, or jump anywhere.
SLIP, JUMP = 0.05, 1e-4


class Way(NamedTuple):
    """A pace and a direction: the transition over one bin, and how far it takes each state.

    What a row lacks of summing to one is the chance that the run ends there.
    """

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
        dynamics, grid = model.dynamics, model.dynamics.grid
        states = Smoother(model.emission, dynamics, Backend(double=True)).states
        transition, labels = (
            reduce(matmul, map(sparse.csr_array, factors), sparse.eye_array(len(visits)).tocsr())
            for factors in (dynamics.factors(1) or [], dynamics.to_nodes)
        )
        where = labels @ (grid.manifold.embed(grid.nodes) / grid.manifold.size(grid.nodes))
        centred = where - np.average(where, 0, visits)
        where /= np.sqrt(np.average(centred**2, 0, visits).sum()) or 1
        kept = _most_visited(visits * (walks | _running(transition, where, visits)))

        initial, points = visits[kept] / visits[kept].sum(), states.points.numpy()[kept]
        alike = np.eye(len(kept)) if walks else _near(points, initial, ALIKE)
        transition = alike @ transition[kept][:, kept].toarray() + 1e-6 * np.eye(len(kept))
        rates = alike @ states.moments(model.emission.plain.curves).mean.numpy()[kept]
        homes = grid.manifold.project(labels[kept] @ grid.manifold.embed(grid.nodes))
        return cls(
            Chain(grid, initial, transition, points, labels[kept]),
            rates,
            _near(where[kept], initial, PLACE).astype(np.float32),
            grid.manifold.distance(homes[:, None], homes).astype(np.float32),
            model.calibration,
        )

    def ways(self, paces: np.ndarray) -> list[Way]:
        """For bins in which each of `paces` bins of training pass: forward, then in reverse."""
        ahead, initial = self.chain.transition, self.chain.initial
        back = ahead.T * initial / initial[:, None]
        back /= np.maximum(back.sum(axis=1, keepdims=True), 1)
        ones = [_flushed(one.astype(np.float32)) for one in (ahead, back)]
        return [self._way(one, pace) for pace in paces for one in ones]

    def _way(self, one: np.ndarray, pace: float) -> Way:
        whole, part = divmod(float(pace), 1)
        steps = _flushed(np.linalg.matrix_power(one, int(whole)))
        if part > 1e-6:
            steps = _flushed(steps + part * (steps @ one - steps))
        going = steps.sum(axis=1) + 1e-9
        loose = (1 - SLIP) * steps + SLIP * steps @ self.places
        loose += JUMP * np.outer(going, self.chain.initial)
        return Way(loose, (steps * self.distances).sum(axis=1) / going)


def _running(transition: sparse.csr_array, where: np.ndarray, visits: np.ndarray) -> np.ndarray:
    speed = np.linalg.norm(transition @ (transition @ where) - where, axis=1)
    return speed >= RUNNING * np.quantile(speed, FAST, method="inverted_cdf", weights=visits)


def _most_visited(visits: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-visits)[: min(MOST_STATES, np.count_nonzero(visits))])


def _near(points: np.ndarray, visits: np.ndarray, width: float) -> np.ndarray:
    """For each point, the mixture of those within about this width."""
    weights = visits * np.exp(np.maximum(cdist(points, points, "sqeuclidean") / -2 / width**2, -40))
    return _flushed(weights / weights.sum(axis=1, keepdims=True))


def _flushed(chances: np.ndarray) -> np.ndarray:
    """Without those whose products would be denormal, and slow."""
    return chances * (chances > 1e-9)
