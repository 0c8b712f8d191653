"""The NEF estimators against ridge, against nengo's builder, and against nengo's own errors."""

from collections.abc import Iterator
from functools import partial

import nengo
import numpy as np
from nengo.builder.ensemble import get_activities
from sklearn.datasets import load_diabetes, make_friedman1, make_friedman3
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score

from benchmarks.report import seconds, table
from skmanifold import NEFRegressor, NeuronCountEstimator
from skmanifold.nef.law import ORDER, SIZES

X = np.linspace(-1, 1, 500)[:, None]
FUNCTIONS = {
    "x²": X**2,
    "-abs(x - 0.4)": -np.abs(X - 0.4),
    "cos 5x": np.cos(5 * X),
    "max(x, 0)": X.clip(0),
}
NEURONS = {
    "LIF, noise 0.1": (0.1, {}),
    "LIF, 0.02": (0.02, {}),
    "LIF at 50-100 Hz, 0.1": (0.1, {"max_rates": nengo.dists.Uniform(50, 100)}),
    "ReLU, 0.05": (0.05, {"neuron_type": nengo.RectifiedLinear()}),
}


def errors_in_nengo(
    n_neurons: int, y: np.ndarray, noise: float, n_populations: int, **neurons: object
) -> np.ndarray:
    """Of ensembles from nengo's own builder and solver: (populations, outputs)."""
    errors = []
    for seed in range(n_populations):
        with nengo.Network(seed=seed) as network:
            ensemble = nengo.Ensemble(n_neurons, 1, **neurons)
        model = nengo.builder.Model()
        model.build(network)
        rates = get_activities(model.params[ensemble], ensemble, X)
        decoders, info = nengo.solvers.LstsqL2(reg=noise)(rates, y)
        errors.append(info["rmses"] ** 2 + (noise * rates.max()) ** 2 * (decoders**2).sum(axis=0))
    return np.array(errors)


def published_procedure() -> None:
    """The table that the published law is fitted to, from ten ensembles for each entry."""
    for polynomial in np.polynomial.legendre.legvander(X[:, 0], ORDER).T:
        for n_neurons in SIZES:
            errors_in_nengo(n_neurons, polynomial[:, None], 0.1, 10)


def run() -> Iterator[str]:
    data = {
        "make_friedman1, 3,000 rows, noise 1": make_friedman1(3000, noise=1, random_state=7),
        "make_friedman3, 1,000 rows": make_friedman3(1000, random_state=7),
        "diabetes": load_diabetes(return_X_y=True),
    }
    models = NEFRegressor(random_state=7), RidgeCV()
    rows = [
        [name, *(cross_val_score(m, *xy, cv=3).mean() for m in models)] for name, xy in data.items()
    ]
    yield table(["R² over three folds", "NEFRegressor", "RidgeCV"], rows)

    rows = []
    for name, y in FUNCTIONS.items():
        rows.append([name])
        for noise, neurons in NEURONS.values():
            n = NeuronCountEstimator(2e-3, noise, random_state=7, **neurons).fit(X, y).n_neurons_
            rows[-1].append(
                f"{n}: {errors_in_nengo(n, y, noise, 100, **neurons).mean() / 2e-3 - 1:+.0%}"
            )
        n = NeuronCountEstimator(2e-3, quantile=0.9, random_state=7).fit(X, y).n_neurons_
        rows[-1].append(f"{n}: {(errors_in_nengo(n, y, 0.1, 100) <= 2e-3).mean():.0%} meet it")
    yield table(["count: error over target", *NEURONS, "quantile 0.9"], rows)

    points = nengo.dists.UniformHypersphere().sample(30_000, 8, rng=np.random.RandomState(7))
    values = points[:, :1] * points[:, 1:2]
    with nengo.Network() as network:
        ensemble = nengo.Ensemble(2000, 8, eval_points=points)
        nengo.Connection(ensemble, nengo.Node(size_in=1), function=values, eval_points=points)
    pairs = {
        "2,000 neurons on 30,000 points in 8 dimensions": (
            partial(NEFRegressor(2000, noise=0.1).fit, points, values),
            lambda: nengo.builder.Model().build(network),
        ),
        "the count for x², or the law's table": (
            partial(NeuronCountEstimator().fit, X, X**2),
            published_procedure,
        ),
    }
    times = {name: (seconds(ours), seconds(theirs, 2)) for name, (ours, theirs) in pairs.items()}
    yield table(
        ["CPU seconds", "ours", "in nengo", "times as fast"],
        [[name, a, b, b / a] for name, (a, b) in times.items()],
    )
    wide = {"intercepts": nengo.dists.Uniform(-1, 1), "random_state": 7}
    law, true = (
        NeuronCountEstimator(method=m, **wide).fit(X, X**2).n_neurons_ for m in ("law", "auto")
    )
    yield (
        f"For x² at 0.001 with intercepts ``Uniform(-1, 1)``, the law gives {law} neurons\n"
        f"and the true count is {true}.\n"
    )
