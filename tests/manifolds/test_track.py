import numpy as np
import pytest
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder, plotting
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle, Product, Track
from skmanifold.metrics import mean_geodesic_error
from skmanifold.priors import Empirical

HAIRPIN = Track([[0, 0], [0, 4], [0.5, 4], [0.5, 0]], [[0, 1], [1, 2], [2, 3]])
LOOP = Track([[0, 0], [2, 0], [2, 2], [0, 2], [3, 2]], [[0, 1], [1, 2], [2, 3], [3, 0], [2, 4]])


def test_distances_go_along_the_track_by_the_shorter_way():
    assert mean_geodesic_error([[0, 1]], [[0.5, 1]], HAIRPIN) == pytest.approx(6.5)
    ends = np.array([[0, 0.5], [1, 2], [3, 2], [1.5, 0.1]])
    assert_allclose(LOOP.distance(np.array([0.5, 0]), ends), [1, 3.5, 4.5, 1])


def test_linearize_lays_the_edges_end_to_end():
    positions = [[1, -0.2], [2.1, 1], [0.5, 2], [0, 0.5], [2.5, 2], [np.nan, np.nan]]
    assert_allclose(LOOP.linearize(positions), [1, 3, 5.5, 7.5, 8.5, np.nan])


@pytest.mark.parametrize("track", [HAIRPIN, LOOP], ids=["hairpin", "loop"])
def test_the_embedding_projects_back(track):
    points = track.uniform(300, 2, np.random.default_rng(0))
    assert_allclose(track.project(track.embed(points)), points, atol=1e-3)


@pytest.mark.parametrize("prior", ["auto", "brownian", "uniform"])
@pytest.mark.parametrize("track", [HAIRPIN, LOOP], ids=["hairpin", "loop"])
def test_answers_lie_on_the_track_with_honest_regions(track, prior):
    X, y = make_population(track, 3000, step=0.3, random_state=0)
    beside = y + np.random.default_rng(0).normal(0, 0.02, y.shape)
    decoder = ManifoldGPDecoder(track, prior=prior).fit(X[:2000], beside[:2000])
    posterior = decoder.predict_posterior(X[2000:])
    for points in (posterior.mean, decoder.nodes_, posterior[:5].sample(4).reshape(-1, 2)):
        assert_allclose(track.normalise(points), points, atol=1e-9)
    assert decoder.score(X[2000:], y[2000:]) > (0.6 if prior == "uniform" else 0.9)
    assert posterior.covers(y[2000:]).mean() == pytest.approx(0.9, abs=0.05)


def test_a_track_is_a_factor_and_is_drawn_along_its_length():
    both = Product([(LOOP, 2), (Circle(), 1)])
    X, y = make_population(both, 1500, 60, step=0.4, random_state=0)
    decoder = ManifoldGPDecoder(both, prior="brownian").fit(X, y)
    assert decoder.score(X, y) > 0.8
    display = plotting.PosteriorDisplay.from_estimator(decoder, X[:50], y[:50])
    assert display.ax_.get_ylabel().startswith("distance along")
    assert display.ax_.get_ylim() == pytest.approx((0, 9), abs=0.5)


@pytest.mark.parametrize(
    ("track", "scale", "settings", "message"),
    [
        (LOOP, 100, {}, "unit and frame"),
        (LOOP, 1, {"prior": "autoregressive"}, "no tangent space"),
        (Track(LOOP.nodes, [[0, 1], [2, 3]]), 1, {}, "connected"),
        (Track(LOOP.nodes, [[0, 5]]), 1, {}, "indices"),
    ],
)
def test_what_does_not_fit_a_track_is_refused(track, scale, settings, message):
    X, y = make_population(LOOP, 200, random_state=0)
    with pytest.raises(ValueError, match=message):
        ManifoldGPDecoder(track, **settings).fit(X, scale * y)


def test_between_two_arms_the_answer_is_on_the_likelier_one():
    rng = np.random.default_rng(0)
    y = np.where(rng.random((2000, 1)) < 0.7, [0, 1], [0.5, 1]) + rng.normal(0, 0.05, (2000, 2))
    decoder = ManifoldGPDecoder(HAIRPIN, prior="occupancy").fit(rng.poisson(1, (2000, 3)), y)
    assert mean_geodesic_error([[0, 1]], decoder.predict([[1, 1, 1]]), HAIRPIN) < 0.3


def test_the_learned_states_tell_the_two_sides_of_a_track_apart(monkeypatch):
    line, bins = Track([[0, 0], [0, 2]], [[0, 1]]), np.arange(1200)
    X, y = make_population(line, len(bins), 10, random_state=0)
    left = bins % 14 < 7
    y[:, 0] += np.where(left, -0.2, 0.2)
    y[50] = np.nan
    found, sites = [], Empirical.sites
    monkeypatch.setattr(Empirical, "sites", lambda *args: found.append(sites(*args)) or found[-1])
    chain = Empirical(slow_state=0, n_states=300)
    ManifoldGPDecoder(line, prior=chain, calibrate=False).fit(X, y, bins)

    members = found[-1].shares
    minority = np.minimum(members.T @ left, members.T @ ~left)
    assert minority.sum() / len(bins) < 0.05
