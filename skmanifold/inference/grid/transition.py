"""Transitions between nodes: a product of sparse matrices plus a rank-one jump."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from skmanifold.backend import tensor
from skmanifold.manifolds.grid import Factors

# A matrix with more of its entries filled than this is multiplied as a dense one.
DENSE_FILL = 0.4


class Transitions(Protocol):
    """What inference needs to know of how states follow each other."""

    @property
    def initial(self) -> np.ndarray: ...

    @property
    def jump(self) -> float: ...

    @property
    def temporal(self) -> bool: ...

    def factors(self, step: float) -> Factors | None: ...


class MatrixProduct:
    """The linear map v ↦ Aₙ ⋯ A₂ A₁ v, on tensors with one vector to a column."""

    def __init__(self, matrices: Factors, like: Tensor) -> None:
        self._factors = _each_once(lambda matrix: _multiplier(matrix, like), matrices)

    def __call__(self, vectors: Tensor) -> Tensor:
        for multiply in self._factors:
            vectors = multiply(vectors)
        return vectors


def _multiplier(matrix: sparse.csr_array | np.ndarray, like: Tensor) -> Callable[[Tensor], Tensor]:
    if isinstance(matrix, np.ndarray):
        if np.count_nonzero(filled := matrix != 0) > DENSE_FILL * matrix.size:
            return tensor(matrix, like).matmul
        index = np.flatnonzero(filled)  # quicker than scipy's conversion
        starts = np.searchsorted(index, np.arange(len(matrix) + 1) * matrix.shape[1])
        matrix = sparse.csr_array((matrix[filled], index % matrix.shape[1], starts), matrix.shape)
    csr = sparse.csr_array(matrix)
    if like.is_cpu and like.dtype == torch.float64:  # for which torch has no fast kernel
        csr = csr.astype(float)
        return lambda vectors: torch.from_numpy(csr @ vectors.numpy())
    values, bag = like.new_tensor(csr.data), torch.nn.functional.embedding_bag
    columns, offsets = (
        torch.from_numpy(index.astype(np.int32)).to(like.device)
        for index in (csr.indices, csr.indptr[:-1])
    )
    # A bag of weighted rows is a CSR product, at three times torch.sparse's speed.
    return lambda v: bag(columns, v.contiguous(), offsets, mode="sum", per_sample_weights=values)


def transposed(factors: Factors) -> Factors:
    """The factors that carry a distribution forward."""
    return _each_once(lambda factor: factor.T, factors)


def _each_once(function: Callable[[Any], Any], factors: Factors) -> list[Any]:
    """Map over factors, of which a long step repeats one many times."""
    results = {key: function(factor) for key, factor in {id(f): f for f in factors}.items()}
    return [results[id(factor)] for factor in factors]


class Move:
    """Carries messages across P = (1 - jump) F₁ F₂ ⋯ + jump · 1 targetᵀ, and rescales them."""

    def __init__(
        self, factors: Factors | None, jump: float, target: np.ndarray, like: Tensor, backward: bool
    ) -> None:
        jump, factors = (1.0, []) if factors is None else (jump, factors)
        ones = np.ones_like(target)
        self._diffuse = MatrixProduct(factors[::-1] if backward else transposed(factors), like)
        self._stay = 1 - jump
        self._leave = like.new_tensor(target if backward else ones)[None]
        self._arrive = like.new_tensor(jump * (ones if backward else target))[:, None]

    def __call__(self, messages: Tensor, out: Tensor | None = None) -> Tensor:
        """messages is (nodes, batch)."""
        total = self._leave @ messages
        return torch.addcdiv(
            self._arrive, self._diffuse(messages), total, value=self._stay, out=out
        )


class Moves:
    """A prior's move for each length of step, built when it is first needed.

    A `rough` scan stops once the likely nodes agree to that much, on average.
    """

    #: Enough for every step of a regular recording, and a bound on a stream's memory.
    KEPT = 64

    def __init__(self, prior: Transitions, like: Tensor, rough: float = 0.0) -> None:
        self.temporal, self.rough = prior.temporal, rough
        self.initial = like.new_tensor(prior.initial)
        self._prior = prior
        self._factors: dict[float, Factors | None] = {}
        self._moves: dict[tuple[float, bool], Move] = {}

    def __call__(self, step: float, backward: bool = False) -> Move:
        if (step, backward) not in self._moves:
            if len(self._factors) >= self.KEPT:
                self._factors, self._moves = {}, {}
            if step not in self._factors:
                self._factors[step] = self._prior.factors(step)
            jump, target = self._prior.jump, self._prior.initial
            move = Move(self._factors[step], jump, target, self.initial, backward)
            self._moves[step, backward] = move
        return self._moves[step, backward]
