import numpy as np
import pandas as pd
import pytest

from skmanifold.preprocessing import LagFeatures


@pytest.mark.parametrize("times", [[0, 1, 2, 10, 11], [0, 1, 2, 0, 1]])
def test_no_lag_crosses_a_gap_or_a_restart(times):
    lagged = LagFeatures(1, 2).fit_transform(np.arange(5)[:, None], times=times)
    assert lagged.tolist() == [[0, 0, 1, 2], [0, 1, 2, 2], [1, 2, 2, 2], [3, 3, 4, 4], [3, 4, 4, 4]]


def test_names_follow_the_columns():
    lags = LagFeatures(1, 0).set_output(transform="pandas")
    frame = lags.fit_transform(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    assert frame.iloc[1].to_dict() == {"a[t-1]": 1, "b[t-1]": 3, "a[t+0]": 2, "b[t+0]": 4}
