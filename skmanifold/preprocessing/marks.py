"""Unsorted spikes as units: each electrode's waveform features, cut into many small clusters."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skmanifold.inputs.timeline import check_times
from skmanifold.neighbours import kmeans, nearest
from skmanifold.options import check_number, check_seed
from skmanifold.persistence import VersionedEstimator, all_or_nothing
from skmanifold.rows import check_length, spread, unmasked

# An electrode with n spikes gets this many times √n clusters, up to a limit, and each of them at
# least this many spikes. A cell that is cut in two loses little, and two that are merged lose much.
CLUSTERS_PER_ROOT, MOST_CLUSTERS, FEWEST_SPIKES = 0.3, 60, 30
# The clusters are found on this many spikes for each.
SAMPLED = 300
# No feature is stretched to over this many times the size of a usual one.
STRETCH = 3.0


class MarkClusters(VersionedEstimator):
    """Decode without spike sorting, by turning waveform features ("marks") into units.

    The clusters are finer than cells and need not match them: the decoder learns what each says.

    Parameters
    ----------
    n_clusters : int, optional
        For each electrode. The default goes by how many spikes it has.
    random_state : int, Generator or RandomState, optional
        The seed. None is the same as 0.

    Attributes
    ----------
    electrodes_ : ndarray
        Those seen in `fit`, in order.
    unit_electrodes_ : ndarray of shape (n_units,)
        The electrode of each unit that `split` returns.
    n_features_in_ : int
        The number of features of a spike.

    Examples
    --------
    >>> marks, electrodes = [[50, 60], [52, 61], [200, 90], [70, 70]], [0, 0, 0, 1]
    >>> clusters = MarkClusters(2).fit(marks, electrodes)
    >>> sorted(map(len, clusters.split([0.1, 0.2, 0.3, 0.4], marks, electrodes)))
    [1, 1, 2]
    """

    def __init__(self, n_clusters: int | None = None, random_state: Any = None) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    @all_or_nothing
    def fit(self, marks: ArrayLike, electrodes: ArrayLike) -> Self:
        """Find each electrode's clusters.

        Parameters
        ----------
        marks : array-like of shape (n_spikes, n_features)
            Such as the peak on each channel. A dead channel may be constant or NaN.
        electrodes : array-like of shape (n_spikes,)
            The number or name of each spike's tetrode or shank.

        Returns
        -------
        MarkClusters
            Itself.
        """
        check_number("n_clusters", self.n_clusters, 1, 10_000, integer=True, also=[None])
        values, groups = _read(marks, electrodes)
        rng = np.random.default_rng(check_seed(self.random_state or 0).randint(2**31 - 1))
        self.electrodes_, self.n_features_in_ = np.array(list(groups)), values.shape[1]
        self._clusters = [self._cluster(values[rows], rng) for rows in groups.values()]
        self.unit_electrodes_ = self.electrodes_.repeat([len(each[2]) for each in self._clusters])
        return self

    def _cluster(self, marks: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The origin and the scale of each feature, and the centres."""
        usual = min(
            CLUSTERS_PER_ROOT * len(marks) ** 0.5, MOST_CLUSTERS, len(marks) / FEWEST_SPIKES
        )
        n = self.n_clusters or max(1, round(usual))
        roots = np.ma.masked_invalid(_roots(marks[spread(len(marks), SAMPLED * n)]))
        origin, std = roots.mean(axis=0).filled(0), roots.std(axis=0).filled(0)
        alive = std > 1e-6 * np.abs(origin)
        # Features may differ in unit, but a channel that holds only noise is not to be blown up.
        floor = np.median(std[alive]) / STRETCH if alive.any() else 1.0
        scale = alive / np.maximum(std, floor)
        points = ((roots - origin) * scale).filled(0)
        return origin, scale, kmeans(points, n, rng, rounds=15)

    def split(
        self, spike_times: ArrayLike, marks: ArrayLike, electrodes: ArrayLike
    ) -> list[np.ndarray]:
        """Each unit's spikes. Those of an electrode that `fit` did not see belong to none.

        Parameters
        ----------
        spike_times : array-like of shape (n_spikes,)
            When each spike was.
        marks, electrodes : array-like
            As in `fit`.

        Returns
        -------
        list of ndarray
            The same units in every call, for `bin_spikes` or `bin_recording`.
        """
        check_is_fitted(self)
        values, groups = _read(marks, electrodes)
        stamps = check_times(spike_times, name="spike_times")
        check_length("spike_times", len(stamps), len(values), "marks")
        if values.shape[1] != self.n_features_in_:
            raise ValueError(
                f"marks has {values.shape[1]} features, and in fit {self.n_features_in_}."
            )
        if groups.keys().isdisjoint(self.electrodes_.tolist()):
            raise ValueError(
                f"None of these electrodes was seen in fit, which had {self.electrodes_}."
            )
        trains = []
        for name, (origin, scale, centres) in zip(
            self.electrodes_.tolist(), self._clusters, strict=True
        ):
            rows = groups.get(name, np.empty(0, dtype=int))
            units = nearest(np.nan_to_num((_roots(values[rows]) - origin) * scale), centres)[0][
                :, 0
            ]
            trains += [np.sort(stamps[rows[own]]) for own in _members(units, len(centres))]
        return trains


def _roots(marks: np.ndarray) -> np.ndarray:
    """Large spikes vary more than small ones, and their roots about alike."""
    return np.sign(marks) * np.sqrt(np.abs(marks))


def _members(index: np.ndarray, n_groups: int) -> list[np.ndarray]:
    return np.split(
        index.argsort(kind="stable"), np.bincount(index, minlength=n_groups).cumsum()[:-1]
    )


def _read(marks: Any, electrodes: Any) -> tuple[np.ndarray, dict[Any, np.ndarray]]:
    """The marks, and each electrode's rows."""
    values = check_array(
        unmasked(marks),
        dtype=float,
        ensure_2d=False,
        ensure_all_finite="allow-nan",
        input_name="marks",
    )
    names, index = np.unique(np.ravel(electrodes), return_inverse=True)
    check_length("electrodes", len(index), len(values), "marks")
    return values.reshape(len(values), -1), dict(
        zip(names.tolist(), _members(index, len(names)), strict=True)
    )
