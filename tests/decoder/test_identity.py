from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skmanifold import ManifoldGPDecoder
from skmanifold.decoder.adapting.drift import Drift
from skmanifold.decoder.adapting.identity import recognised
from skmanifold.decoder.adapting.identity.sketch import Sketch
from skmanifold.decoder.adapting.newer import Newer
from skmanifold.emissions.correlated import Correlated
from skmanifold.metrics import mean_geodesic_error

pytestmark = pytest.mark.filterwarnings("ignore:Set aside", "ignore:This activity")
FIRST, EARLY, LATE = slice(0, 2000), slice(2000, 4000), slice(4000, 6000)
CELLS, SOME = np.arange(40), np.arange(0, 40, 5)


@pytest.fixture(scope="module")
def place_cells():
    """A decoder of 40 sparse cells on a ring, their spikes and those of 8 others, and the path."""
    rng = np.random.default_rng(0)
    y = rng.normal(0, 0.2, 6000).cumsum() % (2 * np.pi)
    centres = np.r_[CELLS, SOME + 22.5] * 2 * np.pi / 40
    rates = 0.01 + np.exp(15 * (np.cos(y[:, None] - centres) - 1))
    rates[:, 40:] += np.exp(15 * (np.cos(y[:, None] - centres[40:] - 2) - 1))
    X = rng.poisson(rates)
    return ManifoldGPDecoder("circle", prior="brownian").fit(X[FIRST, :40], y[FIRST]), X, y


def sources(decoder, X):
    newer = Newer.read(decoder._norms.screen, CELLS, X[EARLY], np.ones(2000))
    return recognised(Drift(decoder._fitted, newer, "cpu")).newer.source


def columns(instead):
    order = CELLS.copy()
    order[SOME] = instead
    return order


@pytest.mark.parametrize("instead", [SOME, np.roll(SOME, 3)], ids=["as they were", "mixed up"])
def test_cells_are_found_in_whichever_column_they_are(place_cells, instead):
    decoder, X, _ = place_cells
    assert_array_equal(sources(decoder, X[:, columns(instead)]), columns(instead))


def test_a_cell_that_was_not_there_passes_for_no_other(place_cells):
    decoder, X, _ = place_cells
    assert_array_equal(sources(decoder, X[:, columns(np.arange(40, 48))]), columns(-1))


def test_a_cell_under_a_new_name_keeps_its_curve(place_cells):
    _, X, y = place_cells
    old = pd.DataFrame(X[:, :40]).add_prefix("u")
    new = old.rename(columns={f"u{i}": f"v{i}" for i in SOME})
    first = ManifoldGPDecoder("circle", prior="brownian").fit(old[FIRST], y[FIRST])
    adapted = deepcopy(first).partial_fit(new[EARLY])
    ratios = adapted.tuning_curves(y[LATE]) / first.tuning_curves(y[LATE])
    assert np.ptp(np.asarray(ratios)[:, SOME], axis=0).max() < 1e-4


