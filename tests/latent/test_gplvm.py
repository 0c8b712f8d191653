import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal, poisson
from sklearn.model_selection import GridSearchCV

from skmanifold import ManifoldGPDecoder, ManifoldGPLVM
from skmanifold.datasets import make_population
from skmanifold.latent import layout
from skmanifold.manifolds import Circle, Euclidean, Product, Track
from skmanifold.metrics import align_latent, mean_geodesic_error
from skmanifold.model_selection import BlockedKFold

CYLINDER = Product([(Circle(), 1), (Euclidean(), 1)])
TEE = Track([[0, 0], [0, 2], [-1.5, 2], [2.5, 2]], [[0, 1], [1, 2], [1, 3]])


def aligned_error(y, latent, manifold):
    return mean_geodesic_error(y, align_latent(y, latent, manifold), manifold)


@pytest.mark.parametrize(
    ("manifold", "settings", "most"),
    [
        ("circle", {}, 1.3),
        ("circle", {"likelihood": "gaussian"}, 1.3),
        ("torus", {}, 1.3),
        ("sphere", {}, 1.3),
        ("euclidean", {}, 1.3),
        ("so3", {"step": 0.25}, 1.5),
        (CYLINDER, {}, 1.5),
        (TEE, {}, 2.5),  # a junction leaves the rounds little room to even out a warp
    ],
    ids=str,
)
def test_the_latent_is_nearly_as_good_as_with_labels(manifold, settings, most):
    X, y = make_population(manifold, 3000, random_state=1, **settings)
    supervised = ManifoldGPDecoder(manifold, prior="brownian").fit(X, y).predict(X)
    error = aligned_error(y, ManifoldGPLVM(manifold).fit_transform(X), manifold)
    assert error < most * mean_geodesic_error(y, supervised, manifold)


@pytest.mark.parametrize(("truth", "found"), [("circle", "circle"), ("euclidean", "euclidean")])
def test_a_grid_search_tells_a_ring_from_a_line(truth, found):
    X, _ = make_population(truth, 3000, dimension=1, step=0.25, random_state=0)
    grid = {"manifold": ["euclidean", "circle"]}
    search = GridSearchCV(ManifoldGPLVM(n_components=1), grid, cv=BlockedKFold(2), refit=False)
    scores = dict(zip(grid["manifold"], search.fit(X).cv_results_["mean_test_score"], strict=True))
    # A line is an arc of a ring, so there the two can only tie.
    assert scores[found] > max(scores.values()) - 0.03 * (truth == "euclidean") - 1e-9


def test_a_few_labels_fix_the_frame_and_the_unit():
    X, radians = make_population("circle", 2000, random_state=0)
    y, ring = np.degrees(radians) - 180, Circle(period=360)
    model = ManifoldGPLVM(ring).fit(X, np.where(np.arange(2000) < 100, y, np.nan))
    latent = model.transform(X)
    assert mean_geodesic_error(y, latent, ring) < 9
    assert -180 <= latent.min() < -170
    assert model.decoder_.predict_posterior(X).covers(y).mean() > 0.75


def test_labels_with_slow_errors_are_refined():
    X, truth = make_population("euclidean", 3000, random_state=0)
    slow = gaussian_filter1d(np.random.default_rng(0).normal(size=truth.shape), 20, axis=0)
    y = 50 * (truth + 0.4 * slow / slow.std())
    y[500:600] = np.nan
    latent = ManifoldGPLVM().fit_transform(X, y)
    assert mean_geodesic_error(50 * truth, latent) < 0.5 * mean_geodesic_error(y, 50 * truth)


def test_trials_missing_values_and_shuffled_rows():
    X, y = make_population("circle", 2000, peaks=(3, 6), random_state=0)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)
    latent = ManifoldGPLVM("circle").fit_transform(X.reshape(50, 40, -1), times=np.arange(40))
    assert latent.shape == (50, 40, 1)
    assert aligned_error(y, latent.ravel(), "circle") < 0.12
    order = np.random.default_rng(0).permutation(2000)
    assert aligned_error(y[order], ManifoldGPLVM("circle").fit_transform(X[order]), "circle") < 0.2


