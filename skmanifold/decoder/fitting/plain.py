"""The tuning curves of the labels on all rows, which every model builds on."""

from dataclasses import dataclass

import numpy as np
import torch

from skmanifold.decoder.checks import Parameters
from skmanifold.decoder.fitting.noise import Noise, fit_noise
from skmanifold.decoder.fitting.training import Training
from skmanifold.likelihoods import Likelihood
from skmanifold.manifolds import Manifold
from skmanifold.manifolds.grid import Grid
from skmanifold.monitor.places import RateTable
from skmanifold.neighbours import nearest
from skmanifold.posteriors.calibration import Slip
from skmanifold.rows import spread
from skmanifold.tuning.basis import Bases
from skmanifold.tuning.curves import TuningCurves
from skmanifold.tuning.kernels import Kernel
from skmanifold.tuning.sites import Sites, merge

# Columns are each in a unit of their own if that explains this much more of the activity.
COLUMN_GAIN = 1.05
# The places at which the monitor knows the curves.
TABLE_PLACES = 150
# All of a cell's mass slips, by this many length scales, once its doubt is this much above usual.
SLIP, FULL_DOUBT = 0.25, 0.12


@dataclass(frozen=True)
class PlainFit:
    """`manifold` is the user's, or the same with each column scaled by its own spread."""

    manifold: Manifold
    sites: Sites
    bases: Bases
    noise: Noise

    @classmethod
    def of(cls, training: Training, parameters: Parameters) -> PlainFit:
        plain = cls._on(training.manifold, training, parameters)
        apart = training.manifold.by_column(training.labels[training.labelled])
        if apart is None or not plain.kernel.tuned:
            return plain
        other = cls._on(apart, training, parameters)
        return (
            other
            if other._explained(training) > COLUMN_GAIN * plain._explained(training)
            else plain
        )

    @classmethod
    def _on(cls, manifold: Manifold, training: Training, parameters: Parameters) -> PlainFit:
        sample = training.labels[training.labelled[spread(len(training.labelled), 4000)]]
        kernel = Kernel(
            parameters.kernel, manifold.embed(sample).mean(axis=0), manifold.size(sample)
        )
        dimension, device = manifold.dimension(sample.shape[1]), torch.device(parameters.device)
        sites = merge(kernel.coordinates(manifold.embed(training.labels)), dimension)
        bases = Bases(kernel, sites.points, dimension, parameters.n_inducing, device)
        noise = fit_noise(parameters.likelihood, bases, sites, training.activity, training.weights)
        return cls(manifold, sites, bases, noise)

    def _explained(self, training: Training) -> float:
        """The share of the activity's variance, summed over the units."""
        rows = training.labelled[spread(len(training.labelled), 4000)]
        means = self.curves.moments(self.bases.sites).mean.cpu().numpy()[self.sites.nearest[rows]]
        activity = np.ma.masked_invalid(training.activity[rows])
        return float(
            (1 - ((activity - means) ** 2).mean(axis=0) / activity.var(axis=0)).filled(0).sum()
        )

    @property
    def merit(self) -> np.ndarray:
        """Each unit's tuning beside its noise."""
        mean = self.curves.moments(self.bases.inducing).mean
        ratio = mean.var(dim=0, correction=0) / self.likelihood.variance(mean.mean(dim=0))
        return ratio.nan_to_num().cpu().numpy()

    @property
    def kernel(self) -> Kernel:
        return self.bases.kernel

    @property
    def curves(self) -> TuningCurves:
        return self.noise.tuning

    @property
    def likelihood(self) -> Likelihood:
        """The one that fits best."""
        return self.noise.likelihoods[self.noise.best]

    def coordinates(self, labels: np.ndarray) -> np.ndarray:
        return self.kernel.coordinates(self.manifold.embed(labels))

    def distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Geodesic or, where columns are each in a unit of their own, in units of their spread."""
        if np.ptp(self.kernel.size) == 0:
            return self.manifold.distance(a, b)
        return np.linalg.norm(self.coordinates(a) - self.coordinates(b), axis=1)

    def slip(self, grid: Grid, visits: np.ndarray) -> Slip | None:
        """For the cells that are far less known than any that held-out rows could speak for."""
        nodes = self.bases.sites.new_tensor(self.coordinates(grid.nodes))
        doubts = self.curves.doubt(nodes).cpu().numpy()
        share = np.clip((doubts - 2 * np.average(doubts, weights=visits)) / FULL_DOUBT, 0, 1)
        if share.max() < 0.25 or not self.kernel.tuned:
            return None
        # How far the kernel's coordinates move for a unit step along each tangent coordinate.
        nudged = grid.manifold.exp(grid.nodes[0], np.diag(1e-3 * grid.spacing))
        moved = np.linalg.norm(self.coordinates(nudged) - self.coordinates(grid.nodes[:1]), axis=1)
        return Slip(share, SLIP * self.curves.length_scale * 1e-3 * grid.spacing / moved)


def rate_table(
    curves: TuningCurves, inducing: torch.Tensor, sites: Sites, weights: np.ndarray
) -> tuple[RateTable, torch.Tensor]:
    """At the first inducing points, which are spread evenly over where rows went, and those."""
    places = inducing[:TABLE_PLACES]
    index = nearest(sites.points, places.cpu().numpy())[0][sites.nearest, 0]
    visits = np.bincount(index, weights, len(places)) + 1e-3
    return RateTable(
        curves.moments(places).mean.cpu().numpy(), visits / visits.sum(), index
    ), places