def test_real_place_cells_that_were_mixed_up_decode_as_before(recording):
    data = recording("ca1_openfield_r2192")
    X, y, turn = data["X"], data["y"], np.arange(len(data["y"])) // 135 % 5
    first = ManifoldGPDecoder().fit(X[turn < 2], y[turn < 2])
    mixed, order = np.argsort(-X.mean(axis=0))[:36:3], np.arange(X.shape[1])
    order[mixed] = np.roll(mixed, 1)
    adapted = deepcopy(first).partial_fit(X[turn // 2 == 1][:, order])
    before, after = (
        mean_geodesic_error(y[turn == 4], decoder.predict(rows[turn == 4]))
        for decoder, rows in ((first, X), (adapted, X[:, order]))
    )
    assert after < 1.1 * before
    ratios = adapted.tuning_curves(y[:500]) / first.tuning_curves(y[:500])[:, order]
    assert (np.ptp(ratios[:, mixed], axis=0) < 0.05).mean() > 0.6


def changed(X, rng):
    """With new gains, a fifth of the units lost, and a fifth mixed up."""
    lost, moved, *_ = np.array_split(rng.permutation(X.shape[1]), 5)
    X, gains = X.copy(), rng.lognormal(0, 0.5, X.shape[1])
    X[:, moved], X[:, lost] = X[:, np.roll(moved, 1)], 0
    return rng.binomial(X, np.minimum(gains, 1)) + rng.poisson(X * np.maximum(gains - 1, 0))


def later_day(data, seed):
    """A decoder of two fifths of the rows, the turn of each row, and the counts once changed."""
    X, y = data["X"].astype(int), data["y"]
    turn = (np.arange(len(y)) * 40 // len(y) + seed) % 5
    first = ManifoldGPDecoder("circle").fit(X[turn < 2], y[turn < 2], data["times"][turn < 2])
    return first, turn, changed(X, np.random.default_rng(seed))


def change_in_error(data, first, X, early, late):
    adapted = deepcopy(first).partial_fit(X[early], times=data["times"][early])
    ours, frozen = (
        mean_geodesic_error(data["y"][late], each.predict(X[late], data["times"][late]), "circle")
        for each in (adapted, first)
    )
    return ours / frozen


@pytest.mark.parametrize(("seed", "share", "most"), [(0, 1.0, 0.8), (2, 0.5, 0.35)])
def test_real_cells_on_a_share_of_a_ring_do_not_mislead_each_other(recording, seed, share, most):
    data = recording("hd_mouse12")
    (first, turn, X), part = later_day(data, seed), data["y"] <= np.quantile(data["y"], share)
    assert change_in_error(data, first, X, part & (turn // 2 == 1), part & (turn == 4)) < most


@pytest.fixture(scope="module")
def handful(recording):
    data = recording("hd_a2929")
    return data, *later_day(data, 104)


def test_a_handful_of_real_cells_are_found_where_they_cannot_place_each_other(handful):
    data, first, turn, X = handful
    assert change_in_error(data, first, X, turn // 2 == 1, turn == 4) < 0.55


def test_a_handful_that_are_all_mixed_up_are_not_taken_for_a_turned_map(handful):
    data, first, turn, _ = handful
    X = data["X"][:, np.random.default_rng(104).permutation(15)]
    with pytest.warns(UserWarning, match="Too few units"):
        assert change_in_error(data, first, X, turn // 2 == 1, turn == 4) == 1


def test_variants_in_one_batch_are_each_decoded_as_if_alone(place_cells):
    decoder, X, _ = place_cells
    steps = np.where(np.arange(200) % 70, 1, np.inf)
    newer = Newer.read(decoder._norms.screen, CELLS, X[:200, :40], steps)
    sketch, rng = Sketch(Drift(decoder._fitted, newer, "cpu")), np.random.default_rng(0)
    features = sketch.pooled(rng.normal(0, 0.1, (200, 2)))
    weights = rng.normal(size=(2, len(sketch.visits), 3))
    for method in (sketch.evidence, sketch.posteriors):
        alone = [method(features, weights[..., [i]])[0] for i in range(3)]
        assert_allclose(method(features, weights), alone, rtol=1e-3)


def test_units_that_mostly_seem_to_be_other_cells_are_not_believed():
    """Training misses part of the ring, so that the cells there have no curves to be known by."""
    rng = np.random.default_rng(0)
    y = rng.normal(0, 0.2, 1500).cumsum() % (2 * np.pi)
    tuning = np.exp(8 * (np.cos(y[:, None] - rng.uniform(0, 7, 40)) - 1))
    X = rng.poisson(0.02 + rng.uniform(0.3, 2, 40) * tuning)
    first = ManifoldGPDecoder("circle").fit(X[:250], y[:250])
    with pytest.warns(UserWarning, match="Too few units"):
        first.partial_fit(changed(X, rng)[250:500])


def test_a_unit_that_stays_lost_is_taken_out_of_the_shared_noise_once(place_cells):
    _, X, y = place_cells
    decoder = ManifoldGPDecoder("circle", prior="brownian", correlated_noise=0.5)
    decoder.fit(X[FIRST, :40], y[FIRST])
    rng, precisions = np.random.default_rng(0), []
    for day in range(3):
        gains = np.where(day % 2 == CELLS % 2, 6, 1) * (CELLS != 7)
        decoder.partial_fit(rng.poisson(X[EARLY, :40] * gains))
        (term,) = (t for t in decoder._fitted.model.emission.terms if isinstance(t, Correlated))
        precisions.append((term.whitening[7] ** 2).sum())
    assert precisions[0] < 0.01
    assert_allclose(precisions, precisions[0], rtol=0.01)
