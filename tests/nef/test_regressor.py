import tracemalloc

import nengo
import numpy as np
import pandas as pd
import pytest
from nengo.utils.ensemble import tuning_curves
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman3
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

from skmanifold import NEFEncoder, NEFRegressor, NeuronCountEstimator
from skmanifold.nef.ridge import NOISES

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 2))
Y = np.c_[X[:, 0] * X[:, 1] + 2, np.sin(3 * X[:, 0])]
TYPES = [
    nengo.LIF(),
    nengo.LIFRate(tau_rc=0.05, tau_ref=0, amplitude=0.5),
    nengo.AdaptiveLIF(),
    nengo.RectifiedLinear(),
    nengo.SpikingRectifiedLinear(),
    nengo.Sigmoid(),
    nengo.Tanh(),
    nengo.Izhikevich(),
    nengo.PoissonSpiking(nengo.LIFRate()),
]


@pytest.mark.parametrize("neuron_type", TYPES, ids=repr)
def test_rates_equal_nengos(neuron_type):
    with nengo.Network(seed=0) as network:
        ensemble = nengo.Ensemble(20, 2, radius=1.5, neuron_type=neuron_type)
    with nengo.Simulator(network, progress_bar=False) as simulator:
        built, expected = simulator.data[ensemble], tuning_curves(ensemble, simulator, X[:40])[1]
    encoder = NEFEncoder(
        20, neuron_type, built.max_rates, built.intercepts, 3 * built.encoders, 1.5
    )
    assert_allclose(encoder.fit_transform(X[:40]), expected, rtol=1e-9, atol=1e-9)
    assert encoder.get_feature_names_out()[-1] == "nefencoder19"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"neuron_type": nengo.Direct()}, "Direct has none"),
        ({"max_rates": nengo.dists.Uniform(400, 600)}, "max_rates .* impossible for LIF"),
        ({"max_rates": 100, "neuron_type": nengo.Sigmoid()}, "impossible for Sigmoid"),
        ({"max_rates": -5, "neuron_type": nengo.RectifiedLinear()}, "impossible"),
        ({"intercepts": 1.0}, "intercepts must be below 1"),
        ({"encoders": np.ones((3, 2))}, "encoders must be"),
        ({"n_neurons": 10**9}, "n_neurons must be"),
        ({"noise": "best"}, "noise must be"),
        ({"solver": "lstsq"}, "solver must be"),
    ],
)
def test_what_cannot_be_is_refused_by_name(parameters, message):
    with pytest.raises(ValueError, match=message):
        NEFRegressor(**{"n_neurons": 50, **parameters}).fit(X, Y)


@pytest.mark.parametrize("n_neurons", [60, 500])
def test_decoders_equal_nengos_and_ridges(n_neurons):
    model = NEFRegressor(n_neurons, noise=0.05, fit_intercept=False, random_state=0).fit(X, Y)
    rates, weights = model.activities(X), RNG.uniform(0.1, 3, 300)
    assert_allclose(model.decoders_, nengo.solvers.LstsqL2(reg=0.05)(rates, Y)[0], atol=1e-11)
    ridge = Ridge(weights.sum() * (0.05 * rates.max()) ** 2).fit(rates, Y, weights)
    assert_allclose(
        model.set_params(fit_intercept=True).fit(X, Y, weights).predict(X), ridge.predict(rates)
    )


@pytest.mark.parametrize("n_neurons", [60, 500])
def test_auto_noise_is_the_leave_one_out_choice(n_neurons):
    y = Y[:, 1] + np.random.default_rng(1).standard_normal(300)
    model = NEFRegressor(n_neurons, random_state=0).fit(X, y)
    rates = model.activities(X)
    ridge = RidgeCV(300 * (NOISES * rates.max()) ** 2).fit(rates, y)
    assert model.noise_ > NOISES[0]
    assert_allclose(model.predict(X), ridge.predict(rates))


