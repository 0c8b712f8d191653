"""One basis for all neurons at each length scale, from inducing points that they share."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skmanifold.neighbours import farthest_points
from skmanifold.tuning.kernels import KERNELS, Kernel

#: The most inducing points that "auto" takes, by dimension.
DEFAULT_INDUCING = {1: 64, 2: 300, 3: 400}
MANY_INDUCING = 600
MAX_INDUCING = 5000
JITTER = 1e-7


class Basis(NamedTuple):
    """Features φ(z) = k(z, inducing) L⁻ᵀ V, with φ·φ' ≈ k and Σ w φ φᵀ diagonal over the sites."""

    length_scale: float
    cholesky: Tensor  # L
    whitened: Tensor  # k(sites, inducing) L⁻ᵀ
    rotation: Tensor  # V
    eigenvalues: Tensor
    totals: Tensor  # Σ w φ

    def project(self, values: Tensor) -> Tensor:
        """Φᵀ values."""
        return self.rotation.T @ (self.whitened.T @ values)

    def evaluate(self, weights: Tensor) -> Tensor:
        """Φ weights."""
        return self.whitened @ (self.rotation @ weights)


class Bases:
    """The bases on one set of sites. Each is worked out once."""

    def __init__(
        self,
        kernel: Kernel,
        sites: np.ndarray,
        dimension: int,
        n_inducing: int | None,
        device: torch.device,
        inducing: np.ndarray | None = None,
    ) -> None:
        """Any `inducing` points that are given are all used, at every length scale."""
        self.kernel, self._fewest = kernel, n_inducing or 8 + 12 * dimension
        self.sites = torch.tensor(sites, device=device)
        if inducing is None:
            limit = n_inducing or DEFAULT_INDUCING.get(dimension, MANY_INDUCING)
            chosen, self._radii = farthest_points(sites, limit, finest=1e-6)
            self.inducing = self.sites[chosen]
        else:
            self.inducing, self._radii = (
                self.sites.new_tensor(inducing),
                np.full(len(inducing), np.inf),
            )
        self._whitened: dict[float, tuple[Tensor, Tensor]] = {}
        self._bases: dict[tuple[float, bytes], Basis] = {}
        kernel.check(self.inducing)

    def _count(self, length_scale: float) -> int:
        """A long length scale needs only the first few inducing points."""
        if not isinstance(self.kernel.form, str):
            return len(self._radii)
        needed = (self._radii > KERNELS[self.kernel.form].spacing * length_scale).sum()
        return max(int(needed), self._fewest)

    def forget(self) -> None:
        """Let go of the bases for earlier weights."""
        self._bases.clear()

    def at(self, length_scale: float, weights: Tensor) -> Basis:
        """The basis for sites that hold this weight of rows."""
        if length_scale not in self._whitened:
            inducing = self.inducing[: self._count(length_scale)]
            gram = self.kernel(inducing, inducing, length_scale)
            gram.diagonal().add_(JITTER * gram.diagonal().mean())
            cholesky = torch.linalg.cholesky(gram)
            cross = self.kernel(self.sites, inducing, length_scale)
            whitened = torch.linalg.solve_triangular(cholesky.T, cross, upper=True, left=False)
            self._whitened[length_scale] = cholesky, whitened
        cholesky, whitened = self._whitened[length_scale]
        key = length_scale, weights.cpu().numpy().tobytes()
        if key not in self._bases:
            eigenvalues, rotation = torch.linalg.eigh(whitened.T @ (weights[:, None] * whitened))
            totals = weights @ whitened @ rotation
            self._bases[key] = Basis(
                length_scale, cholesky, whitened, rotation, eigenvalues.relu(), totals
            )
        return self._bases[key]
