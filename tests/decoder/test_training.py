import numpy as np
import pytest

from skmanifold.decoder.fitting.training import Training
from skmanifold.manifolds import Euclidean


@pytest.mark.parametrize(("n_rows", "n_folds"), [(1000, 5), (8000, 3), (20_000, 1)])
def test_no_fold_is_fitted_to_the_rows_that_it_decodes(n_rows, n_folds):
    column = np.zeros((n_rows, 1))
    training = Training(
        Euclidean(), column, column, np.ones(n_rows), np.ones(n_rows), column[:, :0]
    )
    folds = training.joined(training.folds(1500, 8))
    assert len(folds) == n_folds
    for fold in folds:
        assert not fold.weights[fold.rows].any()
        assert fold.weights.sum() >= min(0.8 * n_rows, 4800)
        assert np.isinf(fold.steps[np.diff(fold.rows, prepend=-2) != 1]).all()
