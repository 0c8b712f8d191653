import pickle
import warnings
from copy import deepcopy

import nengo
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skmanifold import NEFRegressor, NeuronCountEstimator, nef
from skmanifold.nef.spikes import Spikes

LINE = np.random.default_rng(0).uniform(-1, 1, (600, 1))
SWEEP = 2 * np.abs(2 * (np.arange(4000)[:, None] / 2000 % 1) - 1) - 1
SLOW = nengo.dists.Uniform(20, 40)


def simulated(regressor, function, synapse, path=SWEEP):
    with nengo.Network(seed=0) as model:
        network = regressor.to_nengo()
        source = nengo.Node(nengo.processes.PresentInput(path, 0.001))
        nengo.Connection(source, network.input, synapse=None)
        probe = nengo.Probe(network.output)
    with nengo.Simulator(model, progress_bar=False, optimize=False) as simulator:
        simulator.run(len(path) / 1000)
    errors = nengo.Lowpass(synapse).filt(simulator.data[probe] - function(path), y0=0)
    return np.mean(errors[150:] ** 2)


@pytest.mark.parametrize("rate", [10, 60, 300])
@pytest.mark.parametrize("kind", [nengo.LIF(), nengo.PoissonSpiking(nengo.LIFRate())], ids=str)
def test_the_variance_is_that_of_a_filtered_train(kind, rate):
    rng, t = np.random.default_rng(0), np.arange(200_001) * 1e-4
    regular = np.diff(np.floor(t * rate * 1.0137))
    train = regular if type(kind) is nengo.LIF else rng.poisson(rate * 1e-4, len(regular))
    filtered = lfilter([1 - np.exp(-0.01)], [1, -np.exp(-0.01)], train / 1e-4)[2000:]
    assert Spikes(0.01).variance(kind, np.array(rate)) == pytest.approx(filtered.var(), rel=0.15)


@pytest.mark.parametrize(
    ("target", "synapse", "neurons"),
    [
        (1e-3, 0.005, {}),
        (1e-2, 0.005, {"max_rates": SLOW}),
        (9e-4, 0.05, {"max_rates": SLOW}),
        (3e-3, 0.01, {"neuron_type": nengo.PoissonSpiking(nengo.LIFRate())}),
        (1e-3, 0.005, {"neuron_type": nengo.SpikingRectifiedLinear()}),
    ],
)
def test_a_count_holds_with_spikes(target, synapse, neurons):
    count = NeuronCountEstimator(target, synapse=synapse, random_state=0, **neurons)
    regressor = count.fit(LINE, np.square).regressor_
    assert len(regressor.decoders_) == count.n_neurons_
    each = (regressor.set_params(random_state=seed).fit(LINE, np.square) for seed in range(3))
    error = np.mean([simulated(regressor, np.square, synapse) for regressor in each])
    assert error == pytest.approx(target, rel=0.3)


def test_slow_neurons_cannot_follow_a_moving_input_however_many():
    count = NeuronCountEstimator(1e-4, max_rates=SLOW, synapse=0.05, random_state=0)
    with pytest.warns(UserWarning, match="lag behind"):
        assert count.fit(LINE, np.square).regressor_ is None
    assert count.set_params(speed=0).fit(LINE, np.square).n_neurons_ > 300


def test_a_design_needs_a_fraction_of_the_neurons_and_keeps_to_the_rates():
    def wave(x):
        return np.sin(2 * np.pi * x)

    drawn, designed = (
        NeuronCountEstimator(8e-3, synapse=0.005, design=design, random_state=0).fit(LINE, wave)
        for design in (False, True)
    )
    assert 5 * designed.n_neurons_ < drawn.n_neurons_
    regressor = pickle.loads(pickle.dumps(designed)).regressor_
    assert simulated(regressor, wave, 0.005) < 1.2 * 8e-3
    assert regressor.activities(LINE).max() <= 400