def test_a_large_fit_is_accurate_and_does_not_hold_its_rates():
    inputs = np.random.default_rng(0).uniform(-1, 1, (200_000, 2))
    y = inputs.prod(axis=1)
    tracemalloc.start()
    model = NEFRegressor(300, noise=0.03, random_state=0).fit(inputs, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 300 * 8 / 4
    rates = model.activities(inputs)
    exact = Ridge(200_000 * (0.03 * rates.max()) ** 2).fit(rates, y).predict(rates)
    assert_allclose(model.predict(inputs), exact, atol=1e-3)


@pytest.mark.parametrize(
    "solver", [nengo.solvers.LstsqL2(reg=0.02), nengo.solvers.NnlsL2(reg=0.02)]
)
def test_a_solver_takes_the_place_of_noise(solver):
    model = NEFRegressor(200, solver=solver, random_state=0).fit(X, Y)
    assert model.noise_ is None
    assert model.score(X, Y) > 0.8
    assert (model.decoders_.min() >= 0) == isinstance(solver, nengo.solvers.Nnls)


@pytest.mark.parametrize(
    ("data", "least"),
    [
        (make_friedman1(3000, noise=1, random_state=0), 0.9),
        (make_friedman3(1000, random_state=0), 0.85),
        (load_diabetes(return_X_y=True), None),
    ],
)
def test_default_settings_on_tabular_data(data, least):
    least = least or cross_val_score(RidgeCV(), *data, cv=3).mean() - 0.02
    assert cross_val_score(NEFRegressor(random_state=0), *data, cv=3).mean() >= least


def test_lab_forms_of_the_input_change_nothing():
    model, lost = NEFRegressor(100, random_state=0), Y.copy()
    expected = model.fit(X, Y).predict(X)
    for form in (
        X * [1e-6, 1e3] + [0, 500_000],
        sparse.csr_array(X),
        pd.DataFrame(X, columns=["a", "b"]),
        X.astype("f4"),
    ):
        assert_allclose(model.fit(form, Y).predict(form), expected, atol=1e-4)
    lost[::10] = np.nan
    assert model.fit(X, lost).score(X, Y) > 0.97
    assert model.set_aside_ == {"missing_labels": 30, "glitched_labels": 0}
    constant = model.fit(np.c_[X, np.zeros(300)], Y)
    assert_allclose(
        constant.predict(np.c_[X, np.full(300, 9)]), constant.predict(np.c_[X, np.zeros(300)])
    )


def test_the_exported_network_spikes_to_the_prediction():
    inputs, y = make_friedman3(1000, random_state=0)
    model = NEFRegressor(random_state=0).fit(inputs, y)
    with nengo.Network(seed=0) as network:
        network.config[nengo.Ensemble].radius = 5
        population = model.to_nengo()
        nengo.Connection(
            nengo.Node(nengo.processes.PresentInput(inputs[:8], 0.25)),
            population.input,
            synapse=None,
        )
        probe = nengo.Probe(population.output)
    with nengo.Simulator(network, progress_bar=False) as simulator:
        simulator.run(2)
    averaged = simulator.data[probe].reshape(8, 250)[:, 50:].mean(axis=1)
    assert_allclose(averaged, model.predict(inputs[:8]), atol=0.05 * y.std())


def test_all_three_join_a_search_beside_ridge():
    grid = [
        {
            "encode": ["passthrough"],
            "decode": [RidgeCV(), NEFRegressor(100), NeuronCountEstimator(0.01)],
        },
        {"encode__n_neurons": [100]},
    ]
    search = GridSearchCV(Pipeline([("encode", NEFEncoder()), ("decode", RidgeCV())]), grid, cv=2)
    ridge, *others = search.fit(X, Y[:, 0]).cv_results_["mean_test_score"]
    assert ridge < 0.1 < 0.85 < min(others)


def test_an_enclosing_networks_defaults_change_nothing():
    model, outputs = NEFRegressor(60, random_state=0).fit(X, Y), []
    for others in (False, True):
        with nengo.Network(seed=0) as network:
            if others:
                network.config[nengo.Connection].transform = -1
                network.config[nengo.Connection].learning_rule_type = nengo.PES()
                network.config[nengo.Ensemble].noise = nengo.processes.WhiteNoise()
            population = model.to_nengo(seed=0)
            probe = nengo.Probe(population.output)
        with nengo.Simulator(network, progress_bar=False) as simulator:
            simulator.run(0.05)
        outputs.append(simulator.data[probe])
    assert_allclose(*outputs)


@pytest.mark.parametrize("kind", [nengo.AdaptiveLIF(), nengo.LIF(tau_ref=0)], ids=repr)
def test_an_export_that_cannot_match_says_so(kind):
    with pytest.warns(UserWarning, match="will not match predict"):
        NEFRegressor(20, neuron_type=kind).fit(X, Y).to_nengo()


def test_neurons_that_never_fire_are_refused_as_nengo_refuses_them():
    silent = {"radius": 10, "intercepts": nengo.dists.Uniform(0.5, 0.9)}
    for model in (NEFRegressor(20, **silent), NeuronCountEstimator(max_neurons=200, **silent)):
        with pytest.raises(ValueError, match="No neuron fires"):
            model.fit(X, Y)


@pytest.mark.parametrize(("n_columns", "degrees"), [(2, 2.0), (120, 1e6)])
def test_a_line_through_long_tails_or_many_columns(n_columns, degrees):
    rng = np.random.default_rng(0)
    inputs = rng.standard_t(degrees, (1200, n_columns))
    y = inputs @ rng.normal(size=n_columns)
    model = NEFRegressor(400, random_state=rng).fit(inputs[:900], y[:900])
    assert model.score(inputs[900:], y[900:]) > 0.95