def test_a_fit_repeats_and_shows_progress(ring, capsys):
    X = ring[0][:500]
    quiet, shown = (ManifoldGPLVM("circle", verbose=v).fit_transform(X) for v in (False, True))
    assert_array_equal(quiet, shown)
    assert "28/28" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("manifold", "n_components", "message"),
    [("euclidean", 5, "at most 4"), ("circle", 2, "torus"), (CYLINDER, 1, "has 2 dimension")],
)
def test_a_dimension_that_cannot_be_is_refused(ring, manifold, n_components, message):
    with pytest.raises(ValueError, match=message):
        ManifoldGPLVM(manifold, n_components).fit(ring[0])


def test_alignment_undoes_each_symmetry_and_no_warp():
    rng, q = np.random.default_rng(0), Rotation.random(200, random_state=0)
    angles, plane = rng.uniform(0, 2 * np.pi, (200, 2)), rng.normal(size=(200, 2))
    for manifold, y, moved in [
        ("torus", angles, angles @ [[0, 1], [-1, 1]] + 2),
        ("euclidean", plane, plane @ [[2, 1], [0, -3]] + 5),
        ("sphere", q.apply([0, 0, 1]), -q[0].apply(q.apply([0, 0, 1]))),
        ("so3", q.as_quat(), (q[0] * q.inv() * q[1]).as_quat()),
    ]:
        some = np.where(np.arange(200)[:, None] < 30, y, np.nan)
        assert mean_geodesic_error(y, align_latent(some, moved, manifold), manifold) < 1e-6
    assert aligned_error(angles[:, 0], angles[:, 0] + 0.5 * np.sin(angles[:, 0]), "circle") > 0.25


def test_the_layouts_gradient_is_that_of_the_evidence():
    rng = np.random.default_rng(0)
    Y, sizes, theta = rng.normal(size=(6, 3)), rng.uniform(0.5, 2, 6), rng.normal(0, 0.5, 15)

    def evidence(theta):
        points, (scale, amplitude, noise) = theta[:12].reshape(6, 2), np.exp(theta[12:])
        signal = amplitude * np.exp(-cdist(points, points, "sqeuclidean") / scale**2 / 2)
        covariance = signal + 1 + np.diag(noise / sizes + layout.LEAST_NOISE)
        return multivariate_normal(cov=covariance).logpdf(Y.T).mean()

    found = layout.Groups(Y @ Y.T / 3, sizes).gradients(theta[:12].reshape(6, 2), theta[12:])
    assert_allclose(np.r_[found[0].ravel(), found[1]], approx_fprime(theta, evidence), atol=1e-5)


def test_a_mouses_head_direction_is_found_awake(recording):
    data = recording("hd_mouse12")
    X, y, times = (data[name][:12_000] for name in ("X", "y", "times"))
    assert (
        np.degrees(
            aligned_error(y, ManifoldGPLVM("circle").fit_transform(X, times=times), "circle")
        )
        < 14
    )


def test_labels_that_cannot_span_a_plane_are_refused():
    X, y = make_population("euclidean", 400, random_state=0)
    with pytest.raises(ValueError, match="do not move in every dimension"):
        ManifoldGPLVM(n_init=1).fit(X, np.where(np.arange(400)[:, None] < 2, y, np.nan))


def test_the_score_is_of_units_that_had_no_say():
    X, _ = make_population("circle", 900, 8, random_state=0)
    model, new, expected = ManifoldGPLVM("circle", likelihood="poisson").fit(X[:600]), X[600:], 0
    rates = model.decoder_.tuning_curves(model.decoder_.nodes_)
    for held in np.arange(8) % 4 == np.arange(4)[:, None]:
        where = model.decoder_.predict_proba(np.where(held, np.nan, new))
        chances = poisson.pmf(new[:, None, held], rates[:, held])
        expected += np.log(np.einsum("rs,rsu->ru", where, chances)).sum() / len(new)
    assert model.score(new) == pytest.approx(expected, abs=0.05)
