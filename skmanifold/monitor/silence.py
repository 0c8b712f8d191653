"""Finding units that have stopped firing.

A unit *owes* the spikes that it would have fired since its last one, going by where the other units
put the label. It has stopped once it owes far more than it ever did in training. A place cell whose
field is not visited owes nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln

from skmanifold.monitor.places import RateTable
from skmanifold.persistence.plain import saved_as

# The label is placed from a glimpse of about this many spikes, within these numbers of rows.
GLIMPSE_SPIKES, GLIMPSE_ROWS = 12, (4, 200)
# A unit may owe this many spikes, and this many times the most that it owed in training.
GRACE, MARGIN = 20.0, 2.0
# No silence of fewer rows than this is looked into.
SHORTEST = 32
# The odds that a row is where training never went are this many, to the rows of training.
NEW_ROWS = 200


@saved_as("silence_limits")
@dataclass(frozen=True)
class SilenceLimits:
    """After `patience` silent bins of training's length, a unit may owe `limit` spikes.

    Until it has been silent for as long as its `longest` in training, it owes only what is sure.
    What `occupancy` lacks of one is the chance of a place that training missed, where none is owed.
    """

    rates: np.ndarray
    occupancy: np.ndarray
    glimpse: int
    patience: np.ndarray
    limit: np.ndarray
    longest: np.ndarray
    #: Rows are judged in windows this many glimpses long, by the first.
    glimpses: int = 4
    #: The power of the other units' likelihood, since real bins repeat each other.
    tempering: float = 0.5

    @classmethod
    def fit(cls, table: RateTable, activity: np.ndarray, counts: bool) -> SilenceLimits:
        width = min(SHORTEST // 2, len(activity))
        fired = _any(activity != 0, width)
        if not counts:  # a continuous signal that never rested at zero has no field to miss
            patience, ones = np.where(fired.all(axis=0), SHORTEST, np.inf), np.ones(fired.shape[1])
            return cls(ones[None], np.ones(1), GLIMPSE_ROWS[0], patience, 0 * ones, 0 * ones)
        places, n_places = _windows(table.nearest, width), len(table.rates)
        cells = places + n_places * np.arange(len(places))[:, None]
        visits = np.bincount(cells.ravel(), minlength=n_places * len(places)).reshape(-1, n_places)
        limit = GRACE + MARGIN * _most(fired, visits @ table.rates)
        mean = table.occupancy @ table.rates
        glimpse = int(np.clip(GLIMPSE_SPIKES / mean.sum(), *GLIMPSE_ROWS))
        patience = np.maximum(SHORTEST, limit / (3 * mean))
        longest, seen = _most(fired, np.full(1, width)), len(activity) / (len(activity) + NEW_ROWS)
        return cls(table.rates, seen * table.occupancy, glimpse, patience, limit, longest)

    def watch(self, exposure: float) -> SilenceWatch:
        n, window = len(self.limit), self.glimpses * max(1, round(self.glimpse / exposure))
        return SilenceWatch(self, exposure, window, np.zeros(n), np.zeros(n), NONE[:, 0], [])

    @cached_property
    def _log_rates(self) -> np.ndarray:
        return np.log(self.rates)

    def expected(
        self, counts: np.ndarray, heard: np.ndarray, length: float, units: np.ndarray
    ) -> np.ndarray:
        """The mean and deviation of these units' rates, given glimpses of those that are heard."""
        totals = length * (heard @ self.rates.T)
        log = self.tempering * (counts @ self._log_rates.T - totals)
        peak = log.max(axis=1)
        posterior = np.exp(np.maximum(log - peak[:, None], -50)) * self.occupancy
        evidence = posterior.sum(axis=1)
        posterior /= evidence[:, None]
        odds = peak + np.log(evidence / max(1 - self.occupancy.sum(), 1e-300))
        known = expit(odds - self.tempering * self._log_elsewhere(counts, heard, length))
        mean, square = posterior @ self.rates[:, units], posterior @ self.rates[:, units] ** 2
        # If the others are quiet too, less is expected.
        gain = (np.abs(counts).sum(axis=1) + 1) / ((posterior * totals).sum(axis=1) + 1)
        share = known * np.minimum(gain, 1)
        return share[:, None] * [mean, np.sqrt(np.maximum(square - mean**2, 0))]

    def _log_elsewhere(self, counts: np.ndarray, heard: np.ndarray, length: float) -> np.ndarray:
        """The glimpses' likelihood if each rate is drawn from an exponential distribution."""
        own = self.occupancy @ self.rates / self.occupancy.sum()
        mean = (own + own.mean()) / 2  # a unit that was quiet may have its field there
        log_scale = np.log1p(mean * length)
        return (
            gammaln(counts + 1).sum(axis=1)
            + counts @ (np.log(mean) - log_scale)
            - heard @ log_scale
        )


