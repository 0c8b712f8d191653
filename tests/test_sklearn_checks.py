from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from skmanifold import (
    ManifoldGPDecoder,
    ManifoldGPLVM,
    NEFEncoder,
    NEFRegressor,
    NeuronCountEstimator,
)
from skmanifold.compose import ManifoldTargetRegressor
from skmanifold.preprocessing import LagFeatures

SEQUENCE = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "rows are a sequence",
)
WEIGHTS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "settings are chosen on rows, not on their repeats",
)


def expected_failures(estimator):
    if isinstance(estimator, ManifoldGPDecoder):
        temporal = SEQUENCE if estimator.prior != "uniform" else {}
        return {
            "check_regressors_no_decision_function": "it has predict_proba",
            **WEIGHTS,
            **temporal,
        }
    return {NEFRegressor: WEIGHTS, LagFeatures: SEQUENCE, ManifoldGPLVM: SEQUENCE}.get(
        type(estimator), {}
    )


@parametrize_with_checks(
    [
        ManifoldGPDecoder(),
        ManifoldGPDecoder(prior="uniform"),
        ManifoldGPDecoder(prior="brownian", likelihood="poisson"),
        ManifoldGPLVM(),
        NEFEncoder(),
        NEFRegressor(),
        NeuronCountEstimator(max_neurons=2000),
        ManifoldTargetRegressor(Ridge()),
        LagFeatures(),
    ],
    expected_failed_checks=expected_failures,
)
def test_check_estimator(estimator, check):
    check(estimator)
