"""The part of decoding's errors that is no accident, by a Bayesian regression.

    errors = Σₖ aₖ Φₖ wₖ + noise,   wₖ ~ N(0, I)

The answer is averaged over the amplitudes aₖ, any of which may be zero. A decoder that goes astray
stays so for a while, and may be far off. So the noise is heavy-tailed, and a run of rows counts as
one. Taken as independent, one bad stretch would pass for a bias.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import linalg, signal
from scipy.special import softmax

# Amplitudes other than zero, as multiples of the noise. The last is at least the error as a whole.
AMPLITUDES = (1 / 3, 1.0, 4.0)
# Rounds of reweighting, after which errors count by their length and not its square, but for those
# under this share of the mean.
ROUNDS, SMALL_ERROR = 5, 0.3
# Residuals that are lengthened to their doubt overstate the variance. This share of it is taken.
VARIANCE_SHARE = 0.7
# A few runs understate how long errors last. This many count as half as many.
FEW_RUNS = 15


class Errors(NamedTuple):
    """`vectors` in the order of their rows, in the embedding of a manifold of this `dimension`.

    A short stretch can be wrong in a steady way. So no residual is taken as smaller than the
    posterior's own spread, its `doubts`, nor the rows as more than `most_runs` independent ones.
    """

    vectors: np.ndarray
    doubts: np.ndarray
    most_runs: int
    dimension: int


def fit_bias(parts: list[np.ndarray], errors: Errors) -> np.ndarray:
    """The weights of the `parts` side by side, each (rows, features) and of about unit length."""
    design, simplest = np.hstack(parts), np.hstack(parts[:2])
    part_of = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    vectors, doubts, most_runs, dimension = errors
    whole = np.linalg.norm(vectors, axis=1).mean()
    left = vectors - simplest @ np.linalg.lstsq(simplest, vectors)[0]
    for _ in range(ROUNDS):
        lengths = np.maximum(np.linalg.norm(left, axis=1), doubts) + 1e-3 * whole + 1e-100
        trust = 1 / (lengths + SMALL_ERROR * lengths.mean())
        trust /= trust.mean()
        variance = VARIANCE_SHARE * np.mean((trust * lengths) ** 2) / dimension
        runs = min(_count_runs(left * trust[:, None]), most_runs)
        weighted = design.T * trust * (runs / (1 + (FEW_RUNS / runs) ** 2) / len(left) / variance)
        amplitudes = lengths.mean() * np.array([0, *AMPLITUDES])
        amplitudes[-1] = max(amplitudes[-1], whole)
        scales = np.array(list(product(amplitudes / np.sqrt(dimension), repeat=len(parts))))
        weights = _averaged(
            weighted @ design, weighted @ vectors, scales[:, part_of], _prior(scales > 0), dimension
        )
        left = vectors - design @ weights
    return weights


def _count_runs(residuals: np.ndarray) -> float:
    """How many independent rows they are worth, by their correlations up to the first below 0."""
    n_rows, centred = len(residuals), residuals - residuals.mean(axis=0)
    products = np.sum([signal.correlate(each, each)[n_rows - 1 :] for each in centred.T], axis=0)
    lasting = products[: np.argmax(np.append(products, 0) <= 0)]
    return n_rows / max(1.0, 2 * lasting.sum() / (products[0] + 1e-300) - 1)


def _prior(used: np.ndarray) -> np.ndarray:
    """Even odds that there is no bias. Otherwise each part is as likely to be in it as not."""
    shares = float(len(AMPLITUDES)) ** -used.sum(axis=1)
    return np.append(1, shares[1:] / shares[1:].sum())


def _averaged(
    gram: np.ndarray, cross: np.ndarray, scales: np.ndarray, prior: np.ndarray, dimension: int
) -> np.ndarray:
    """The weights' posterior mean, where their deviations are one of the rows of `scales`."""
    means, scores = [], np.log(prior)
    for i, scale in enumerate(scales[:, :, None]):
        factor = linalg.cho_factor(scale * gram * scale.T + np.eye(len(scale)))
        means.append(scale * linalg.cho_solve(factor, scale * cross))
        scores[i] += (cross * means[i]).sum() / 2 - dimension * np.log(np.diag(factor[0])).sum()
    return np.tensordot(softmax(scores), means, 1)
