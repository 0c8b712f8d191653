"""The scikit-learn face of the decoder."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import RegressorMixin, clone
from sklearn.gaussian_process import kernels
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmanifold.backend import own_settings
from skmanifold.decoder.adapting.mixin import AdaptingMixin
from skmanifold.decoder.checks import (
    check_counts,
    check_device,
    check_lag,
    check_parameters,
    check_prior,
    check_smooth,
)
from skmanifold.decoder.decoding import Decoding
from skmanifold.decoder.fitting.cleaning import clean
from skmanifold.decoder.fitting.learning import Learned, learn
from skmanifold.decoder.stream import ADAPT_EVERY, Learner, Setup, Stream
from skmanifold.inputs.activity import Rows, read_rows, snapshot
from skmanifold.inputs.containers import Container, label_names
from skmanifold.inputs.labels import CLASS_INDICES, warn_set_aside
from skmanifold.likelihoods import LIKELIHOODS
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.metrics import GeodesicScoreMixin
from skmanifold.monitor import Monitor
from skmanifold.options import check_flag, check_number
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.posteriors.posterior import Posterior
from skmanifold.priors import Prior
from skmanifold.tuning.unseen import read_curves


class NoClassesError(ValueError, AttributeError):
    """As scikit-learn's NotFittedError is, so that `hasattr` still answers."""


