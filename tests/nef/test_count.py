import nengo
import numpy as np
import pytest
from nengo.builder.ensemble import get_activities
from nengo.dists import Uniform, UniformHypersphere
from numpy.testing import assert_allclose

from skmanifold import NeuronCountEstimator
from skmanifold.nef import (
    Law,
    error_curve,
    fit_law,
    legendre_error_table,
    legendre_likeness,
    mean_squared_decoders,
    population_basis,
    singular_value_growth,
)

LINE = np.linspace(-1, 1, 301)[:, None]
DISC = UniformHypersphere().sample(300, 2, rng=np.random.RandomState(0))
X = LINE[:, 0]


def errors_in_nengo(count, inputs, y, **neurons):
    """Of a hundred ensembles from nengo's own builder and solver."""
    with nengo.Network(seed=1) as network:
        for _ in range(100):
            nengo.Ensemble(
                count.n_neurons_, inputs.shape[1], count.radius_, n_eval_points=9, **neurons
            )
    model, y, errors = nengo.builder.Model(), y.reshape(len(y), -1), []
    model.build(network)
    for ensemble in network.ensembles:
        rates = get_activities(model.params[ensemble], ensemble, inputs)
        decoders = nengo.solvers.LstsqL2(reg=count.noise)(rates, y)[0]
        noise = (count.noise * rates.max()) ** 2 * (decoders**2).sum(axis=0).mean()
        errors.append(np.mean((rates @ decoders - y) ** 2) + noise)
    return np.array(errors)


@pytest.mark.parametrize(
    ("inputs", "y", "settings", "neurons"),
    [
        (LINE, X**2, {}, {}),
        (LINE, -np.abs(X), {"noise": 0.05, "target_mse": 3e-4}, {}),
        (LINE, np.sin(4 * X), {"noise": 0.01}, {}),
        (
            LINE,
            np.exp(X),
            {"noise": 0.2, "target_mse": 1e-2},
            {"neuron_type": nengo.RectifiedLinear()},
        ),
        (LINE, X**3, {}, {"max_rates": Uniform(30, 80), "intercepts": Uniform(-0.9, 0.8)}),
        (LINE, X**2, {"target_mse": 5e-3}, {"neuron_type": nengo.Sigmoid()}),
        (5 + 3 * LINE, X, {"target_mse": 1e-2}, {}),
        (DISC, np.c_[DISC.prod(axis=1), DISC[:, 0]], {}, {}),
    ],
)
def test_the_count_meets_its_target_in_nengo(inputs, y, settings, neurons):
    count = NeuronCountEstimator(random_state=0, **settings, **neurons).fit(inputs, y)
    assert errors_in_nengo(count, inputs, y, **neurons).mean() == pytest.approx(
        count.target_mse, rel=0.12
    )
    assert 0.9 * count.target_mse < count.mse_ <= count.target_mse
    assert np.mean((count.predict(inputs) - y) ** 2) <= 0.1 * count.target_mse


@pytest.mark.parametrize("y", [X**2, np.abs(X - 0.3)])
def test_nine_populations_in_ten_meet_the_target(y):
    count = NeuronCountEstimator(quantile=0.9, random_state=0).fit(LINE, y)
    assert 0.83 <= (errors_in_nengo(count, LINE, y) <= 1e-3).mean() <= 0.97


def test_more_jobs_give_the_same_answer():
    one, two = (NeuronCountEstimator(n_jobs=n, random_state=3).fit(LINE, X**3) for n in (1, 2))
    assert (one.n_neurons_, one.mse_) == (two.n_neurons_, pytest.approx(two.mse_))


def test_the_law_gives_the_published_count_for_either_sign():
    for sign in (1, -1):
        count = NeuronCountEstimator(method="law", intercepts=Uniform(-1, 1), random_state=0).fit(
            LINE, sign * X**2
        )
        assert abs(count.n_neurons_ - 249) <= 15
        assert_allclose(count.legendre_coef_, sign * np.array([1 / 3, 0, 2 / 3]), atol=1e-9)
    assert_allclose(count.law_[1:5], [-0.731, -6.08, 3.01, 1.64], rtol=0.06)
    with pytest.raises(ValueError, match="one variable"):
        count.fit(DISC, DISC[:, 0])


def test_a_step_is_out_of_reach():
    with pytest.warns(UserWarning, match="No count up to max_neurons=20,000"):
        count = NeuronCountEstimator(max_neurons=20_000, random_state=0).fit(LINE, np.sign(X))
    assert count.n_neurons_ is None
    assert count.mse_ == pytest.approx(
        error_curve(LINE, np.sign(X), [20_000], 2, random_state=1).mean(), rel=0.1
    )


def test_basis_functions_are_like_legendres_and_grow_as_the_root_of_n():
    assert (
        legendre_likeness(population_basis(2000, 5, random_state=0, intercepts=Uniform(-1, 1)))
        > 0.93
    ).all()
    assert_allclose(
        singular_value_growth([100, 400, 1600, 6400], 4, random_state=0)[1], 0.5, atol=0.04
    )


def test_errors_fall_as_one_over_n_and_decoders_as_its_square():
    table = legendre_error_table([200, 800], 3, random_state=0)
    assert_allclose(table[:3, 0] / table[:3, 1], 4, rtol=0.1)
    assert (np.diff(table[1:], axis=0) > 0).all()
    squares = mean_squared_decoders([200, 800], 1, random_state=0)
    assert_allclose(squares[:, 0] / squares[:, 1], 16, rtol=0.12)


def test_the_law_is_recovered_from_its_own_table():
    law, sizes = Law(0.01, -0.7, -6.0, 3.0, 1.6, -0.68, -6.3), [50, 200, 900]
    assert_allclose(fit_law(law.mse(np.arange(7)[:, None], sizes), sizes), law, rtol=1e-5)
