"""Checks of the decoder's parameters and of the activity that it is given."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.gaussian_process import kernels

from skmanifold.options import check_option
from skmanifold.priors import PRIORS, Prior
from skmanifold.rows import dense
from skmanifold.tuning.kernels import KERNELS


def check_kernel(kernel: Any) -> str | kernels.Kernel:
    if isinstance(kernel, kernels.Kernel):
        return kernel
    return check_option("kernel", kernel, KERNELS, "a sklearn.gaussian_process.kernels object")


def check_prior(prior: Any) -> Prior | None:
    """The prior object, or None for "auto"."""
    if isinstance(prior, Prior):
        prior.check()
        return prior
    name = check_option("prior", prior, [*PRIORS, "auto"], "a skmanifold.priors object")
    return None if name == "auto" else PRIORS[name]()


def check_device(device: Any) -> torch.device:
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (index.isdigit() or not index):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {device!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device!r} needs a CUDA GPU, and torch finds {torch.cuda.device_count()} on "
            'this machine. Pass device="cpu", or call set_params(device="cpu").'
        )
    return torch.device(device)


def check_counts(X: Any, likelihood: str) -> None:
    """Refuse what cannot be counts."""
    values = X.data if sparse.issparse(X) else X
    if values.dtype.kind not in "ub" and values.size and np.fmin.reduce(values, axis=None) < 0:
        raise ValueError(
            f"Negative values in data passed to the {likelihood!r} likelihood, which is for spike "
            'counts. Pass the counts unscaled, or fit with likelihood="gaussian".'
        )


def check_bin(n_features: int, names: np.ndarray | None, counts: str | None, x: Any) -> np.ndarray:
    """One bin as a row. scikit-learn's checks would take longer than decoding it."""
    if names is not None and hasattr(x, "iloc") and list(x.axes[-1]) != list(names):
        raise ValueError("The feature names of x should match those seen in fit, in order.")
    row = np.asarray(dense(x), dtype=float)
    if row.shape not in ((n_features,), (1, n_features)) or np.isinf(row).any():
        raise ValueError(
            f"x must be one bin of {n_features} features, none of them infinite; got shape "
            f"{row.shape}."
        )
    if counts:
        check_counts(row, counts)
    return row.reshape(1, -1)