def test_a_design_leaves_alone_what_is_given_and_takes_any_units():
    X = np.random.default_rng(0).uniform([0, -500], [1, 500], (800, 2))
    given = {"encoders": [[1, 1], [-1, -1], [1, -1], [-1, 1]], "max_rates": SLOW, "synapse": 0.1}
    regressor = NEFRegressor(40, design=True, random_state=0, **given).fit(X, np.prod)
    assert_allclose(np.abs(regressor.encoders_), 0.5**0.5)
    assert regressor.activities(X).max() <= 40
    assert regressor.score(X, X.prod(axis=1)) > 0.97


def test_a_count_holds_on_new_points_or_says_that_it_cannot_tell():
    points = nengo.dists.UniformHypersphere().sample(4000, 16, rng=np.random.RandomState(0))
    count, new = NeuronCountEstimator(2e-3, random_state=0), points[2000:]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        count.fit(points[:2000], points[:2000])
    few = deepcopy(count).fit(points[:200], points[:200])
    with pytest.warns(UserWarning, match="50 points are too few"):
        deepcopy(count).fit(points[:50], points[:50])
    for regressor in (count.regressor_, few.regressor_):
        noise = (0.1 * regressor.activities(new).max()) ** 2 * (regressor.decoders_**2).sum() / 16
        error = np.mean((regressor.predict(new) - new) ** 2) + noise
        assert error == pytest.approx(2e-3, rel=0.2)


def test_encoders_that_suit_a_product_lower_its_count():
    X, diagonals = (
        np.random.default_rng(0).uniform(-1, 1, (800, 2)),
        [[1, 1], [-1, -1], [1, -1], [-1, 1]],
    )
    usual, given = (
        NeuronCountEstimator(2e-3, encoders=e, random_state=0).fit(X, np.prod)
        for e in (None, diagonals)
    )
    assert given.n_neurons_ < 0.85 * usual.n_neurons_


def test_a_network_is_sized_and_not_changed():
    with nengo.Network() as model:
        a, b = nengo.Ensemble(50, 2, radius=2, label="a"), nengo.Ensemble(500, 1, label="b")
        with nengo.Network():
            nengo.Ensemble(7, 1)
        nengo.Connection(a[0], b, function=np.square, label="square")
        nengo.Connection(a[1], b)
        nengo.Connection(b.neurons, a.neurons, transform=np.zeros((50, 500)))
        nengo.Probe(b)
    table = pd.DataFrame(nef.size_network(model, 2e-3, synapse=0.005))
    assert list(table.output) == ["square", "probe", ""]
    assert list(table.n_neurons) == [50, 500, 7] == [e.n_neurons for e in model.all_ensembles]
    alone = NeuronCountEstimator(2e-3, synapse=0.005, random_state=0).fit(LINE, LINE).n_neurons_
    assert table.needed[1] == pytest.approx(alone, rel=0.25)
    assert table.needed[0] > 200
    assert table.needed[2] == 0


def test_the_analyses_take_ones_own_curves_and_leave_the_noise_out():
    x = np.linspace(-1, 1, 150)[:, None]
    A = NEFRegressor(80, radius=1, random_state=0).fit(x, x).activities(x)
    basis = nef.population_basis(activities=A)
    assert_allclose(basis.singular_values, np.linalg.svd(A / 150**0.5)[1][:6])
    _, info = nengo.solvers.LstsqL2(reg=0.02)(A, x**2)
    curve = nef.error_curve(x, x**2, [80], 1, 0.02, activities=A, include_noise=False)
    assert curve[0, 0] == pytest.approx(info["rmses"][0] ** 2, rel=0.1)
    noisy, clean = (
        nef.legendre_error_table([40], activities=A, include_noise=n) for n in (True, False)
    )
    assert (noisy > clean).all()
    with pytest.raises(ValueError, match="80 columns"):
        nef.mean_squared_decoders(activities=A)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (NEFRegressor(synapse=5), "in seconds"),
        (NEFRegressor(synapse=nengo.Alpha(0.01)), "Lowpass"),
        (NEFRegressor(synapse=0.01, noise=0.1), "no noise"),
        (NEFRegressor(3000, design=True), "up to 2,000"),
        (NeuronCountEstimator(design=True, neuron_type=nengo.LIFRate()), "neurons that spike"),
        (NeuronCountEstimator(synapse=0.01, method="law"), "knows nothing of spikes"),
    ],
)
def test_settings_that_contradict_are_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(LINE, np.square)
