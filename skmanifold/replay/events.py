"""Decoding short events, and saying of each whether it was a path, a place or noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from skmanifold.backend import Backend
from skmanifold.decoder import ManifoldGPDecoder, Posterior
from skmanifold.decoder.checks import check_counts
from skmanifold.inference.grid.smoother import Segment
from skmanifold.inputs.activity import read_rows
from skmanifold.inputs.trials import Trials
from skmanifold.options import check_number, check_seed
from skmanifold.posteriors.nodes import NodeMarginals
from skmanifold.posteriors.readout import Readout
from skmanifold.posteriors.smoother import Stored
from skmanifold.replay.batch import Batch
from skmanifold.replay.routes import Routes
from skmanifold.rows import dense

KINDS = ("continuous", "stationary", "fragmented")
# Paths are tried at these multiples of the speed of running. Without `times` in training, its bins
# are taken to have been this many seconds.
SPEEDS, USUAL_BIN = (5, 10, 14, 20, 28, 40), 0.2


@dataclass(frozen=True, repr=False)
class Events:
    """The result of `decode_events`.

    Attributes
    ----------
    probability : ndarray of shape (n_events, 3)
        That each is continuous, stationary and fragmented, with each as likely beforehand.
    p_value : ndarray of shape (n_events,)
        The share of orders of its own bins that make as good a path.
    speed : ndarray of shape (n_events,)
        Of its path, if it is one, in y's unit a second.
    reversed : ndarray of shape (n_events,)
        Whether that path likelier runs against the way that its cells fire in running.
    posterior : Posterior
        Of each bin, over all three kinds, in the events' shape. No truth is known of replay, so
        it has the calibration of running.
    bin_size : float
        As given.
    """

    probability: np.ndarray
    p_value: np.ndarray
    speed: np.ndarray
    reversed: np.ndarray
    posterior: Posterior
    bin_size: float

    def __repr__(self) -> str:
        counts = np.bincount(self.probability.argmax(axis=1), minlength=3)
        kinds = ", ".join(f"{n} {kind}" for n, kind in zip(counts, KINDS, strict=True))
        return f"<Events: {kinds}; {(self.p_value < 0.05).sum()} with p < 0.05>"


def decode_events(
    decoder: ManifoldGPDecoder,
    events: Any,
    bin_size: float,
    random_state: Any = None,
    *,
    n_shuffles: int = 199,
) -> Events:
    """Decode many short events at once, at whatever rate and speed they have.

    Parameters
    ----------
    decoder : ManifoldGPDecoder
        Fitted to spike counts while the animal moved, with any `times` in seconds.
    events : array-like of shape (n_events, n_bins, n_neurons), or list of (n_bins, n_neurons)
        Spike counts.
    bin_size : float
        Of the events, in seconds.
    random_state : int, Generator or RandomState, optional
        The seed of the shuffles.
    n_shuffles : int, default=199
        The most for each event. With 0, `p_value` is 1.

    Returns
    -------
    Events
        With `probability`, `p_value`, `speed`, `reversed` and `posterior`.
    """
    check_number("bin_size", bin_size, above=True)
    check_number("n_shuffles", n_shuffles, integer=True)
    counts, trials = _read(decoder, events)
    paces = np.array(SPEEDS) * bin_size / (decoder.time_step_ or USUAL_BIN)
    if not 1e-2 < paces[1] < 1e2:
        raise ValueError(
            f"bin_size={bin_size:g} is out of all proportion to the bins of training. Give it, and "
            "the times in fit, in seconds."
        )
    batch = Batch(Routes.of(decoder._fitted), counts, trials, paces)
    ways, probability = batch.classify()
    weights, strides = batch.decode(ways, probability)
    readout = Readout(batch.routes.chain, batch.routes.calibration, Backend())
    marginals = NodeMarginals(Stored(Segment(0, torch.from_numpy(weights).T, np.nan)), readout)
    return Events(
        probability,
        batch.p_values(n_shuffles, check_seed(random_state)),
        strides / bin_size,
        ways[:, 1::2].sum(axis=1) > 0.5,
        Posterior(marginals, decoder._flat, trials),
        bin_size,
    )


def _read(decoder: ManifoldGPDecoder, events: Any) -> tuple[np.ndarray, Trials]:
    check_is_fitted(decoder)
    rows = read_rows(decoder, events, None, reset=False)
    screen = decoder._norms.screen
    if rows.trials.lengths is None:
        raise ValueError(
            "events must be an array of (events, bins, neurons), or a list of (bins, neurons)."
        )
    if not screen.counts or not decoder._fitted.model.dynamics.temporal:
        raise ValueError(
            "decode_events needs a decoder that was fitted to spike counts along a path; this one "
            f"has the {decoder.likelihood_!r} likelihood and the prior {decoder.prior_}."
        )
    if not decoder._fitted.motion.grid.covers_manifold:
        raise ValueError("decode_events needs labels of at most four dimensions.")
    check_counts(rows.X, screen, decoder.likelihood_)
    return screen.read(dense(rows.X)), rows.trials
