"""The scikit-learn face of the decoder."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import RegressorMixin, clone
from sklearn.gaussian_process import kernels
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from skmanifold.decoder.checks import (
    check_bin,
    check_counts,
    check_device,
    check_kernel,
    check_prior,
)
from skmanifold.decoder.cleaning import clean
from skmanifold.decoder.engine import Engine
from skmanifold.decoder.fitter import Fitter, Settings
from skmanifold.decoder.learning import Request, first_grid, learn
from skmanifold.decoder.model import Calibration, Model
from skmanifold.decoder.posterior import Posterior
from skmanifold.decoder.resolution import choose_inference
from skmanifold.decoder.source import read_bins, snapshot
from skmanifold.decoder.stream import Stream
from skmanifold.likelihoods import LIKELIHOODS
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.manifolds.grid import MAX_NODES
from skmanifold.metrics import GeodesicScoreMixin
from skmanifold.options import check_flag, check_number, check_option
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.priors import LabelPrior, Prior
from skmanifold.priors.base import Walk
from skmanifold.rows import INCOMPLETE, blocks, dense
from skmanifold.threads import serial_blas
from skmanifold.timeline import read_steps
from skmanifold.tuning.basis import MAX_INDUCING

# Inputs up to this many rows times nodes are decoded in float64, and larger ones in float32.
SMALL = 2**17


class ManifoldGPDecoder(GeodesicScoreMixin, RegressorMixin, VersionedEstimator):
    """Decode labels on a manifold from a population's activity, with honest uncertainty.

    `fit` learns a Gaussian-process tuning curve for each neuron. Decoding freezes those and
    maximises the variational bound over the labels (Jensen, Kao, Tripodi and Hennequin, 2020).

    Parameters
    ----------
    manifold : {"euclidean", "circle", "torus", "sphere", "so3"} or Manifold, default="euclidean"
        Where the labels live. See :mod:`skmanifold.manifolds`.
    kernel : {"rbf", "matern32", "matern52"} or scikit-learn kernel, default="rbf"
        A named kernel has its length scale and amplitude chosen for each neuron. A kernel object
        is used as it is, on the manifold's embedding, in units of each neuron's variance.
    likelihood : str, default="auto"
        "gaussian", "poisson", "negative_binomial", "zero_inflated_poisson", or "auto" for the one
        that fits the training rows best.
    prior : str or Prior, default="uniform"
        "uniform" and "occupancy" treat rows as independent. "brownian", "autoregressive" and
        "empirical" read them as a sequence. "auto" chooses on held-out blocks of the training
        rows, and is the most accurate on recordings. See :mod:`skmanifold.priors`.
    inference : {"auto", "grid", "gaussian"}, default="auto"
        "grid" is exact on `nodes_`. "gaussian" goes on from there in the tangent space. "auto"
        takes it in four or more dimensions, or if the posterior is narrow beside the nodes.
    n_inducing : int or "auto", default="auto"
        The most inducing points, up to 5,000.
    n_nodes : int or "auto", default="auto"
        The most nodes in all, up to 250,000, and 10,000 on one line, circle or sphere.
    calibrate : bool, default=True
        Whether to reshape the posterior if its regions are not honest on held-out blocks.
    device : str, default="cpu"
        "cpu", "cuda" or "cuda:N". A fitted model holds no tensors, so it can be changed later.
    verbose : bool, default=False
        Whether to show progress.
    random_state : int or RandomState, optional
        Seeds the empirical prior. Nothing else is random, and None is the same as 0.
    tempering : float or "auto", default="auto"
        The power of the likelihood. Below 1, each bin counts for less.
    correlated_noise : float or "auto", default="auto"
        From 0 to 1: the share of the log-likelihood that comes from a Gaussian with a full
        covariance, which under the empirical prior also depends on the population's past.
    conditional_steps : int or "auto", default="auto"
        Steps of training on p(labels | activity), for the empirical prior. These last three are
        chosen on held-out blocks if `prior` is "auto" or "empirical", and are otherwise 1, 0, 0.

    Attributes
    ----------
    nodes_ : ndarray
        The nodes, in y's format. The columns of `predict_proba` follow them.
    manifold_ : Manifold
        The manifold.
    likelihood_, inference_ : str
        Those in use.
    prior_ : Prior
        The prior in use, with its settings in y's unit.
    tempering_, correlated_noise_, conditional_steps_ : float, float, int
        Those in use.
    length_scales_ : ndarray of shape (n_neurons,)
        In y's unit, or the first factor's on a product. NaN for a unit that was set aside, and
        for a kernel object.
    time_step_ : float or None
        The median training step, in the unit of `times`, or in seconds for dates.
    calibration_ : Calibration
        How the posterior is reshaped. `power` 1 and `tail` 0, with the rest None, is no change.
    candidates_ : list of dict
        The settings that were tried, each with its mean `error` on `n_folds` held-out blocks.
    set_aside_ : dict
        How many "missing_labels", "glitched_labels", "artefact_bins", "constant_units" and
        "missing_values" training passed over.
    n_features_in_ : int
        The number of units.
    feature_names_in_ : ndarray
        Their names, if X had any.

    Examples
    --------
    >>> from skmanifold import ManifoldGPDecoder
    >>> from skmanifold.datasets import make_population
    >>> X, y = make_population("circle", n_samples=1000, random_state=0)
    >>> decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X[:800], y[:800])
    >>> decoder.score(X[800:], y[800:]) > 0.9
    True
    """

    __metadata_request__fit = {"times": True}  # noqa: RUF012
    __metadata_request__predict = {"times": True, "return_std": True}  # noqa: RUF012
    __metadata_request__predict_proba = {"times": True}  # noqa: RUF012

    def __init__(
        self,
        manifold: str | Manifold = "euclidean",
        kernel: str | kernels.Kernel = "rbf",
        likelihood: str = "auto",
        prior: str | Prior = "uniform",
        inference: str = "auto",
        n_inducing: int | str = "auto",
        n_nodes: int | str = "auto",
        calibrate: bool = True,
        device: str = "cpu",
        verbose: bool = False,
        random_state: Any = None,
        *,
        tempering: float | str = "auto",
        correlated_noise: float | str = "auto",
        conditional_steps: int | str = "auto",
    ) -> None:
        self.manifold = manifold
        self.kernel = kernel
        self.likelihood = likelihood
        self.prior = prior
        self.inference = inference
        self.n_inducing = n_inducing
        self.n_nodes = n_nodes
        self.calibrate = calibrate
        self.device = device
        self.verbose = verbose
        self.random_state = random_state
        self.tempering = tempering
        self.correlated_noise = correlated_noise
        self.conditional_steps = conditional_steps

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        kind = LIKELIHOODS.get(str(self.likelihood))
        # scikit-learn's test data are far less noisy than counts of that size would be.
        tags.input_tags.positive_only = tags.regressor_tags.poor_score = bool(kind and kind.counts)
        return tags

    def _check_params(self) -> Request:
        auto = ["auto"]
        check_option("likelihood", self.likelihood, [*auto, *LIKELIHOODS])
        check_number("n_inducing", self.n_inducing, 2, MAX_INDUCING, integer=True, also=auto)
        check_number("n_nodes", self.n_nodes, 2, MAX_NODES, integer=True, also=auto)
        check_flag("calibrate", self.calibrate)
        check_option("inference", self.inference, [*auto, "grid", "gaussian"])
        check_number("tempering", self.tempering, above=True, also=auto)
        check_number("correlated_noise", self.correlated_noise, 0, 1, also=auto)
        check_number(
            "conditional_steps", self.conditional_steps, 0, 10_000, integer=True, also=auto
        )
        names = "inference", "tempering", "correlated_noise", "conditional_steps"
        fixed = {name: getattr(self, name) for name in names if getattr(self, name) != "auto"}
        prior = check_prior(self.prior)
        if prior is not None and self.inference not in (*auto, *prior.inferences):
            raise ValueError(
                f"inference={self.inference!r} cannot serve the {type(prior).__name__} prior: "
                f"{prior.restriction} Pass inference={prior.inferences[0]!r} or 'auto'."
            )
        if isinstance(prior, LabelPrior) and fixed.get("conditional_steps"):
            raise ValueError('conditional_steps above 0 needs prior="empirical" or "auto".')
        n_nodes = None if self.n_nodes == "auto" else int(self.n_nodes)
        return Request(prior, fixed, n_nodes, self.calibrate, self.verbose)

    @all_or_nothing
    @serial_blas()
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the tuning curves, the noise and the prior.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity, one row for each bin. NaN is a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_columns)
            Labels. NaN is a row whose label was lost.
        times : array-like of shape (n_samples,), optional
            A stamp for each row. A gap widens the step, and a step backwards starts a new
            stretch. Without them, rows are one step apart.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each row counts as. Weights that average under 1 are scaled up to that.

        Returns
        -------
        ManifoldGPDecoder
            Itself.
        """
        request, kernel = self._check_params(), clone(check_kernel(self.kernel), safe=False)
        device, self.manifold_ = check_device(self.device), clone(get_manifold(self.manifold))
        seed = check_random_state(self.random_state or 0).randint(2**31 - 1)
        activity = dense(validate_data(self, X, **INCOMPLETE))
        if self.likelihood != "auto" and LIKELIHOODS[self.likelihood].counts:
            check_counts(activity, self.likelihood)
        cleaned = clean(self.manifold_, activity, y, times, sample_weight)
        training, self._screen, self.time_step_, self.set_aside_ = cleaned
        self._flat = np.asarray(y).ndim == 1

        n_inducing = None if self.n_inducing == "auto" else int(self.n_inducing)
        grid = first_grid(training, request)
        fitter = Fitter(training, kernel, self.likelihood, n_inducing, grid, device, seed)
        settings, model, self.candidates_ = learn(fitter, request)
        self._keep(fitter, settings, model)
        return self

    def _keep(self, fitter: Fitter, settings: Settings, model: Model) -> None:
        self._model, self._plain, self._motion = model, fitter.plain, fitter.motion
        self.nodes_ = self.manifold_.express(fitter.grid.nodes, fitter.grid.convention).copy()
        self.nodes_ = self.nodes_[:, 0] if self._flat else self.nodes_
        self.likelihood_, self.inference_ = settings.likelihood, model.inference
        self.tempering_, self.correlated_noise_ = settings.tempering, settings.correlated_noise
        self.conditional_steps_, self.calibration_ = settings.conditional_steps, model.calibration
        self.prior_ = settings.prior
        if isinstance(self.prior_, LabelPrior) and isinstance(model.prior, Walk):
            self.prior_ = self.prior_.settled(model.prior)
        self.length_scales_ = np.full(self.n_features_in_, np.nan)
        if fitter.kernel.tuned:
            self.length_scales_[self._screen.units] = (
                fitter.plain.tuning.length_scales * fitter.kernel.size[0]
            )

    def _check_activity(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **INCOMPLETE)
        if self._plain.likelihood.counts:
            check_counts(X, self.likelihood_)
        return X

    def _under(self, prior: str | Prior | None) -> Model:
        """The fitted model, or the one that has this prior in place of its own."""
        model, other = self._model, None if prior is None else check_prior(prior)
        if prior is None or (prior in ("empirical", "auto") and not isinstance(model.prior, Walk)):
            return model
        if not isinstance(other, LabelPrior):
            raise ValueError(
                f"prior={prior!r} is learned with the tuning curves, so it needs a refit. At "
                "decode time prior may be 'uniform', 'occupancy', 'brownian' or 'autoregressive'."
            )
        walk = other.walk(self._motion)
        emission = model.emission if isinstance(model.prior, Walk) else self._plain
        inference = self.inference
        if inference not in other.inferences or not walk.grid.covers_manifold:
            inference = choose_inference(emission, other, walk)
        alike = emission is model.emission and inference == model.inference
        return Model(emission, walk, inference, model.calibration if alike else Calibration())

    def _engine(
        self, n_rows: int, prior: str | Prior | None, exposure: float, causal: bool, verbose: bool
    ) -> Engine:
        check_number("exposure", exposure, above=True)
        model, small = self._under(prior), n_rows <= 64 or n_rows * len(self.nodes_) <= SMALL
        # To equal a stream, the Gaussian filter must start each row from the very same guess.
        filtered = causal and model.inference == "gaussian"
        dtype = torch.float64 if small or filtered else torch.float32
        like = torch.empty(0, dtype=dtype, device=check_device(self.device))
        return Engine(model, like, None, self._flat, exposure, verbose)

    @serial_blas()
    def _posterior(
        self,
        X: Any,
        times: ArrayLike | None,
        causal: bool = False,
        prior: str | Prior | None = None,
        exposure: float = 1.0,
    ) -> Posterior:
        steps = read_steps(times, X.shape[0], self.time_step_)[0]
        engine = self._engine(X.shape[0], prior, exposure, causal, self.verbose)
        return engine.posterior(read_bins(X, steps, self._screen, engine, causal), steps, causal)

    def predict_posterior(
        self,
        X: ArrayLike,
        times: ArrayLike | None = None,
        causal: bool = False,
        prior: str | Prior | None = None,
        exposure: float = 1.0,
    ) -> Posterior:
        """The distribution of each row's label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.
        causal : bool, default=False
            Whether each row is decoded from itself and earlier rows alone.
        prior : str or Prior, optional
            Takes the place of the fitted prior, as for sleep, where waking dynamics are wrong.
        exposure : float, default=1.0
            The length of these bins over that of the training bins. Activity is taken to be
            summed over a bin, as counts are.

        Returns
        -------
        Posterior
            With `mean`, `mode`, `std`, `elbo`, `log_density`, `covers` and `sample`.
        """
        X = snapshot(self._check_activity(X))
        return self._posterior(X, times, check_flag("causal", causal), prior, exposure)

    def predict(
        self, X: ArrayLike, times: ArrayLike | None = None, return_std: bool = False
    ) -> Any:
        """The posterior's mean, in the shape, unit and range of the training labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.
        return_std : bool, default=False
            Whether to return the root-mean-square geodesic distance from the mean as well.

        Returns
        -------
        y : ndarray
            The labels.
        std : ndarray of shape (n_samples,)
            Only if `return_std`.
        """
        posterior = self._posterior(self._check_activity(X), times)
        if not return_std:
            return posterior.mean
        std = posterior.std  # first, since its pass finds the mean too
        return posterior.mean, std

    def predict_proba(self, X: ArrayLike, times: ArrayLike | None = None) -> np.ndarray:
        """The posterior probability of each of `nodes_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_neurons)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.

        Returns
        -------
        ndarray of shape (n_samples, n_nodes)
            Each row sums to one.
        """
        # scikit-learn holds any predict_proba that takes sparse input to a classifier's shape.
        if sparse.issparse(X):
            raise ValueError(
                "predict_proba returns a dense array and does not take sparse X. Pass X.toarray(), "
                "or call predict_posterior(X).proba()."
            )
        return self._posterior(self._check_activity(X), times).proba()

    def tuning_curves(self, y: ArrayLike, return_std: bool = False) -> Any:
        """Each neuron's expected activity at these labels, in X's unit.

        Parameters
        ----------
        y : array-like
            Labels, in the format of the training labels.
        return_std : bool, default=False
            Whether to return the curves' own standard deviation as well, without the noise.

        Returns
        -------
        mean, std : ndarray of shape (n_points, n_neurons)
            The second only if `return_std`.
        """
        check_is_fitted(self)
        points, tuning = self.manifold_.read(y), self._plain.tuning
        if points.shape[1] != (n_columns := self.nodes_[0].size):
            raise ValueError(f"y has {points.shape[1]} column(s); the decoder's have {n_columns}.")
        coordinates = tuning.kernel.coordinates(self.manifold_.embed(points))
        mean = np.tile(self._screen.constants, (len(points), 1))
        std, units = np.zeros_like(mean), self._screen.units
        for rows in blocks(len(points), len(tuning.inducing) + len(units), 2**20):
            moments = tuning.moments(torch.from_numpy(coordinates[rows]))
            mean[rows, units], std[rows, units] = moments.mean, moments.variance.sqrt()
        return (mean, std) if return_std else mean

    def stream(self, prior: str | Prior | None = None, exposure: float = 1.0) -> Stream:
        """A decoder that takes one bin at a time.

        Parameters
        ----------
        prior : str or Prior, optional
            As in `predict_posterior`.
        exposure : float, default=1.0
            As in `predict_posterior`.

        Returns
        -------
        Stream
            Its ``step(x, time=None)`` returns that bin's `Posterior`.
        """
        check_is_fitted(self)
        engine = self._engine(1, prior, exposure, causal=True, verbose=False)
        names, counts = getattr(self, "feature_names_in_", None), self._plain.likelihood.counts
        check = partial(check_bin, self.n_features_in_, names, self.likelihood_ if counts else None)
        return Stream(engine, self._screen, self.time_step_, check)
