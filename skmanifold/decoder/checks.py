"""Checks of the decoder's parameters and of the activity that it is given."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.gaussian_process import kernels

from skmanifold.inputs.screen import Screen
from skmanifold.likelihoods import LIKELIHOODS
from skmanifold.manifolds import Manifold
from skmanifold.manifolds.grid import MAX_NODES
from skmanifold.options import check_flag, check_number, check_option, check_seed
from skmanifold.priors import PRIORS, Prior
from skmanifold.tuning.basis import MAX_INDUCING
from skmanifold.tuning.kernels import KERNELS

MAX_LAG, MAX_UNITS = 64, 20_000


class Parameters(NamedTuple):
    """The decoder's, checked. None is to be chosen, as are the settings that `fixed` lacks."""

    prior: Prior | None
    fixed: dict[str, Any]
    kernel: str | kernels.Kernel
    likelihood: str
    n_inducing: int | None
    n_nodes: int | None
    lag: int | None
    calibrate: bool
    device: str
    verbose: bool
    seed: int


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


def check_device(device: Any) -> str:
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (index.isdigit() or not index):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N'; got {device!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device!r} needs a CUDA GPU, and torch finds {torch.cuda.device_count()} on "
            'this machine. Pass device="cpu", or call set_params(device="cpu").'
        )
    return str(device)


def check_units(X: Any) -> None:
    if X.shape[1] > MAX_UNITS:
        raise ValueError(
            f"X has {X.shape[1]:,} units, and the limit is {MAX_UNITS:,}. If its rows are the "
            "units, pass X.T. Otherwise select or pool some first."
        )


def check_counts(X: Any, screen: Screen, likelihood: str) -> None:
    """Refuse what cannot be counts, where counts are what is read."""
    values = X.data if sparse.issparse(X) else X
    signed = screen.counts and not screen.shifts and values.dtype.kind not in "ub"
    if signed and values.size and np.fmin.reduce(values, axis=None) < 0:
        raise ValueError(negative_counts(likelihood))


def negative_counts(likelihood: str) -> str:
    return (
        f"Negative values in data passed to the {likelihood!r} likelihood, which is for spike "
        'counts. Pass the counts unscaled, or fit with likelihood="gaussian".'
    )


def check_smooth(manifold: Manifold, prior: Prior | None, inference: Any) -> None:
    """Refuse Gaussian inference where there are junctions."""
    if not manifold.smooth and (
        inference == "gaussian" or (prior and "grid" not in prior.inferences)
    ):
        raise ValueError(
            "A track has no tangent space at its junctions, so it takes neither "
            'inference="gaussian" nor the autoregressive prior. Pass "auto" for both.'
        )


def check_lag(lag: Any) -> int | None:
    return (
        None
        if check_number("lag", lag, 0, MAX_LAG, integer=True, also=[None]) is None
        else int(lag)
    )


def check_parameters(parameters: dict[str, Any]) -> Parameters:
    """From the decoder's parameters."""
    auto = ["auto"]

    def optional(name: str, most: int) -> int | None:
        value = check_number(name, parameters[name], 2, most, integer=True, also=auto)
        return None if value == "auto" else int(value)

    check_option("inference", inference := parameters["inference"], [*auto, "grid", "gaussian"])
    check_number("tempering", parameters["tempering"], above=True, also=auto)
    check_number("correlated_noise", parameters["correlated_noise"], 0, 1, also=auto)
    check_number(
        "conditional_steps", parameters["conditional_steps"], 0, 10_000, integer=True, also=auto
    )
    names = "inference", "tempering", "correlated_noise", "conditional_steps"
    fixed = {name: parameters[name] for name in names if parameters[name] != "auto"}
    prior = check_prior(parameters["prior"])
    if prior is not None and inference not in (*auto, *prior.inferences):
        raise ValueError(
            f"inference={inference!r} cannot serve the {type(prior).__name__} prior: "
            f"{prior.restriction} Pass inference={prior.inferences[0]!r} or 'auto'."
        )
    if prior is not None and not prior.learns_states and fixed.get("conditional_steps"):
        raise ValueError('conditional_steps above 0 needs prior="empirical" or "auto".')
    return Parameters(
        prior=prior,
        fixed=fixed,
        kernel=clone(check_kernel(parameters["kernel"]), safe=False),
        likelihood=check_option("likelihood", parameters["likelihood"], [*auto, *LIKELIHOODS]),
        n_inducing=optional("n_inducing", MAX_INDUCING),
        n_nodes=optional("n_nodes", MAX_NODES),
        lag=check_lag(parameters["lag"]),
        calibrate=check_flag("calibrate", parameters["calibrate"]),
        device=check_device(parameters["device"]),
        verbose=parameters["verbose"],
        seed=check_seed(parameters["random_state"] or 0).randint(2**31 - 1),
    )
