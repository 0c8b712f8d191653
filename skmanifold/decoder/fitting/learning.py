"""The course of a fit: the curves, the nodes, the settings, the model, and its calibration."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skmanifold.decoder.checks import Parameters
from skmanifold.decoder.fitted import Fitted
from skmanifold.decoder.fitting import steering
from skmanifold.decoder.fitting.arrival import are_independent
from skmanifold.decoder.fitting.builder import ModelBuilder, Settings
from skmanifold.decoder.fitting.norms import measure_norms
from skmanifold.decoder.fitting.plain import PlainFit, rate_table
from skmanifold.decoder.fitting.search import Choice, Search
from skmanifold.decoder.fitting.training import Fold, Training
from skmanifold.decoder.methods.base import Model, Run
from skmanifold.decoder.reserve import HeldOut, LabelledRows, Resampling
from skmanifold.decoder.resolution import Resolution
from skmanifold.inputs.activity import snapshot
from skmanifold.inputs.screen import Screen
from skmanifold.manifolds.grid import DEFAULT_NODES, Grid
from skmanifold.monitor import Norms
from skmanifold.priors import Brownian
from skmanifold.priors.motion import Motion, count_visits
from skmanifold.tuning.unseen import Unseen

# The training steps are summarised for autoregressive priors up to this order, at least.
KEPT_ORDER = 4
# Bins are never taken to be so short that the recording holds fewer ordinary ones than this.
FEWEST_SPANS = 200


class Learned(NamedTuple):
    """What decoding needs, and the settings with the candidates that were tried beside them."""

    fitted: Fitted
    norms: Norms
    unseen: Unseen | None
    settings: Settings
    candidates: list[dict[str, Any]]


def learn(training: Training, screen: Screen, parameters: Parameters) -> Learned:
    grid = _cover(training, parameters, parameters.n_nodes)  # first, as it may be refused
    plain = PlainFit.of(training, parameters)
    if plain.manifold is not training.manifold:
        training = replace(training, manifold=plain.manifold)
        grid = _cover(training, parameters, parameters.n_nodes)
    motion, resolution, span = _place_nodes(training, plain, grid, parameters)
    builder = ModelBuilder(training, plain, motion, resolution, parameters)
    choice = _choose(builder, span)
    folds = choice.folds if parameters.calibrate else []
    inferences, final = builder.inferences, builder.seeded()
    model, *companions = (final.model(each, training.whole) for each in choice.kept)
    model = _calibrated(builder, model, choice.trials, folds)
    fitted = Fitted(
        model,
        parameters.lag,
        final.on_labels(choice.kept[0], training.whole),
        motion,
        resolution,
        inferences,
        _reserve(builder, choice.trials[0], folds, span),
        Resampling(sequential=not are_independent(training, motion)),
        companions=tuple(companions),
    )
    table, places = rate_table(plain.curves, plain.bases.inducing, plain.sites, training.weights)
    screen = replace(screen, counts=plain.likelihood.counts)
    history = builder.history if parameters.prior is None and model.dynamics.temporal else None
    norms = measure_norms(screen, table, training.activity, training.steps, history)
    unseen = Unseen.fit(plain.curves, places, table.rates, plain.likelihood)
    settings = replace(choice.kept[0], prior=choice.kept[0].prior.settled(model.dynamics))
    return Learned(fitted, norms, unseen, settings, choice.candidates)


def _choose(builder: ModelBuilder, span: int) -> Choice:
    training, prior, grid = builder.training, builder.parameters.prior, builder.motion.grid

    def folds(n_rows: int, n_runs: int) -> list[Fold]:
        # In many dimensions errors build up slowly, and short runs would not show them.
        return training.folds(n_rows, n_runs if grid.covers_manifold else 1)

    if prior is None or prior.learns_states:
        n_rows = (
            steering.SEARCH_ROWS
            if grid.covers_manifold
            else steering.SEARCH_VALUES // grid.dimension
        )
        n_rows = max(n_rows, steering.FEWEST_SEARCH_ROWS) * min(span, steering.SEARCH_SPAN)
        return Search(builder, folds(n_rows, steering.SEARCH_RUNS)).run(prior)
    settings = Settings(prior, builder.plain.noise.best, **builder.parameters.fixed)
    held = folds(span * steering.CALIBRATION_ROWS, steering.CALIBRATION_RUNS)
    return Choice((settings,), (settings,), training.joined(held), [])


def _cover(training: Training, parameters: Parameters, n_nodes: int | None) -> Grid:
    grid = Grid.cover(training.manifold, training.labels[training.labelled], n_nodes)
    brings_states = parameters.prior is not None and parameters.prior.learns_states
    if parameters.fixed.get("inference") == "grid" and not (brings_states or grid.covers_manifold):
        raise ValueError(
            f"inference='grid' needs nodes that cover the manifold, and y has {grid.dimension} "
            f"dimensions where the limit is {max(DEFAULT_NODES)}. Pass 'gaussian' or 'auto'."
        )
    return grid


def _place_nodes(
    training: Training, plain: PlainFit, grid: Grid, parameters: Parameters
) -> tuple[Motion, Resolution, int]:
    """The labels' steps on nodes that are fine enough, and how many bins make an ordinary one."""
    prior = parameters.prior or Brownian()
    path = (training.labels, training.steps, training.weights)
    resolution = Resolution.measure(
        plain.likelihood, plain.curves, grid, training.labels[training.labelled]
    )
    motion = Motion.summarise(grid, *path, max(KEPT_ORDER, prior.n_lags))
    span = resolution.span(motion.step_variance, len(training.labelled) // FEWEST_SPANS)
    motion = motion.over(span, *path)
    on_a_line = grid.dimension == 1 and parameters.fixed.get("inference") != "gaussian"
    free = on_a_line and parameters.n_nodes is None
    if free and (finer := resolution.nodes_needed(prior.walk(motion))) > len(grid.nodes):
        grid = _cover(training, parameters, finer)
        visits = count_visits(grid, training.labels, training.weights)
        motion = replace(motion, grid=grid, visits=visits)
    return motion, resolution, min(span, steering.MOST_SPAN)


def _calibrated(
    builder: ModelBuilder, model: Model, trials: tuple[Settings, ...], folds: list[Fold]
) -> Model:
    if not folds:
        return model
    training, runs = builder.training, []
    for fold in folds:
        blind = (builder.model(trial, fold) for trial in trials)
        first, *others = ((each, builder.held_out(each, fold)) for each in blind)
        labels, scored = training.labels[fold.rows], np.flatnonzero(training.weights[fold.rows])
        runs.append(Run(*first, fold.steps, labels, scored, tuple(others)))
    calibration = model.inference.calibrate(runs, builder.parameters.lag, builder.backend)
    return replace(model, calibration=calibration)


def _reserve(builder: ModelBuilder, trial: Settings, folds: list[Fold], span: int) -> list[HeldOut]:
    training, reserve = builder.training, []
    most = min(span * steering.RESERVE_ROWS, steering.RESERVE_VALUES // training.activity.shape[1])
    for fold in folds:
        parts = training.activity[fold.rows], fold.steps, training.labels[fold.rows]
        rows = LabelledRows(*parts, training.weights[fold.rows] > 0).shortened(most // len(folds))
        rows = rows._replace(activity=snapshot(rows.activity))
        reserve.append(HeldOut(rows, builder.model(trial, fold), builder.on_labels(trial, fold)))
    return reserve
