"""The hot loop: message passing along a sequence, with many chunks of it run as one batch.

Arrays here are *chunked*: (length, nodes, chunks), with row ``chunk * length + t`` at ``[t, :,
chunk]``. Every chunk starts from a guess. Chunks are then rerun from their neighbour's last
message until they rejoin what they had, so the result is that of one sequential pass.
"""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from skmanifold.inference.grid.transition import Move, Moves

# A chain needs some tens of rows to forget its start, so shorter chunks are all rerun.
MIN_LENGTH = 40
# Nodes times chunks: enough to hide the cost of a call, and still inside a core's cache. A power
# of two would put every chunk on one cache line.
BATCH_CELLS = {"cpu": 60_000, "cuda": 2**21}
# A vector register holds this many chunks, which then cost no more than one.
LANES = 16
CHECK_EVERY = 4
TOLERANCE = {torch.float32: 2e-4, torch.float64: 1e-9}


def count_chunks(n_rows: int, n_nodes: int, device: torch.device) -> int:
    """How many chunks to cut a sequence into."""
    chunks = min(n_rows // MIN_LENGTH, BATCH_CELLS[device.type] // n_nodes)
    return max(chunks - chunks % LANES, min(LANES, n_rows // CHECK_EVERY), 1)


def chunk(rows: Tensor, chunks: int, fill: float = 0.0) -> Tensor:
    """(rows, columns) to (length, columns, chunks), padded at the end."""
    padded = torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % chunks), value=fill)
    return padded.reshape(chunks, -1, rows.shape[1]).permute(1, 2, 0)


def unchunk(chunked: Tensor, n_rows: int) -> Tensor:
    """(length, columns, chunks) to (columns, rows)."""
    # As one matrix it is transposed in tiles, which is several times as fast as a permutation.
    return chunked.flatten(1).T.contiguous().view(chunked.shape[1], -1)[:, :n_rows]


def scan(
    likelihood: Tensor,
    steps: np.ndarray,
    moves: Moves,
    first: Tensor,
    backward: bool = False,
) -> Tensor:
    """The message that reaches each row from the rows before it, or after it if `backward`.

    `steps` is (length, chunks): the step that a message takes on leaving each row. `first` is the
    message that reaches the first row of the pass.
    """
    length, n_nodes, chunks = likelihood.shape
    order = range(length)[:: -1 if backward else 1]
    usual = np.sort(steps, axis=None)[steps.size // 2]
    usual_move = moves(usual, backward)
    unusual: dict[int, list[tuple[Move, Tensor | slice]]] = defaultdict(list)
    for t in np.flatnonzero((steps != usual).any(axis=1)).tolist():
        for level in set(steps[t].tolist()) - {usual}:
            unusual[t].append((moves(level, backward), _index(steps[t] == level, first)))

    messages = likelihood.new_empty((length + 1, n_nodes, chunks))
    reaching, leaving = (messages[1:], messages[:-1]) if backward else (messages[:-1], messages[1:])
    into, out_of, evidence = reaching.unbind(), leaving.unbind(), likelihood.unbind()
    starts, ends = into[order[0]], out_of[order[-1]]
    starts[:] = first[:, None]
    for sweep in range(chunks):
        for i, t in enumerate(order):
            before = out_of[t].clone() if sweep and i % CHECK_EVERY == CHECK_EVERY - 1 else None
            filtered = into[t] * evidence[t]
            usual_move(filtered, out=out_of[t])
            for other_move, columns in unusual.get(t, ()):
                out_of[t][:, columns] = other_move(filtered[:, columns])
            if before is not None and agree(before, out_of[t], moves.rough):
                return reaching
        if backward:
            starts[:, :-1] = ends[:, 1:]
        else:
            starts[:, 1:] = ends[:, :-1]
    return reaching


def _index(chosen: np.ndarray, like: Tensor) -> Tensor | slice:
    """A gap is usually alone in its row, and a slice is much the quicker."""
    found = np.flatnonzero(chosen)
    return (
        slice(found[0], found[0] + 1)
        if len(found) == 1
        else torch.as_tensor(found, device=like.device)
    )


def agree(old: Tensor, new: Tensor, rough: float) -> bool:
    """Whether messages match at every node, however unlikely: later rows may single it out."""
    if rough:
        return bool((old - new).abs_().sum(dim=0).div_(new.sum(dim=0)).mean() < rough)
    return bool((old / new).sub_(1).abs_().amax() < TOLERANCE[new.dtype])
