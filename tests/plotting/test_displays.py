import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV

from skmanifold import ManifoldGPDecoder, NEFEncoder, NeuronCountEstimator, plotting
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle, Euclidean, Product


@pytest.fixture(autouse=True)
def _close():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("manifold", "d"),
    [
        ("circle", 1),
        ("torus", 2),
        ("sphere", 2),
        ("so3", 3),
        ("euclidean", 5),
        (Product([(Circle(), 1), (Euclidean(), 1)]), 2),
    ],
)
def test_every_manifold_is_drawn(manifold, d):
    X, y = make_population(manifold, 300, 30, dimension=d, step=0.5, random_state=0)
    decoder = ManifoldGPDecoder(manifold, n_nodes=200, calibrate=False).fit(X, y)
    space, labels = decoder.manifold_, decoder.manifold_.read(y)
    assert space.distance(space.unchart(space.chart(labels)), labels).max() < 1e-7
    displays = [
        (plotting.TuningCurveDisplay.from_estimator(decoder, X, y, [0]), 1 if d < 3 else 3),
        (plotting.PosteriorDisplay.from_estimator(decoder, X, y, ax=plt.subplots()[1]), d),
        (plotting.DecodedDisplay.from_estimator(decoder, X, y), d),
        (plotting.CalibrationDisplay.from_estimator(decoder, X, y), 2),
        (plotting.ActivityDisplay.from_estimator(decoder, X), 1),
    ]
    for display, n_panels in displays:
        display.figure_.canvas.draw()
        assert len(display.axes_) == n_panels
        assert all(ax.get_ylabel() and ax.has_data() for ax in display.axes_)


def test_no_line_crosses_the_seam_or_a_gap():
    X, y = make_population("circle", 600, step=0.4, random_state=0)
    times, ax = np.r_[:300, 400:700], plt.subplots()[1]
    display = plotting.PosteriorDisplay.from_estimator(
        ManifoldGPDecoder("circle").fit(X, y), X, y, times, ax=ax
    )
    assert display.ax_ is ax
    assert np.abs(np.diff(y)).max() > 5
    for line in ax.lines:
        assert np.nanmax(np.abs(np.diff(line.get_ydata()))) <= np.pi
        assert np.nanmax(np.diff(line.get_xdata())) == 1


def test_maps_have_x_across_and_show_what_is_unvisited():
    rng = np.random.default_rng(0)
    y = rng.uniform(0, [200, 50], (3000, 2))
    y = y[(y[:, 0] < 120) | (y[:, 1] < 25)]
    X = rng.poisson(
        0.1 + 9 * np.exp(-((y[:, None] - [[40, 40], [150, 10]]) ** 2).sum(axis=2) / 200)
    )
    decoder = ManifoldGPDecoder().fit(X, y)
    tuning = plotting.TuningCurveDisplay.from_estimator(decoder, X, y, [0]).ax_.collections[0]
    posterior = plotting.PosteriorDisplay.from_estimator(
        decoder, np.array([[10, 0]]), kind="map"
    ).ax_.collections[0]
    for mesh in (tuning, posterior):
        values = mesh.get_array()
        assert_allclose(
            mesh.get_coordinates()[np.unravel_index(values.argmax(), values.shape)],
            [40, 40],
            atol=9,
        )
    assert tuning.get_array().mask[[-5, 5], -5].tolist() == [True, False]


def test_neurons_are_sorted_by_preferred_place():
    rng = np.random.default_rng(0)
    y, centres = rng.uniform(0, 2 * np.pi, 1000), rng.permutation(np.arange(1, 6))
    X = rng.poisson(5 * np.exp(3 * (np.cos(y[:, None] - centres) - 1)))
    assert centres[
        plotting.ActivityDisplay.from_estimator(ManifoldGPDecoder("circle").fit(X, y), X).order
    ].tolist() == [1, 2, 3, 4, 5]


def test_comparisons_and_populations(ring):
    decoders = {"ridge": RidgeCV(), "gp": ManifoldGPDecoder("circle")}
    display = plotting.ComparisonDisplay.from_estimator(
        decoders, *ring[:2], manifold="circle", cv=2
    )
    assert [bar.get_width() for bar in display.ax_.patches] == display.comparison["error"]
    assert [
        line.get_label()
        for line in plotting.ErrorSpreadDisplay(display.comparison).plot().ax_.lines
    ] == list(decoders)

    x = np.linspace(10, 20, 101)[:, None]
    encoder = NEFEncoder(100, random_state=0).fit(x)
    curves = plotting.NEFTuningDisplay.from_estimator(encoder, n_neurons=7)
    assert_allclose(curves.rates, encoder.transform(curves.values[:, None])[:, :7], atol=1e-6)
    assert len(plotting.BasisDisplay.from_estimator(encoder, 3).axes_) == 3
    count = NeuronCountEstimator(0.1, random_state=0).fit(x, x[:, 0])
    sweep = plotting.NeuronCountDisplay.from_estimator(count, x, x[:, 0])
    assert (
        sweep.errors[0].mean() > sweep.ax_.lines[1].get_ydata()[0] == 0.1 > sweep.errors[-1].mean()
    )


def test_a_map_has_no_dot_where_there_was_no_spike():
    X, y = make_population("euclidean", 2000, 5, random_state=0)
    X[:, 0] = np.arange(2000) % 400 == 0
    decoder = ManifoldGPDecoder(prior="uniform", n_nodes=100).fit(X, y)
    ax = plotting.TuningCurveDisplay.from_estimator(decoder, X, y, [0]).ax_
    assert sorted(ax.collections[1].get_offsets().tolist()) == sorted(y[::400].tolist())


def test_trials_are_drawn_end_to_end(ring):
    X, y = ring[0].reshape(40, 50, -1), ring[1].reshape(40, 50)
    decoder = ManifoldGPDecoder("circle", prior="brownian").fit(X, y)
    for kind in ("TuningCurve", "Calibration", "Decoded"):
        assert getattr(plotting, f"{kind}Display").from_estimator(decoder, X, y).figure_.axes
    assert len(plotting.PosteriorDisplay.from_estimator(decoder, X[:3], y[:3]).mean) == 150
    assert plotting.ActivityDisplay.from_estimator(decoder, X[:3]).figure_.axes
