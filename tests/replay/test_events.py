import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skmanifold import ManifoldGPDecoder
from skmanifold.plotting import EventsDisplay
from skmanifold.preprocessing import bin_spikes
from skmanifold.replay import decode_events, find_bursts
from skmanifold.replay.evidence import rates_in_events
from skmanifold.replay.routes import Routes

N, STEP = 60, 0.15


def fire(angles, rng, gain=1.0):
    fields = np.exp(6 * np.cos(angles[..., None] - np.linspace(0, 6.1, 30)) - 6)
    return rng.poisson(gain * (2 * fields + 0.02))


@pytest.fixture(scope="module")
def laps():
    """A decoder of laps that all go one way round, in bins of 0.2 s."""
    rng = np.random.default_rng(0)
    y = rng.uniform(0.5 * STEP, 1.5 * STEP, 2000).cumsum() % (2 * np.pi)
    decoder = ManifoldGPDecoder("circle", prior="empirical")
    return decoder.fit(fire(y, rng), y, times=0.2 * np.arange(2000))


def make_events(gain=1.0, pace=1):
    """N paths, of which every other is reversed; N places; and N of noise."""
    rng, signs = np.random.default_rng(1), np.resize([1, -1], (N, 1))
    paths = rng.uniform(0, 7, (N, 1)) + signs * pace * STEP * np.arange(12)
    angles = np.vstack([paths, rng.uniform(0, 7, (N, 1)) + 0 * paths, rng.uniform(0, 7, (N, 12))])
    return fire(angles, rng, gain), angles % (2 * np.pi)


@pytest.mark.parametrize(("gain", "pace"), [(0.6, 2), (3, 1)])
def test_kinds_speeds_and_directions_are_found_at_any_rate(laps, gain, pace):
    events, angles = make_events(gain, pace)
    result = decode_events(laps, events, 0.02, 0, n_shuffles=49)
    assert (result.probability.argmax(axis=1) == np.repeat(range(3), N)).mean() > 0.9
    assert np.median(result.speed[:N]) == pytest.approx(pace * STEP / 0.02, rel=0.2)
    assert (result.reversed[:N] == np.resize([False, True], N)).mean() > 0.9
    assert (result.p_value[:N] < 0.05).mean() > 0.9
    assert (result.p_value[N:] < 0.05).mean() <= 0.1
    assert result.posterior.covers(angles).mean() > 0.8


def test_events_of_any_length_keep_their_order_and_shape(laps):
    events = [event[: 12 - i % 12] for i, event in enumerate(make_events()[0][::6])]
    result, backward = (decode_events(laps, e, 0.02, n_shuffles=0) for e in (events, events[::-1]))
    assert_allclose(result.probability, backward.probability[::-1], atol=1e-4)
    assert [len(mean) for mean in result.posterior.mean] == [len(event) for event in events]
    page = EventsDisplay.from_estimator(laps, events, result, which=[2, 0])
    page.figure_.canvas.draw()
    assert [panel.density.shape[0] for panel in page.panels] == [10, 12]
    assert_allclose(page.panels[0].density.sum(axis=1), 1, rtol=1e-3)
    plt.close("all")


@pytest.mark.parametrize("prior", ["brownian", "autoregressive", "switching"])
def test_a_decoder_without_a_chain_serves_too(prior):
    rng = np.random.default_rng(0)
    y = rng.normal(0, STEP, 3000).cumsum() % (2 * np.pi)
    decoder = ManifoldGPDecoder("circle", prior=prior).fit(fire(y, rng), y)
    kinds = decode_events(decoder, make_events(2)[0], 0.02, n_shuffles=0).probability.argmax(axis=1)
    assert (kinds == np.repeat(range(3), N)).mean() > 0.8


def test_what_is_not_events_in_seconds_is_refused(laps):
    events = make_events()[0]
    with pytest.raises(ValueError, match="events must be"):
        decode_events(laps, events[0], 0.02)
    with pytest.raises(ValueError, match="in seconds"):
        decode_events(laps, events, 20)


def test_real_bursts_are_paths_more_often_than_their_shuffles(recording):
    data, rng = recording("ca1_bond"), np.random.default_rng(0)
    decoder = ManifoldGPDecoder().fit(data["X"], data["y"], times=data["times"])
    rest = [np.repeat(data["times_rest"], unit) for unit in data["X_rest"].T]
    events = bin_spikes(rest, 0.02, find_bursts(rest), split=True)[0]
    real, shuffled = (
        (decode_events(decoder, each, 0.02, 0, n_shuffles=39).p_value < 0.05).mean()
        for each in (events, [rng.permutation(event) for event in events])
    )
    assert real > 0.15
    assert shuffled < 0.07


def test_each_cell_has_its_own_gain_in_events(laps):
    routes, gains = Routes.of(laps._fitted), np.resize([3, 0.5, 1], 30)
    counts = fire(make_events()[1].ravel(), np.random.default_rng(2), gains).astype(float)
    found = rates_in_events(routes, counts).mean(axis=0) / routes.rates.mean(axis=0)
    assert_allclose(found, gains, rtol=0.35)
    decode_events(
        laps, counts.reshape(-1, 12, 30)[:2], 0.02, np.random.RandomState(0), n_shuffles=1
    )