class ManifoldGPDecoder(AdaptingMixin, GeodesicScoreMixin, RegressorMixin, VersionedEstimator):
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
    prior : str or Prior, default="auto"
        "uniform" and "occupancy" treat rows as independent. "brownian", "autoregressive",
        "empirical" and "switching" read them as a sequence. "auto" chooses on held-out blocks of
        the training rows, and falls back on independent rows where new ones are out of order. See
        :mod:`skmanifold.priors`.
    inference : {"auto", "grid", "gaussian"}, default="auto"
        "grid" is exact on `nodes_`. "gaussian" goes on from there in the tangent space. "auto"
        takes it in four or more dimensions, or if the posterior is narrow beside the nodes.
    n_inducing : int or "auto", default="auto"
        The most inducing points, up to 5,000.
    n_nodes : int or "auto", default="auto"
        The most nodes in all, up to 16,384, and 4,096 on one line, circle or sphere.
    calibrate : bool, default=True
        Whether to reshape the posterior if its regions are not honest on held-out blocks. The
        decoder then keeps a bounded sample of those rows, to calibrate other modes on and to tell
        when new rows are out of order.
    device : str, default="cpu"
        "cpu", "cuda" or "cuda:N". A fitted model holds no tensors, so it can be changed later.
    verbose : bool, default=False
        Whether to show progress.
    random_state : int, Generator or RandomState, optional
        Seeds the empirical prior's states. Nothing else is random, and None is the same as 0.
    lag : int, optional
        How many later bins a row's answer may use, up to 64. 0 makes every method causal, and the
        default is all of them. Settings are chosen and regions calibrated for it.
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
        How the posterior of `predict` is reshaped. `power` 1 and `tail` 0, with the rest None, is
        no change.
    candidates_ : list of dict
        The settings that were tried, each with its mean `error` on `n_folds` held-out blocks. Where
        columns differ in unit, it is in units of their spread.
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
    >>> decoder = ManifoldGPDecoder("circle").fit(X[:800], y[:800])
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
        prior: str | Prior = "auto",
        inference: str = "auto",
        n_inducing: int | str = "auto",
        n_nodes: int | str = "auto",
        calibrate: bool = True,
        device: str = "cpu",
        verbose: bool = False,
        random_state: Any = None,
        *,
        lag: int | None = None,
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
        self.lag = lag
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

    @property
    def classes_(self) -> np.ndarray:
        """There are none. Only ``cross_val_predict(method="predict_proba")`` asks."""
        raise NoClassesError(CLASS_INDICES)

    @all_or_nothing
    @own_settings()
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
            Activity, one row for each bin. NaN is a missing value. Here and in every method it may
            also be trials: an array of (trials, bins, neurons), or a list of (bins, neurons). The
            other arguments and the answers then have that shape too.
        y : array-like of shape (n_samples,) or (n_samples, n_columns)
            Labels. NaN is a row whose label was lost.
        times : array-like of shape (n_samples,), optional
            A stamp for each row. A gap widens the step, and a step backwards starts a new
            stretch. Here and in every method, the default is those of a pynapple TsdFrame, or a
            DataFrame's index of dates or durations. Without any, rows are one step apart.
        sample_weight : array-like of shape (n_samples,), optional
            How many rows each row counts as. Weights that average under 1 are scaled up to that.

        Returns
        -------
        ManifoldGPDecoder
            Itself.
        """
        check_parameters(self.get_params(deep=False))
        self._label_names = label_names(y)
        return self._fit(read_rows(self, X, times, reset=True), y, sample_weight)

    def _fit(self, rows: Rows, y: Any, sample_weight: Any) -> Self:
        parameters = check_parameters(self.get_params(deep=False))
        self.manifold_, self._memory = clone(get_manifold(self.manifold)), None
        check_smooth(self.manifold_, parameters.prior, self.inference)
        cleaned = clean(self.manifold_, rows, y, sample_weight, parameters)
        training, screen, self._clock, self._flat, self.set_aside_ = cleaned
        self._keep(learn(training, screen, parameters))
        warn_set_aside(self.set_aside_)
        return self

    def _keep(self, learned: Learned) -> None:
        self._fitted, self._norms, self._unseen, settings, self.candidates_ = learned
        grid = self._fitted.motion.grid
        nodes = grid.manifold.express(grid.nodes, grid.convention).copy()
        self.nodes_, self.time_step_ = nodes[:, 0] if self._flat else nodes, self._clock.unit
        self.prior_, self.likelihood_ = settings.prior, settings.likelihood
        self.tempering_, self.correlated_noise_ = settings.tempering, settings.correlated_noise
        self.conditional_steps_ = settings.conditional_steps
        self._show_model()

    def _show_model(self) -> None:
        model, curves = self._fitted.model, self._fitted.curves
        self.inference_, self.calibration_ = model.inference.name, model.calibration
        self.length_scales_ = np.full(self.n_features_in_, np.nan)
        if curves.kernel.tuned:
            self.length_scales_[self._norms.screen.units] = (
                curves.length_scales * curves.kernel.size[0]
            )

    def _read(self, X: Any, times: Any) -> Rows:
        rows = read_rows(self, X, times, reset=False)
        check_counts(rows.X, self._norms.screen, self.likelihood_)
        return rows

    def _decoding(self, prior: Any = None, exposure: Any = None, causal: Any = False) -> Decoding:
        check_number("exposure", exposure, above=True, also=[None])
        lag = 0 if check_flag("causal", causal) else check_lag(self.lag)
        if prior == "auto" or (prior == "empirical" and self.prior_.learns_states):
            prior = None
        other, device = None if prior is None else check_prior(prior), check_device(self.device)
        check_smooth(self.manifold_, other, self.inference)
        fit = self._fitted, self._norms, self._clock
        return Decoding(*fit, other, self.inference, lag, exposure, device, self.verbose)

    def _posterior(
        self, rows: Rows, decoding: Decoding, X: Any = None, once: bool = True
    ) -> Posterior:
        """Its answers have the form of X."""
        container = Container.of(X, self._label_names)
        return Posterior(decoding.decode(rows, once), self._flat, rows.trials, container=container)

    def predict_posterior(
        self,
        X: ArrayLike,
        times: ArrayLike | None = None,
        causal: bool = False,
        prior: str | Prior | None = None,
        exposure: float | None = None,
    ) -> Posterior:
        """The distribution of each row's label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.
        causal : bool, default=False
            Whether each row is decoded from itself and earlier rows alone, whatever the `lag`.
        prior : str or Prior, optional
            Takes the place of the fitted prior, as for sleep, where waking dynamics are wrong.
        exposure : float, optional
            The length of these bins over that of the training bins. Activity is taken to be
            summed over a bin, as counts are. The default is 1, or what `times` and the counts
            together show.

        Returns
        -------
        Posterior
            With `mean`, `mode`, `std`, `covariance`, `elbo`, `log_density`, `covers` and `sample`.
        """
        rows = self._read(X, times)
        return self._posterior(
            rows._replace(X=snapshot(rows.X)),
            self._decoding(prior, exposure, causal),
            X,
            once=False,
        )

    def predict(
        self, X: ArrayLike, times: ArrayLike | None = None, return_std: bool = False
    ) -> Any:
        """The posterior's mean, in the shape, unit and range of the training labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity. If it is a pandas or pynapple object, so are the answers.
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
        posterior = self._posterior(self._read(X, times), self._decoding(), X)
        if not return_std:
            return posterior.mean
        std = posterior.std  # first, since its pass finds the mean too
        return posterior.mean, std

    def predict_proba(self, X: ArrayLike, times: ArrayLike | None = None) -> Any:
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
        return self._posterior(self._read(X, times), self._decoding()).proba()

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
        points, screen = self.manifold_.read(y), self._norms.screen
        if points.shape[1] != (n_columns := self.nodes_[0].size):
            raise ValueError(f"y has {points.shape[1]} column(s); the decoder's have {n_columns}.")
        embedding = self._fitted.motion.grid.manifold.embed(points)
        found = read_curves(self._fitted.curves, self._unseen if return_std else None, embedding)
        mean = np.tile(screen.constants, (len(points), 1))
        std = np.zeros_like(mean)
        mean[:, screen.units], std[:, screen.units] = found * screen.quantum
        mean[:, screen.units] += screen.zero
        return (mean, std) if return_std else mean

    def stream(
        self,
        prior: str | Prior | None = None,
        exposure: float | None = None,
        adapt: int | None = None,
    ) -> Stream:
        """A decoder that takes one bin at a time.

        Parameters
        ----------
        prior : str or Prior, optional
            As in `predict_posterior`.
        exposure : float, optional
            As in `predict_posterior`, with a default of 1.
        adapt : int, optional
            After every so many bins, the stream passes them to `partial_fit`, on a copy of this
            decoder. That step takes as long as `partial_fit` does. True stands for 1,000.

        Returns
        -------
        Stream
            Its ``step(x, time=None)`` returns that bin's `Posterior`, or with a `lag` that of the
            bin so many back.
        """
        check_is_fitted(self)
        decoding = self._decoding(prior, exposure)
        model, untimed = decoding.follow(timed=False)
        timed = untimed if exposure in (None, 1) else decoding.follow(timed=True)[1]
        units = self.n_features_in_, self._unit_names, self.likelihood_
        setup = Setup(
            model.emission, self._clock, decoding.lag or 0, self._flat, *units, exposure is not None
        )
        monitor, learner = Monitor.start(self._norms, exposure or 1.0), None
        if adapt not in (None, False):
            if exposure not in (None, 1):
                raise ValueError(
                    "A stream can adapt only in the bins of training, without exposure."
                )
            every = ADAPT_EVERY if adapt is True else adapt
            check_number("adapt", every, 1, 100_000, integer=True)
            learner = Learner(self._copy(), prior, every, [], [], [])
        return Stream(setup, monitor, (untimed, timed), learner)