NONE = np.empty((0, 3), dtype=int)


@saved_as("silence_watch")
@dataclass
class SilenceWatch:
    """For each unit, how many windows it has been `quiet` and what it owes; and who has `stopped`.

    `pending` holds those of the `n_rows` so far that do not yet fill a window.
    """

    limits: SilenceLimits
    exposure: float
    window: int
    quiet: np.ndarray
    owed: np.ndarray
    stopped: np.ndarray
    pending: list[tuple[np.ndarray, np.ndarray]]
    n_rows: int = 0

    def inspect(self, activity: np.ndarray, afresh: np.ndarray) -> np.ndarray:
        """Rows of: a unit that has stopped, its silence's start, and a window's end within it.

        `activity` is kept, and must not be changed. Rows in which all of it is NaN are passed over.
        """
        if afresh[-1]:
            self.stopped = NONE[:, 0]
        first = self.n_rows - self.n_rows % self.window
        self.pending.append((activity, afresh))
        self.n_rows += len(afresh)
        if not (whole := self.n_rows - self.n_rows % self.window - first):
            return NONE
        if len(self.pending) > 1:
            activity, afresh = map(np.concatenate, zip(*self.pending, strict=True))
        self.pending = [(activity[whole:].copy(), afresh[whole:])] * (whole < len(afresh))
        windows, units, quiet = self._stopped(activity[:whole], afresh[:whole])
        self.stopped = units[windows == whole // self.window - 1]
        ends = first + (windows + 1) * self.window
        return np.column_stack([units, ends - quiet * self.window, ends]).astype(int)

    def _stopped(self, activity: np.ndarray, afresh: np.ndarray) -> tuple[np.ndarray, ...]:
        """The windows and units that owe too much, and for how many windows each was quiet."""
        limits, firing, length = self.limits, activity != 0, self.window * self.exposure
        blank = np.isnan(activity[:, 0])
        if blank.any():
            blank[blank] = np.isnan(activity[blank]).all(axis=1)
            firing[blank] = False
        quiet = _since(
            _any(firing, self.window) | _any(afresh[:, None], self.window), np.ones(1), self.quiet
        )
        suspect = quiet >= limits.patience / length
        self.quiet, owed, self.owed = quiet[-1], self.owed, np.zeros_like(self.owed)
        rows, units = np.flatnonzero(suspect.any(axis=1)), np.flatnonzero(suspect.any(axis=0))
        if not len(rows):
            return rows, units, rows
        counts = _windows(activity, self.window)[rows, : self.window // limits.glimpses].sum(axis=1)
        heard = ~(suspect[rows] | np.isnan(counts))
        mean, std = limits.expected(
            np.where(heard, counts, 0), heard, length / limits.glimpses, units
        )
        usual = quiet[rows][:, units] * length <= limits.longest[units]
        due = np.zeros((len(quiet), len(units)))
        due[rows] = length * np.maximum(mean - usual * std, 0) * heard.any(axis=1)[:, None]
        owed = _since(~suspect[:, units], due, owed[units])
        self.owed[units] = owed[-1]
        windows, which = np.nonzero(owed > limits.limit[units])
        return windows, units[which], quiet[windows, units[which]]


def _windows(values: np.ndarray, width: int) -> np.ndarray:
    """(windows, width, ...), without the rows that are left over."""
    return values[: len(values) - len(values) % width].reshape(-1, width, *values.shape[1:])


def _any(flags: np.ndarray, width: int) -> np.ndarray:
    return np.logical_or.reduce(_windows(flags, width), axis=1)


def _since(resets: np.ndarray, values: np.ndarray, start: np.ndarray | float) -> np.ndarray:
    """Running sums of values that are not negative, down each column, zero at each reset."""
    sums = start + np.broadcast_to(values, (len(resets), values.shape[-1])).cumsum(axis=0)
    return sums - np.maximum.accumulate(sums * resets, axis=0)


def _most(fired: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The largest sum over a silence, unless it dwarfs the next, as that of a lost unit does."""
    sums = _since(fired, values, 0.0)
    sums[:-1] *= fired[1:]
    first = sums.max(axis=0)
    sums[sums.argmax(axis=0), np.arange(len(first))] = 0
    return np.minimum(first, 3 * sums.max(axis=0))
