"""The reference problems and real neurons. benchmarks/ has every fold of every recording."""

import warnings

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import fetch_head_direction
from skmanifold.manifolds import Circle
from skmanifold.metrics import geodesic_distances
from skmanifold.model_selection import BlockedKFold


def reference(data, manifold):
    decoder = ManifoldGPDecoder(manifold, prior="brownian").fit(data["X_train"], data["y_train"])
    predicted, std = decoder.predict(data["X_test"], return_std=True)
    return geodesic_distances(data["y_test"], predicted, manifold), std


def test_the_reference_ring(recording):
    errors, std = reference(recording("reference_ring"), "circle")
    assert errors.mean() <= 0.150
    assert 0.64 <= (errors < std).mean() <= 0.73
    assert 0.92 <= (errors < 2 * std).mean() <= 0.98


def test_the_reference_rotations(recording):
    assert reference(recording("reference_so3"), "so3")[0].mean() <= 0.62


@pytest.mark.parametrize(
    ("name", "prior", "limit"),
    [
        ("hd_mouse12", "brownian", np.radians(16.0)),  # pynapple
        ("ca1_openfield_r2192", "brownian", 19.36),
        ("ca1_bond", "auto", 0.9 * 14.48),  # the best peer
    ],
)
def test_less_error_than_the_peers_with_honest_regions(recording, name, prior, limit):
    data, errors, levels = recording(name), [], []
    X, y, times, manifold = data["X"], data["y"], data["times"], str(data["manifold"])
    for train, test in BlockedKFold().split(X):
        decoder = ManifoldGPDecoder(manifold, prior=prior).fit(X[train], y[train], times[train])
        posterior = decoder.predict_posterior(X[test], times[test])
        errors += [*geodesic_distances(y[test], posterior.mean, manifold)]
        levels += [*posterior.credible_level(y[test])]
    assert np.mean(errors) < limit
    assert np.mean(np.c_[levels] <= [0.5, 0.9], axis=0) == pytest.approx([0.5, 0.9], abs=0.08)


@pytest.mark.parametrize(("name", "limit"), [("ca1_wmaze", 25), ("imu_rotation", np.radians(4))])
def test_one_fold_of_a_maze_and_of_a_sensor(recording, name, limit):
    data = recording(name)
    X, y, times, manifold = data["X"], data["y"], data["times"], str(data["manifold"])
    train, test = list(BlockedKFold().split(X))[2]
    decoder = ManifoldGPDecoder(manifold).fit(X[train], y[train], times[train])
    errors = geodesic_distances(y[test], decoder.predict(X[test], times[test]), manifold)
    assert errors.mean() < limit


def test_few_trials_of_many_cells_are_not_whitened_by_their_own_noise(recording):
    data = recording("v1_calcium")
    X, y, circle = data["X"], data["y"], Circle(period=180)
    predicted = cross_val_predict(ManifoldGPDecoder(circle), X, y, cv=5)
    assert geodesic_distances(y, predicted, circle).mean() < 20


@pytest.fixture(scope="module")
def mouse(data_file):
    data = fetch_head_direction(data_file("dataHD.mat").parent)
    decoder = ManifoldGPDecoder("circle", prior="auto").fit(
        data.X[:17000], data.y[:17000], data.times[:17000]
    )
    return data, decoder


def test_direction_in_rem_sleep_goes_smoothly_all_round(mouse):
    data, decoder = mouse
    direction = decoder.predict_posterior(data.X_rem, prior="uniform").mean
    assert np.histogram(direction, 12, (0, 2 * np.pi))[0].min() > 0.02 * len(direction)
    assert np.degrees(np.median(geodesic_distances(direction[1:], direction[:-1], "circle"))) < 20


def test_the_stream_of_the_full_model_is_causal_and_still_accurate(mouse):
    data, decoder = mouse
    X, y, times = data.X[17000:], data.y[17000:], data.times[17000:]
    assert decoder.conditional_steps_ > 0
    causal, stream = decoder.predict_posterior(X, times, causal=True), decoder.stream()
    streamed = np.concatenate([stream.step(x, time).mean for x, time in zip(X, times, strict=True)])
    assert geodesic_distances(causal.mean, streamed, "circle").max() < 1e-3
    plain = decoder.predict_posterior(X, times, causal=True, prior="brownian").mean
    assert (
        geodesic_distances(y, streamed, "circle").mean()
        < geodesic_distances(y, plain, "circle").mean()
    )


def test_no_unit_has_stopped_where_the_head_turns_to_what_training_never_saw(recording):
    data, train, test = recording("hd_a2929"), slice(2477, 3077), slice(1477, 2477)
    decoder = ManifoldGPDecoder("circle", prior="brownian").fit(data["X"][train], data["y"][train])
    assert (np.histogram(data["y"][train] % (2 * np.pi), 12, (0, 2 * np.pi))[0] == 0).sum() == 6
    with warnings.catch_warnings(record=True, action="always") as caught:
        decoder.predict(data["X"][test])
    assert not [each for each in caught if "stopped firing" in str(each.message)]
