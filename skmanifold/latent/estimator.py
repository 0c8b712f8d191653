"""The scikit-learn face of the latent-variable model."""

from itertools import chain, islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.gaussian_process import kernels
from sklearn.utils import Tags
from tqdm.auto import tqdm

from skmanifold.backend import own_settings
from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.decoder.checks import Parameters, check_parameters, check_units
from skmanifold.decoder.fitting.cleaning import screen_unlabelled
from skmanifold.inputs.activity import read_rows
from skmanifold.inputs.containers import label_names, like_input
from skmanifold.inputs.labels import join_labels, read_labels
from skmanifold.inputs.timeline import Clock
from skmanifold.latent.alternation import NODES, Estimate, Rows
from skmanifold.latent.scoring import held_out_likelihood
from skmanifold.latent.search import TRIAL_ROUNDS, Search
from skmanifold.latent.starts import starts
from skmanifold.manifolds import Manifold, get_manifold
from skmanifold.options import check_number
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.priors import Brownian
from skmanifold.rows import dense, runs_of

# The rounds see at most this many rows, from this many parts of the recording.
MOST_ROWS, PARTS = 12_000, 8
# With this share of the labels they are one more start. With the second they are the only one, and
# get so few rounds that the latent stays near them.
SOME_LABELS, MOST_LABELS, REFINING_ROUNDS = 0.1, 0.5, 3


