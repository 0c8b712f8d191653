import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from sklearn.base import clone

from skmanifold.manifolds import SO3, Circle, Euclidean, Product, Sphere, Torus
from skmanifold.manifolds.grid import Grid

# A manifold, its number of columns, and its volume if it has one.
CASES = [
    (Euclidean(), 3, None),
    (Circle(), 1, 2 * np.pi),
    (Circle(360), 1, 360),
    (Torus([360, 24]), 2, 360 * 24),
    (Torus(), 4, (2 * np.pi) ** 4),
    (Sphere(), 2, 2 * np.pi),
    (Sphere(), 3, 4 * np.pi),
    (Sphere(), 4, 2 * np.pi**2),
    (Sphere(), 5, 8 * np.pi**2 / 3),
    (SO3(), 4, 8 * np.pi**2),
    (SO3(scalar_first=True), 4, 8 * np.pi**2),
    (Product([(Circle(), 1), (Sphere(), 3)]), 4, 8 * np.pi**2),
]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0]}-{case[1]}")
def case(request):
    manifold, n_columns, volume = request.param
    rng = np.random.default_rng(0)
    return manifold, [manifold.uniform(300, n_columns, rng) for _ in range(3)], volume


def test_exp_and_log_invert(case):
    manifold, (a, b, _), _ = case
    assert_allclose(manifold.distance(manifold.exp(a, manifold.log(a, b)), b), 0, atol=1e-7)
    tangent = np.random.default_rng(1).uniform(-1, 1, manifold.log(a, b).shape)
    assert_allclose(manifold.log(a, manifold.exp(a, tangent)), tangent, atol=1e-9)


def test_distance_is_a_metric(case):
    manifold, (a, b, c), _ = case
    distance = manifold.distance
    assert_allclose(distance(a, a), 0, atol=1e-7)
    assert (distance(a, b) > 0).all()
    assert_allclose(distance(a, b), distance(b, a), atol=1e-9)
    assert (distance(a, c) <= distance(a, b) + distance(b, c) + 1e-9).all()
    assert_allclose(np.diag(manifold.squared_distances(a, b)), distance(a, b) ** 2, atol=2e-3)


def test_transport_keeps_lengths_and_follows_the_geodesic(case):
    manifold, (a, b, c), _ = case
    assert_allclose(manifold.transport(a, b, manifold.log(a, b)), -manifold.log(b, a), atol=1e-7)
    carried = manifold.transport(a, b, manifold.log(a, c))
    assert_allclose(np.linalg.norm(carried, axis=1), manifold.distance(a, c), atol=1e-7)


def test_embedding_projects_back_and_keeps_small_distances(case):
    manifold, (a, b, _), _ = case
    assert_allclose(manifold.distance(manifold.project(manifold.embed(a)), a), 0, atol=1e-7)
    near = manifold.exp(a, 1e-4 * manifold.log(a, b))
    chord = np.linalg.norm(manifold.embed(near) - manifold.embed(a), axis=1)
    assert_allclose(chord, manifold.distance(a, near), rtol=1e-4)


def test_kernel_on_the_embedding_is_positive_definite(case):
    manifold, (a, _, _), _ = case
    vectors = manifold.embed(a) / manifold.size(a)
    squared = ((vectors[:, None] - vectors) ** 2).sum(axis=2)
    for length_scale in (0.3, 3):
        assert np.linalg.eigvalsh(np.exp(-squared / length_scale**2))[0] > -1e-9


def test_node_volumes_sum_to_the_whole(case):
    manifold, (a, _, _), volume = case
    grid = Grid.cover(manifold, a, 500)
    assert 300 <= len(grid.nodes) <= 500
    volume = volume or np.prod(1.08 * np.ptp(a, axis=0))
    assert_allclose(len(grid.nodes) * np.exp(grid.log_volume), volume)
    assert (grid.locate(grid.nodes) == np.arange(len(grid.nodes))).all()


@pytest.mark.parametrize(("manifold", "n_columns"), [(Sphere(), 3), (SO3(), 4), (Torus(), 2)])
def test_cells_are_equally_likely(manifold, n_columns):
    points = manifold.uniform(100_000, n_columns, np.random.default_rng(0))
    grid = Grid.cover(manifold, points, 100)
    counts = np.bincount(grid.locate(points))
    assert counts.std() / counts.mean() < 0.1


@pytest.mark.parametrize("variance", [1e-5, 1e-3, 0.05])
def test_diffusion_has_its_variance_however_fine_the_step(variance):
    grid = Grid.cover(Circle(), np.zeros((1, 1)), 60)
    (matrix,) = grid.diffusion(np.array([variance]))
    steps = Circle().log(grid.nodes[0], grid.nodes)[:, 0]
    assert_allclose(matrix[0] @ steps**2, variance, rtol=0.01)


@pytest.mark.parametrize("scalar_first", [False, True])
def test_rotations_agree_with_scipy(scalar_first):
    order = np.roll(np.arange(4), int(scalar_first))
    a, b = Rotation.random(200, 0), Rotation.random(200, 1)
    p, q = (rotation.as_quat()[..., order] for rotation in (a, b))
    manifold = SO3(scalar_first)
    assert_allclose(manifold.distance(p, -q), (a.inv() * b).magnitude(), atol=1e-9)
    halfway = (a * Rotation.from_rotvec((a.inv() * b).as_rotvec() / 2)).as_quat()[..., order]
    assert_allclose(
        manifold.distance(manifold.exp(p, manifold.log(p, q) / 2), halfway), 0, atol=1e-7
    )
    assert manifold.distance(manifold.mean(p), a.mean().as_quat()[..., order]) < 1e-7


def test_manifolds_clone():
    product = clone(Product([(Circle(360), 1), (SO3(True), 4)]))
    assert (product.factors[0][0].period, product.factors[1][0].scalar_first) == (360, True)


def test_long_tails_are_not_glitches():
    y = np.random.default_rng(0).laplace(size=(5000, 2)) ** 3
    assert not Euclidean().outliers(y).any()
    y[[5, 70], [0, 1]] = 99999, -99999
    assert np.flatnonzero(Euclidean().outliers(y)).tolist() == [5, 70]
