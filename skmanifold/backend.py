"""Where tensors live and how precise they are, whatever torch's global settings say."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skmanifold.memo import Memo
from skmanifold.persistence.plain import saved_as, transient
from skmanifold.threads import serial_blas

#: A batch needs about this many arrays of its size at once, with room to spare.
ARRAYS = 32


@saved_as("backend")
@dataclass(frozen=True)
class Backend:
    """If `rough`, a scan stops once the likely states agree that well: enough to choose by."""

    double: bool = False
    rough: float = 0.0
    device: str = transient(default="cpu")
    verbose: bool = transient(default=False)
    #: Weights of up to this many rows times states are kept, and more are worked out each time.
    kept: int = transient(default=2**23)
    #: What has been put on the device, for the models that share it.
    memo: Memo = transient(default_factory=Memo)
    #: The same for what is too large to keep more than one of.
    latest: Memo = transient(default_factory=lambda: Memo(1))

    @cached_property
    def like(self) -> Tensor:
        """An empty tensor to make others from."""
        dtype = torch.float64 if self.double else torch.float32
        return torch.empty(0, dtype=dtype, device=torch.device(self.device))


def tensor(values: np.ndarray, like: Tensor) -> Tensor:
    """Without a copy where that can be."""
    writable = values if values.flags.writeable else values.copy(order="K")
    return torch.from_numpy(writable).to(like.device, like.dtype)


def batch_cells(most: dict[str, int], like: Tensor) -> int:
    """How many values to work on at once: the most for this device, or what its memory allows."""
    if like.is_cpu:
        return most["cpu"]
    cuda, device = torch.cuda, like.device
    cached = cuda.memory_reserved(device) - cuda.memory_allocated(device)
    return min(most["cuda"], (cuda.mem_get_info(device)[0] + cached) // (ARRAYS * like.itemsize))


@contextmanager
def own_settings() -> Iterator[None]:
    """Keep float32 products exact, though the caller has traded theirs for speed."""
    backends: Any = torch.backends
    products = backends.mkldnn.matmul, backends.cuda.matmul
    lowered = [(p, p.fp32_precision) for p in products if p.fp32_precision in ("bf16", "tf32")]
    with serial_blas(), torch.autocast("cpu", enabled=False):
        try:
            for product, _ in lowered:
                product.fp32_precision = "ieee"
            yield
        finally:
            for product, precision in lowered:
                product.fp32_precision = precision
