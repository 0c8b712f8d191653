"""The course of a fit: the nodes, the settings, the model, and its calibration."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from skmanifold.decoder import calibration, selection
from skmanifold.decoder.fitter import Fitter, Settings
from skmanifold.decoder.model import Model
from skmanifold.decoder.resolution import nodes_needed
from skmanifold.decoder.training import Training
from skmanifold.manifolds.grid import DEFAULT_NODES, Grid
from skmanifold.priors import Brownian, Empirical, LabelPrior, Prior

# The training steps are summarised for autoregressive priors up to this order, at least.
KEPT_ORDER = 4


class Request(NamedTuple):
    """What the user asked for. None is to be chosen, as are the settings that `fixed` lacks."""

    prior: Prior | None
    fixed: dict[str, Any]
    n_nodes: int | None
    calibrate: bool
    verbose: bool


def first_grid(training: Training, request: Request) -> Grid:
    """The nodes, before it is known how narrow the posterior will be."""
    grid = Grid.cover(training.manifold, training.labels[training.labelled], request.n_nodes)
    on_nodes = request.fixed.get("inference") == "grid" and not isinstance(request.prior, Empirical)
    if on_nodes and not grid.covers_manifold:
        raise ValueError(
            f"inference='grid' needs nodes that cover the manifold, and y has {grid.dimension} "
            f"dimensions where the limit is {max(DEFAULT_NODES)}. Pass 'gaussian' or 'auto'."
        )
    return grid


def learn(fitter: Fitter, request: Request) -> tuple[Settings, Model, list[dict[str, Any]]]:
    """The settings, their model on all rows, and the candidates that were tried."""
    training, (prior, fixed, n_nodes, calibrate, verbose) = fitter.training, request
    n_lags = max(KEPT_ORDER, prior.n_lags if prior else 0)
    fitter.use(fitter.grid, n_lags)
    if n_nodes is None and fitter.grid.dimension == 1 and fixed.get("inference") != "gaussian":
        walk = (prior if isinstance(prior, LabelPrior) else Brownian()).walk(fitter.motion)
        if (finer := nodes_needed(fitter.plain, walk)) > len(fitter.grid.nodes):
            fitter.use(first_grid(training, request._replace(n_nodes=finer)), n_lags)

    if isinstance(prior, LabelPrior):
        settings = trial = Settings(prior, fitter.likelihood, **fixed)
        folds = training.joined(training.folds(calibration.HELD_OUT, calibration.RUNS))
        candidates = []
    else:
        folds = training.folds(selection.HELD_OUT, selection.RUNS)
        search = selection.Search(fitter, folds, fixed, verbose)
        (settings, trial), candidates = search.run(prior), search.candidates()
    model = fitter.model(settings, training.whole)
    if calibrate:
        model = replace(model, calibration=calibration.calibrate(fitter, trial, folds))
    return settings, model, candidates
