"""Save one small object of each kind in today's format, with its input and its answers.

Run this once for each new format version. It writes only what its folder lacks, so a fixture that
was released never changes.
"""

import pickle
from pathlib import Path

import joblib
import nengo
import numpy as np
from sklearn.feature_selection import VarianceThreshold
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skmanifold import (
    ManifoldGPDecoder,
    ManifoldGPLVM,
    NEFEncoder,
    NEFRegressor,
    NeuronCountEstimator,
    Posterior,
    Stream,
)
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.datasets import make_population
from skmanifold.manifolds import Circle, Euclidean, Product, Track
from skmanifold.metrics import make_geodesic_scorer
from skmanifold.model_selection import BlockedKFold, Comparison, compare_decoders
from skmanifold.persistence import FORMAT_VERSION
from skmanifold.preprocessing import LagFeatures, MarkClusters
from skmanifold.priors import Empirical
from skmanifold.replay import decode_events

SMALL = {"n_nodes": 60, "n_inducing": 16}
CHAIN = {"prior": Empirical(n_states=30), "correlated_noise": 0.5, "conditional_steps": 2}
BOTH = Product([(Circle(), 1), (Euclidean(), 1)])
TEE = Track([[0, 0], [0, 2], [-1, 2], [2, 2]], [[0, 1], [1, 2], [1, 3]])
TIMES = 0.1 * np.r_[:4, 7:10, :3]


def small(manifold="circle", **parameters):
    return ManifoldGPDecoder(manifold, **{**SMALL, **parameters})


def population(manifold="circle", n_rows=310, n_neurons=6, **settings):
    settings = {"step": 0.4, "peaks": (5, 9), "random_state": 0, **settings}
    return make_population(manifold, n_rows, n_neurons, **settings)


def fitted(estimator, X, y, **arguments):
    """The estimator, fitted to all but the last ten rows, and those rows."""
    return estimator.fit(X[:-10], y[:-10], **arguments), X[-10:]


def with_an_unseen_arc():
    X, y = population(n_rows=510)
    found = fitted(small(prior="brownian"), X, np.where(y > 2.5, y, np.nan))
    assert found[0].calibration_.slip is not None
    return found


def in_five_dimensions():
    X, y = make_population("euclidean", 1510, 40, dimension=5, peaks=(5, 9), random_state=0)
    found = fitted(small("euclidean", prior="brownian", n_inducing=40), X, y)
    assert found[0].calibration_.trend is not None
    return found


def narrowed(keep_mean):
    for seed in range(20):
        data = population(n_rows=610, peaks=(1, 2) if keep_mean else (5, 9), random_state=seed)
        found = fitted(small(prior="uniform", tempering=0.2), *data)
        if found[0].calibration_.power > 1 and found[0].calibration_.keep_mean == keep_mean:
            return found
    raise AssertionError("no seed gave this calibration")


def widened(inference):
    X, y = population(n_rows=610)
    y = y + 0.1 * np.random.default_rng(0).standard_t(2, len(y)).clip(-9, 9)
    found = fitted(small(prior="brownian", inference=inference), np.tile(X, 3), y)
    assert found[0].calibration_.tail > 0
    return found


def midway(estimator, X, y):
    """A stream that has taken five bins."""
    stream = estimator.fit(X[:-15], y[:-15]).stream()
    for x in X[-15:-10]:
        stream.step(x)
    return stream, X[-10:]


def adapted():
    """To a unit that is lost and one that fires more, with rows that wait and an anchor."""
    X, y = population(n_rows=910)
    decoder = (
        small(**CHAIN).fit(X[:500], y[:500]).partial_fit((later := X * [0, 4, 1, 1, 1, 1])[500:-10])
    )
    assert decoder._memory.anchor
    return decoder, later[-10:]


def believed(estimator):
    estimator, X = fitted(estimator, *population())
    return estimator.predict_posterior(X)[2:], X


def replayed():
    decoder, X = fitted(small(**CHAIN), *population())
    return decode_events(decoder, X.reshape(2, 5, -1), 0.02, 0).posterior, X


def clustered():
    marks = np.random.default_rng(0).uniform(0, 100, (200, 4))
    return MarkClusters(3).fit(marks, np.arange(200) % 2), marks[:20]


def searched():
    pipeline = make_pipeline(VarianceThreshold(), small(prior="uniform"))
    grid = {"manifoldgpdecoder__prior": ["occupancy", Empirical(n_states=20)]}
    search = GridSearchCV(
        pipeline, grid, scoring=make_geodesic_scorer("circle"), cv=BlockedKFold(2)
    )
    return fitted(search, *population())


def compared():
    X, y = population()
    ridge = ManifoldTargetRegressor(Ridge(), "circle")
    return compare_decoders({"ridge": ridge}, X, y, "circle"), X[-10:]


