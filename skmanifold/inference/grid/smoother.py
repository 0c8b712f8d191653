"""Forward-backward on nodes: the exact maximum of the bound over Markov chains.

A recording is taken a segment at a time, so memory does not grow with its length.
"""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.backend import batch_cells
from skmanifold.inference.grid.scan import MIN_LENGTH, agree, chunk, count_chunks, scan, unchunk
from skmanifold.inference.grid.transition import Moves
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks

# Rows times nodes in a segment. On a CPU the allocator reuses arrays of up to 32 MB.
SEGMENT_CELLS = {"cpu": 4_200_000, "cuda": 200_000_000}
# No node is ruled out by more than 2⁻⁴³ in one bin, far below the chance of a jump to it. This
# keeps every product clear of float32's denormals, which are slow.
FLOOR = -43.0

Given = Literal["all", "past", "future"]


class LogLikelihood(NamedTuple):
    """log₂ p(row | node) = weights[node] · features(rows)[row].

    Features may stop short of the weights' last columns, which then count as zero.
    """

    weights: Tensor
    features: Callable[[slice], Tensor]


@saved_as("segment")
class Segment(NamedTuple):
    """Distributions over the nodes, (nodes, rows), and the log-probability of those rows."""

    start: int
    posterior: Tensor
    log_evidence: float

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + self.posterior.shape[1])


def likelihood(weights: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """The likelihood over its peak in each row, (nodes, rows), and the log₂ of that peak."""
    log = weights[:, : features.shape[1]] @ features.T
    peak = log.amax(dim=0)
    return log.sub_(peak).clamp_(min=FLOOR).exp2_(), peak


def _chunked_likelihood(observed: LogLikelihood, rows: slice) -> tuple[Tensor, Tensor]:
    features = observed.features(rows)
    n_nodes = len(observed.weights)
    chunked = chunk(features, count_chunks(len(features), n_nodes, features.device))
    length, n_features, chunks = chunked.shape
    values, peak = chunked.new_empty(length, n_nodes, chunks), chunked.new_empty(length, chunks)
    # A quarter of a segment at a time stays in the cache for all of its passes.
    for part in blocks(length, n_nodes * chunks, batch_cells(SEGMENT_CELLS, values) // 4):
        found = likelihood(observed.weights, chunked[part].mT.reshape(-1, n_features))
        values[part] = found[0].view(n_nodes, -1, chunks).transpose(0, 1)
        peak[part] = found[1].view(-1, chunks)
    return values, peak


def _chunk_steps(steps: np.ndarray, like: Tensor) -> np.ndarray:
    length, _, chunks = like.shape
    padded = np.concatenate([steps, np.ones(length * chunks)])[: length * chunks]
    return padded.reshape(chunks, length).T


def _backward(values: Tensor, steps: np.ndarray, moves: Moves) -> Tensor:
    # The padding after the last row is a stretch of its own, so it sends nothing back.
    leaving = _chunk_steps(np.append(steps, np.inf), values)
    flat = torch.ones_like(moves.initial)
    return scan(values, leaving, moves, flat, backward=True)


def _from_beyond(observed: LogLikelihood, steps: np.ndarray, moves: Moves, start: int) -> Tensor:
    """The message from the rows after a segment, looking as far ahead as makes a difference."""
    message, reach = None, MIN_LENGTH
    while True:
        rows = slice(start, min(start + reach, len(steps)))
        values = _chunked_likelihood(observed, rows)[0]
        first = values[0, :, :1] * _backward(values, steps[rows], moves)[0, :, :1]
        message, shorter = moves(steps[start], backward=True)(first), message
        too_far = 2 * values.numel() > batch_cells(SEGMENT_CELLS, values)
        if (
            rows.stop == len(steps)
            or too_far
            or (shorter is not None and agree(shorter, message, moves.rough))
        ):
            return message[:, 0]
        reach *= 3


def marginals(
    observed: LogLikelihood, steps: np.ndarray, moves: Moves, given: Given = "all"
) -> Iterator[Segment]:
    """Each row's distribution given all rows, or given itself and the rows before or after it.

    With "future" it lacks the prior, as `sample_paths` needs.
    """
    n_nodes = len(observed.weights)
    cells = batch_cells(SEGMENT_CELLS, observed.weights)
    if not moves.temporal:
        for rows in blocks(len(steps), n_nodes, cells // 8):
            values, peak = likelihood(observed.weights, observed.features(rows))
            total = values.mul_(moves.initial[:, None]).sum(dim=0)
            yield Segment(rows.start, values.div_(total), _log_probability(total, peak))
        return

    n_segments = math.ceil(len(steps) * n_nodes / cells)
    predicted = moves.initial
    for rows in blocks(len(steps), 1, math.ceil(len(steps) / n_segments)):
        n_rows, more = rows.stop - rows.start, rows.stop < len(steps)
        values, peak = _chunked_likelihood(observed, rows)
        last, t = divmod(n_rows - 1, len(values))
        leaving = _chunk_steps(steps[rows.start + 1 : rows.stop], values)
        joint = scan(values, leaving, moves, predicted).mul_(values)
        log_evidence = _log_probability(joint.sum(dim=1).T.flatten()[:n_rows], peak)
        if more:
            predicted = moves(steps[rows.stop])(joint[t, :, last, None])[:, 0]
        if given != "past":
            if more:
                beyond = _from_beyond(observed, steps, moves, rows.stop)
                values[t, :, last] *= beyond
                joint[t, :, last] *= beyond
            later = _backward(values, steps[rows], moves)
            joint = later.mul_(joint if given == "all" else values)
        joint /= joint.sum(dim=1, keepdim=True)
        yield Segment(rows.start, unchunk(joint, n_rows), log_evidence)


def _log_probability(total: Tensor, peak: Tensor) -> float:
    return float(total.double().log().sum() + math.log(2) * peak.double().sum())
