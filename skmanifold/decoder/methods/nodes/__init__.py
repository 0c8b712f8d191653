"""Exact inference on the prior's states."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, cast

import numpy as np

from skmanifold.backend import Backend
from skmanifold.decoder.methods.base import Inference, Model, Run
from skmanifold.decoder.methods.honesty import Honesty
from skmanifold.decoder.methods.nodes.calibration import Blurs, NodeFamily
from skmanifold.decoder.methods.nodes.follower import NodeFollower
from skmanifold.emissions.base import Recording
from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.average import Averaged
from skmanifold.posteriors.base import Marginals
from skmanifold.posteriors.calibration import Calibration, Slip
from skmanifold.posteriors.nodes import NodeMarginals
from skmanifold.posteriors.readout import Readout
from skmanifold.posteriors.smoother import Smoothed, Smoother
from skmanifold.priors import Walk


@saved_as("node_inference")
@dataclass(frozen=True)
class NodeInference(Inference):
    """The `slip` is for walks on the nodes, whose rows share the error of a tuning curve."""

    slip: Slip | None = None
    honesty: Honesty = field(default_factory=lambda: Honesty(widths=(-4.0, 6.0), tails=(0.0, 0.75)))
    blurs: Blurs = field(default_factory=Blurs)
    name: ClassVar[str] = "grid"
    quickest_lag: ClassVar[int | None] = 0

    def smooth(
        self,
        model: Model,
        recording: Recording,
        steps: np.ndarray,
        lag: int | None,
        backend: Backend,
    ) -> NodeMarginals:
        smoother = Smoother(model.emission, model.dynamics, backend)
        readout = Readout(model.dynamics, model.calibration, backend)
        return NodeMarginals(Smoothed(smoother, recording, steps, lag), readout)

    def follow(self, model: Model, lag: int, backend: Backend) -> NodeFollower:
        smoother = Smoother(model.emission, model.dynamics, backend)
        return NodeFollower(smoother, Readout(model.dynamics, model.calibration, backend), lag, [])

    def calibrate(self, runs: list[Run], lag: int | None, backend: Backend) -> Calibration:
        # One at a time, as each holds a weight for every unit at every state.
        decoded = (cast(NodeMarginals, decode(run.chains, run.steps, lag, backend)) for run in runs)
        found = self.honesty.search(NodeFamily(runs, decoded, self.blurs), 0.0)
        dynamics = runs[0].model.dynamics
        return found._replace(slip=self.slip if dynamics.temporal and dynamics.on_nodes else None)

    def widened(self, calibration: Calibration, share: float, variance: np.ndarray) -> Calibration:
        if not share:
            return calibration
        blur = 0 if calibration.blur is None else calibration.blur
        return calibration._replace(blur=np.sqrt(blur**2 + variance))


def decode(
    chains: Sequence[tuple[Model, Recording]], steps: np.ndarray, lag: int | None, backend: Backend
) -> Marginals:
    """The posterior of one model, or the mean of several chains' under the first's calibration."""
    (first, recording), *others = chains
    if not others:
        return first.smooth(recording, steps, lag, backend)
    members = [
        Smoothed(Smoother(model.emission, model.dynamics, backend), recording, steps, lag)
        for model, recording in chains
    ]
    grid = first.dynamics.grid
    on_nodes = Walk(grid, np.full(len(grid.nodes), 1 / len(grid.nodes)))
    return NodeMarginals(Averaged(members), Readout(on_nodes, first.calibration, backend))