LINE = np.linspace(-1, 1, 60)[:, None]
CASES = {
    "decoder": lambda: fitted(
        small(likelihood="negative_binomial", prior="brownian"), *population()
    ),
    "decoder_chain": lambda: fitted(small(**CHAIN), *population()),
    "decoder_product": lambda: fitted(
        small(BOTH, likelihood="zero_inflated_poisson", prior="uniform"), *population(BOTH)
    ),
    "decoder_rotations": lambda: fitted(
        small("so3", likelihood="gaussian", prior="autoregressive"), *population("so3")
    ),
    "decoder_auto": lambda: fitted(small(prior="auto"), *population(), times=0.1 * np.arange(300)),
    "decoder_history": lambda: fitted(small(tempering=0.6, **CHAIN), *population()),
    "decoder_sphere": lambda: fitted(
        small("sphere", kernel=Matern(1.0), prior="brownian", inference="grid"),
        *population("sphere"),
    ),
    "decoder_torus": lambda: fitted(
        small("torus", prior="occupancy", correlated_noise=0.5, inference="gaussian"),
        *population("torus"),
    ),
    "decoder_track": lambda: fitted(small(TEE, prior="switching"), *population(TEE)),
    "decoder_adapted": adapted,
    "decoder_slip": with_an_unseen_arc,
    "decoder_trend": in_five_dimensions,
    "decoder_narrowed": lambda: narrowed(keep_mean=False),
    "decoder_narrowed_in_place": lambda: narrowed(keep_mean=True),
    "decoder_widened": lambda: widened("grid"),
    "decoder_widened_gaussian": lambda: widened("gaussian"),
    "stream": lambda: midway(small(**CHAIN), *population()),
    "stream_gaussian": lambda: midway(small(prior="autoregressive"), *population()),
    "stream_lagged": lambda: midway(small(prior="brownian", lag=2), *population()),
    "posterior": lambda: believed(small(**CHAIN)),
    "posterior_gaussian": lambda: believed(small(prior="autoregressive")),
    "posterior_of_events": replayed,
    "gplvm": lambda: fitted(ManifoldGPLVM("circle"), population()[0], np.full(310, np.nan)),
    "marks": clustered,
    "search": searched,
    "comparison": compared,
    "encoder": lambda: fitted(NEFEncoder(20, random_state=0), *population()),
    "regressor": lambda: fitted(NEFRegressor(20, random_state=0), *population()),
    "regressor_relu": lambda: fitted(
        NEFRegressor(
            20,
            neuron_type=nengo.RectifiedLinear(),
            max_rates=nengo.dists.Uniform(50, 100),
            solver=nengo.solvers.LstsqL2(),
            random_state=0,
        ),
        *population(),
    ),
    "count": lambda: fitted(NeuronCountEstimator(5.0, random_state=0), *population()),
    "count_designed": lambda: fitted(
        NeuronCountEstimator(0.01, design=True, random_state=0), LINE, LINE[:, 0] ** 2
    ),
    "count_law": lambda: fitted(
        NeuronCountEstimator(0.01, method="law", random_state=0), LINE, LINE[:, 0] ** 2
    ),
    "target_regressor": lambda: fitted(ManifoldTargetRegressor(Ridge(), "circle"), *population()),
    "lags": lambda: fitted(LagFeatures(), *population()),
}


def answers(saved, X):
    """All that is compared. The oldest fixtures hold only the first."""
    if isinstance(saved, Comparison):
        return {"expected": saved.errors["ridge"]}
    if isinstance(saved, MarkClusters):
        return {"expected": np.concatenate(saved.split(np.arange(20), X, np.arange(20) % 2))}
    if isinstance(saved, Stream):
        bins = [saved.step(x) for x in X]
        return {"expected": [b.mean for b in bins], "std": [b.std for b in bins]}
    if isinstance(saved, Posterior):
        return {"expected": saved.mean, "std": saved.std, "elbo": saved.elbo}
    found = {"expected": (getattr(saved, "predict", None) or saved.transform)(X)}
    if isinstance(saved, ManifoldGPDecoder):
        gappy = np.where(np.eye(*X.shape, dtype=bool), np.nan, X)
        gappy[8] = 5000  # an artefact
        modes = {
            "plain": {"X": X},
            "gappy": {"X": gappy, "times": TIMES},
            "causal": {"X": X, "causal": True},
            "occupancy": {"X": X, "prior": "occupancy"},
            "momentum": {"X": X, "prior": "autoregressive"},
            "longer": {"X": 2 * X + np.eye(*X.shape), "exposure": 2},
        }
        if not saved.manifold_.smooth:
            del modes["momentum"]
        for name, arguments in modes.items():
            posterior = saved.predict_posterior(**arguments)
            found[f"{name}_mean"], found[f"{name}_std"] = posterior.mean, posterior.std
            found[f"{name}_density"] = posterior.log_density(found["expected"])
            found[f"{name}_elbo"] = posterior.elbo
        found["curves"] = saved.tuning_curves(found["expected"], return_std=True)
    return found


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, make in CASES.items():
        if not (folder / f"{name}.npz").exists():
            saved, X = make()
            if name == "search":
                joblib.dump(saved, folder / f"{name}.joblib")
            else:
                (folder / f"{name}.pickle").write_bytes(pickle.dumps(saved, protocol=4))
            np.savez_compressed(folder / f"{name}.npz", X=X, **answers(saved, X))