class ManifoldGPLVM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, VersionedEstimator):
    """Find a latent on a manifold from a population's activity, with few labels or none.

    It alternates the decoder's two steps over the whole posterior, from several starts, and goes on
    from the best (Jensen, Kao, Tripodi and Hennequin, 2020). Rows are read as a sequence.

    Parameters
    ----------
    manifold : {"euclidean", "circle", "torus", "sphere", "so3"} or Manifold, default="euclidean"
        Where the latent lives.
    n_components : int, optional
        Its dimension, up to 4. The default is that of y, or else the manifold's usual one: 2 for
        Euclidean space, tori and spheres.
    kernel : str or scikit-learn kernel, default="rbf"
        As for `ManifoldGPDecoder`.
    likelihood : str, default="auto"
        As for `ManifoldGPDecoder`.
    n_init : int, default=3
        How many embeddings to start from. Each is tried as it is, and laid out anew.
    max_iter : int, default=16
        How many rounds follow the starts.
    device : str, default="cpu"
        "cpu", "cuda" or "cuda:N".
    verbose : bool, default=False
        Whether to show progress.
    random_state : int, Generator or RandomState, optional
        Seeds the starts. None is the same as 0.

    Attributes
    ----------
    decoder_ : ManifoldGPDecoder
        Fitted to the latent that was found, with a Brownian prior. No truth is known to calibrate
        its regions on, so they are the model's own.
    n_iter_ : int
        The rounds that were taken.
    n_features_in_ : int
        The number of units.
    feature_names_in_ : ndarray
        Their names, if X had any.

    Examples
    --------
    >>> from skmanifold import ManifoldGPLVM
    >>> from skmanifold.datasets import make_population
    >>> from skmanifold.metrics import align_latent, geodesic_r2_score
    >>> X, y = make_population("circle", n_samples=2000, random_state=0)
    >>> angles = ManifoldGPLVM("circle").fit_transform(X)
    >>> geodesic_r2_score(y, align_latent(y, angles, "circle"), "circle") > 0.95
    True
    """

    __metadata_request__fit = {"times": True}  # noqa: RUF012
    __metadata_request__transform = {"times": True}  # noqa: RUF012
    __metadata_request__score = {"times": True}  # noqa: RUF012

    def __init__(
        self,
        manifold: str | Manifold = "euclidean",
        n_components: int | None = None,
        *,
        kernel: str | kernels.Kernel = "rbf",
        likelihood: str = "auto",
        n_init: int = 3,
        max_iter: int = 16,
        device: str = "cpu",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.manifold = manifold
        self.n_components = n_components
        self.kernel = kernel
        self.likelihood = likelihood
        self.n_init = n_init
        self.max_iter = max_iter
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._decoder().__sklearn_tags__().input_tags
        return tags

    def _decoder(self, **settings: Any) -> ManifoldGPDecoder:
        shared = "manifold", "kernel", "likelihood", "device", "random_state"
        return ManifoldGPDecoder(**{name: getattr(self, name) for name in shared}, **settings)

    @all_or_nothing
    @own_settings()
    def fit(self, X: ArrayLike, y: Any = None, times: ArrayLike | None = None) -> Self:
        """Find the latent, and the tuning curves over it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity, or trials of it, as for `ManifoldGPDecoder`.
        y : array-like, optional
            Labels, with NaN where there is none. A few fix the latent's frame and unit. With most
            or all, the latent is what the neurons represent near them.
        times : array-like of shape (n_samples,), optional
            A stamp for each row.

        Returns
        -------
        ManifoldGPLVM
            Itself.
        """
        parameters = check_parameters(self._decoder().get_params(deep=False))
        check_number("n_init", self.n_init, 1, 100, integer=True)
        check_number("max_iter", self.max_iter, 1, 10_000, integer=True)
        manifold, given = clone(get_manifold(self.manifold)), read_rows(self, X, times, reset=True)
        check_units(given.X)
        labels, flat = self._read_labels(manifold, y, given)
        activity, counts = screen_unlabelled(dense(given.X), parameters.likelihood)
        rows = Rows(activity, given.steps(Clock.fit(given.stamps)), counts)
        estimate = self._search(manifold, rows, labels, parameters)

        path, variance = estimate.path, estimate.walk.step_variance
        assert variance is not None
        if (known := ~np.isnan(labels[:, 0])).any():
            aligned = manifold.aligned(path, labels)
            if np.linalg.matrix_rank(aligned - aligned[0]) < np.linalg.matrix_rank(path - path[0]):
                raise ValueError(
                    f"The {known.sum()} label(s) do not move in every dimension, so they cannot "
                    "fix the latent's frame and unit. Give more, or none."
                )
            variance = variance * _stretch(manifold, path, aligned)
            path = manifold.express(aligned, manifold.convention(labels[known]))
        settings = {
            "prior": Brownian(np.sqrt(variance)),
            "tempering": estimate.tempering,
            "calibrate": False,
        }
        self.decoder_ = self._decoder(**settings)
        self.decoder_.fit(X, given.trials.part(path[:, 0] if flat else path), times)
        self.decoder_._label_names = label_names(y)
        self._n_features_out = path.shape[1]
        return self

    def _read_labels(self, manifold: Manifold, y: Any, given: Any) -> tuple[np.ndarray, bool]:
        """One for each row, NaN where there is none, and whether they are flat."""
        wanted = check_number(
            "n_components", self.n_components, 1, max(NODES), integer=True, also=[None]
        )
        labels = np.full((given.X.shape[0], manifold.n_columns(wanted)), np.nan)
        flat = labels.shape[1] == 1
        if y is not None:
            labels, flat, _ = read_labels(manifold, join_labels(manifold, y, given.trials), given.X)
        if (dimension := manifold.dimension(labels.shape[1])) not in NODES:
            raise ValueError(
                f"The latent has {dimension} dimensions, and the limit is {max(NODES)}."
            )
        if wanted not in (None, dimension):
            owner = "this manifold has" if y is None else "y has"
            raise ValueError(f"n_components={wanted}, and {owner} {dimension} dimension(s).")
        return labels, flat

    def _search(
        self, manifold: Manifold, rows: Rows, labels: np.ndarray, parameters: Parameters
    ) -> Estimate:
        """On some of the rows, with the posterior of all of them."""
        some, steps = runs_of(rows.steps, MOST_ROWS, PARTS)
        seen, share = (
            Rows(rows.activity[some], steps, rows.counts),
            (~np.isnan(labels[:, 0])).mean(),
        )
        refining = share >= MOST_LABELS
        if share >= SOME_LABELS:  # columns may each be in a unit of their own
            manifold = manifold.by_column(labels[~np.isnan(labels[:, 0])]) or manifold
        self.n_iter_ = min(self.max_iter, REFINING_ROUNDS) if refining else self.max_iter
        total = self.n_iter_ + (2 * self.n_init + (share >= SOME_LABELS)) * TRIAL_ROUNDS * (
            not refining
        )
        with tqdm(
            total=total, desc="finding the latent", unit="round", disable=not self.verbose
        ) as bar:
            search = Search(manifold, parameters.kernel, seen, parameters.device, bar)
            paths = [self._completed(rows, labels)[some]] if share >= SOME_LABELS else []
            if refining:
                estimate = search.rounds(search.begin(paths[0]), self.n_iter_, plain=True)
            else:
                rng = np.random.RandomState(parameters.seed)
                guesses = starts(manifold, labels.shape[1], _scores(seen), steps, rng)
                estimate = search.run(chain(paths, islice(guesses, 2 * self.n_init)), self.n_iter_)
        return estimate if len(some) == len(labels) else estimate.placing(rows)

    def _completed(self, rows: Rows, labels: np.ndarray) -> np.ndarray:
        """The labels, with those that are lacking decoded from the rest."""
        if not np.isnan(labels).any():
            return labels
        decoder = self._decoder(prior="brownian", calibrate=False).set_params(likelihood="auto")
        return np.where(
            np.isnan(labels), decoder.fit(rows.activity, labels).predict(rows.activity), labels
        )

    def transform(self, X: ArrayLike, times: ArrayLike | None = None) -> Any:
        """The latent of each row: the posterior's mean, from the activity alone.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.

        Returns
        -------
        ndarray of shape (n_samples, n_columns)
            Points of the manifold, in the frame of any labels.
        """
        trials = read_rows(self, X, times, reset=False).trials
        latent = np.asarray(trials.join(self.decoder_.predict(X, times), "X"))
        names = self.decoder_._label_names or list(self.get_feature_names_out())
        return like_input(latent.reshape(-1, self._n_features_out), X, names)

    def fit_transform(self, X: ArrayLike, y: Any = None, times: ArrayLike | None = None) -> Any:
        """`fit`, and then `transform` of the same rows.

        Parameters
        ----------
        X, y, times
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_columns)
            The latent.
        """
        return self.fit(X, y, times).transform(X, times)

    @own_settings()
    def score(self, X: ArrayLike, y: Any = None, times: ArrayLike | None = None) -> float:
        """The log-likelihood of held-out units, in nats a row. It is fair across manifolds.

        Each quarter of the units is predicted from where the others put the latent.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_neurons)
            Activity, best of other rows than `fit` had.
        y : None
            Not used.
        times : array-like of shape (n_samples,), optional
            A stamp for each row, in the unit that `fit` had.

        Returns
        -------
        float
            Higher is better.
        """
        read_rows(self, X, times, reset=False)
        decoder = self.decoder_
        rows, screen = decoder._read(X, times), decoder._norms.screen
        activity = screen.read(dense(rows.X))
        activity[screen.extreme(activity)] = np.nan
        return held_out_likelihood(
            decoder._fitted.model, activity, rows.steps(decoder._clock), self.device
        )


def _scores(rows: Rows) -> np.ndarray:
    """Activity that is zero or more, with a unit's mean where it is missing."""
    values = np.ma.masked_invalid(rows.activity)
    values = np.ma.sqrt(values) if rows.counts else values - values.min(axis=0)
    return np.where(np.ma.getmaskarray(values), values.mean(axis=0).filled(0), values.data)


def _stretch(manifold: Manifold, path: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """How much larger the squared steps are in the labels' frame, along each of its coordinates."""
    before, after = (
        (manifold.log(p[:-1], p[1:]) ** 2).mean(axis=0) + 1e-150 for p in (path, aligned)
    )
    return manifold.pool(after) / manifold.pool(before)
