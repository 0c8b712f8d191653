"""Which units are read, in what unit of measure, and how far their values may go."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skmanifold.persistence.plain import saved_as
from skmanifold.rows import spread

# A unit's usual range leaves out this share of its values at each end.
TAIL = 0.02
# A bin is extreme if most units are this many usual ranges outside theirs. Sparse counts, whose
# usual range is empty, get a few spikes more.
RANGES, SPIKES = 3.0, 3.0


@saved_as("screen")
@dataclass(frozen=True)
class Screen:
    """The `units` in use are read as (x - zero) / quantum, and lie between `low` and `high`.

    `constants` has, for every unit, the value that stands for it if it is not in use.
    """

    units: np.ndarray
    zero: np.ndarray
    quantum: np.ndarray
    low: np.ndarray
    high: np.ndarray
    constants: np.ndarray
    #: Whether what is read is spike counts.
    counts: bool = False
    #: With fewer units than this, no bin is judged by the majority.
    fewest_units: int = 3

    @classmethod
    def fit(
        cls, X: np.ndarray, rows: np.ndarray, lattice: tuple[np.ndarray, np.ndarray] | None
    ) -> Screen:
        """For all units, from these rows."""
        every = np.arange(X.shape[1])
        zero, quantum = lattice or (np.zeros(len(every)), np.ones(len(every)))
        screen = cls(every, zero, quantum, zero, zero, zero)
        ordered = np.sort(screen.read(X[rows[spread(len(rows), 1000)]]), axis=0)  # NaN last
        last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
        cut = np.ceil(TAIL * last).astype(int)
        low, high = ordered[cut, every], ordered[last - cut, every]
        margin = RANGES * (high - low) + SPIKES * (high == np.rint(high))
        constants = np.nan_to_num(low) * quantum + zero
        return replace(screen, low=low - margin, high=high + margin, constants=constants)

    def admitting(self, activity: np.ndarray) -> Screen:
        """With room for these rows too, and for half as much again."""
        low, high = np.fmin.reduce(activity, axis=0), np.fmax.reduce(activity, axis=0)
        middle = (self.low + self.high) / 2
        low, high = low + (low - middle) / 2, high + (high - middle) / 2
        return replace(self, low=np.fmin(self.low, low), high=np.fmax(self.high, high))

    def keeping(self, units: np.ndarray) -> Screen:
        """With only these of its units."""
        names = "units", "zero", "quantum", "low", "high"
        return replace(self, **{name: getattr(self, name)[units] for name in names})

    @cached_property
    def rescales(self) -> bool:
        return bool(self.zero.any() or (self.quantum != 1).any())

    @cached_property
    def shifts(self) -> bool:
        return bool(self.zero.any())

    def read(self, X: np.ndarray, dtype: type = np.float64, exposure: float = 1.0) -> np.ndarray:
        """The units in use, in a new array."""
        values = X if len(self.units) == X.shape[1] else X[:, self.units]
        if not self.rescales:
            return values.astype(dtype)
        values = (values - self.zero * exposure) / self.quantum
        whole = np.rint(values)
        values = np.where(np.abs(values - whole) < 0.01, whole, values)
        return (np.maximum(values, 0) if self.counts else values).astype(dtype)

    def extreme(self, activity: np.ndarray, exposure: float = 1.0) -> np.ndarray:
        """The rows in which most units are outside their limits."""
        low, high = self.low, self.high
        if exposure != 1:
            low, high = np.minimum(low, low * exposure), np.maximum(high, high * exposure)
        high = high.astype(activity.dtype, copy=False)
        outside = activity > high if self.counts else (activity > high) | (activity < low)
        if len(high) < self.fewest_units or 2 * np.count_nonzero(outside) <= len(high):
            return np.zeros(len(activity), dtype=bool)
        return 2 * np.einsum("ij->i", outside, dtype=np.int32) > len(high)
