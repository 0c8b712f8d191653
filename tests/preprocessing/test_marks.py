import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import mean_geodesic_error
from skmanifold.preprocessing import MarkClusters, bin_spikes


def test_unsorted_spikes_decode_nearly_as_well_as_sorted_ones():
    (X, y), rng = make_population("circle", 3000, 18, random_state=0), np.random.default_rng(0)
    rows, units = (index.repeat(X[X > 0]) for index in np.nonzero(X))
    marks = rng.uniform(50, 200, (18, 4))[units] + rng.normal(0, 10, (len(units), 4))
    electrodes, times = np.array(["a", "b", "c"])[units % 3], rows + rng.random(len(rows))
    marks[electrodes == "a", 0], marks[electrodes == "b", 1], marks[:, 3] = (
        0,
        np.nan,
        1e4 * rng.uniform(50, 200, len(marks)),
    )
    clusters = MarkClusters().fit(marks[rows < 2000], electrodes[rows < 2000])
    unsorted = bin_spikes(clusters.split(times, marks, electrodes), 1, [0, 3000])[0]
    assert unsorted.shape[1] == len(clusters.unit_electrodes_)
    assert_array_equal(
        unsorted[:, clusters.unit_electrodes_ == "b"].sum(axis=1), X[:, 1::3].sum(axis=1)
    )
    decoder = ManifoldGPDecoder("circle", prior="brownian")
    ours, best = (
        mean_geodesic_error(y[2000:], decoder.fit(A[:2000], y[:2000]).predict(A[2000:]), "circle")
        for A in (unsorted, X)
    )
    assert ours < 1.25 * best


def test_electrodes_with_few_spikes_or_none():
    marks, electrodes = np.random.default_rng(0).uniform(-200, -50, (1002, 4)), [5] * 1000 + [9, 2]
    clusters = MarkClusters().fit(marks, electrodes)
    assert list(np.unique(clusters.unit_electrodes_, return_counts=True)[1]) == [1, 9, 1]
    trains = clusters.split([1, 2, 3], marks[:3], [9, 9, 77])
    assert [len(train) for train in trains] == [0] * 10 + [2]
    with pytest.raises(ValueError, match="None of these electrodes"):
        clusters.split([1], marks[:1], ["5"])
    with pytest.raises(ValueError, match="2 features"):
        clusters.split([1], marks[:1, :2], [5])
