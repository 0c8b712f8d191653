"""Finding the bins in which the whole population fires far less or more than at any label."""

from dataclasses import dataclass

import numpy as np

from skmanifold.inputs.artefacts import fit_pattern
from skmanifold.monitor.places import RateTable
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import run_lengths

# The quietest place is this quantile of the occupancy, as a few will have been fitted too low.
QUIETEST = 0.05
# A quick change is judged over enough rows that the quietest place would have this many spikes.
QUICK_SPIKES = 7.0
# A slow one is over enough for this many on average, and this many rows at least. A lasting one is
# over this many times as long.
SLOW_SPIKES, SLOW_ROWS, LASTING = 300, 24, 8
# Each must go past anything in training by its factor. Training must hold this many windows to
# tell. The label itself may wait where few units fire, but seldom for long.
MARGINS, FEWEST_WINDOWS = (1.25, 1.25, 1.6, 1.25), 10
# Where it does not, it must go past every place by this factor.
FACTOR = 3.0
# Where training's silences fell at places with less than this share of the usual rate, they speak
# of the label. A pause must then be longer than all but this share of them.
TELLING, RARE = 0.75, 0.003


@saved_as("gain_limits")
@dataclass(frozen=True)
class GainLimits:
    """The `lowest` and `highest` spikes a bin of the whole population, over windows of `widths`.

    A window of `pause` bins or more without any spike is a pause.
    """

    rates: np.ndarray
    shares: np.ndarray
    widths: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    pause: float

    @classmethod
    def fit(cls, table: RateTable, activity: np.ndarray) -> GainLimits:
        totals, mean = table.rates.sum(axis=1), table.occupancy @ table.rates
        quiet = float(np.quantile(totals, QUIETEST, method="inverted_cdf", weights=table.occupancy))
        seen, pause = _totals(activity, mean / mean.sum()), QUICK_SPIKES / quiet
        silences = run_lengths(seen != 0)
        if (paused := silences >= pause).any() and totals[
            table.nearest[paused]
        ].mean() < TELLING * mean.sum():
            pause = max(pause, np.quantile(silences, 1 - RARE))
        slow = max(SLOW_ROWS, SLOW_SPIKES / mean.sum())
        widths = np.ceil(np.sort([1, pause, slow, LASTING * slow]).clip(1, len(seen))).astype(int)
        lowest = (quiet / FACTOR) * (widths * quiet >= 2 * QUICK_SPIKES)
        highest = FACTOR * (totals.max() + QUICK_SPIKES / widths)
        sums = np.cumsum(seen[~np.isnan(seen)])
        for i in np.flatnonzero(FEWEST_WINDOWS * widths <= len(sums)):
            within = sums[widths[i] :] - sums[: -widths[i]]
            low, high = max(within.min(), 0), within.max()
            # Chance alone moves a sum by its root.
            lowest[i] = (low - np.sqrt(low)) / MARGINS[i] / widths[i]
            highest[i] = min(highest[i], (high + np.sqrt(high) + 1) * MARGINS[i] / widths[i])
        return cls(table.rates, mean / mean.sum(), widths, lowest, highest, float(pause))

    def watch(self, exposure: float) -> GainWatch:
        widths = np.ceil(self.widths / exposure).astype(int)
        lengths = widths * exposure
        low = np.maximum(self.lowest * lengths, 0.5 * (lengths >= self.pause))
        high = self.highest * lengths
        return GainWatch(self, widths, low, high, high[0] / widths[0], np.zeros(widths[-1]))


@saved_as("gain_watch")
@dataclass
class GainWatch:
    """Limits of the spikes in windows of these `widths`, and their latest running `sums`."""

    limits: GainLimits
    widths: np.ndarray
    low: np.ndarray
    high: np.ndarray
    most_spikes: float
    sums: np.ndarray
    #: How many rows have come since the last that was missing or started a stretch.
    depth: int = 0

    def inspect(
        self, activity: np.ndarray, extreme: np.ndarray, afresh: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which `extreme` rows are no burst, and the narrowest window at each row that surged."""
        artefacts, totals = extreme, _totals(activity, self.limits.shares)
        if any_extreme := np.count_nonzero(extreme):
            artefacts = extreme.copy()
            artefacts[extreme] = ~fit_pattern(activity[extreme], self.limits.rates).any(axis=1)
            totals[artefacts] = np.nan
        ends, lost = np.arange(len(totals)), np.isnan(totals)
        depth = ends + (self.depth + 1)
        if np.count_nonzero(breaks := lost | afresh):
            totals[lost], since = 0, run_lengths(breaks)
            depth = np.where(np.logical_or.accumulate(breaks), since + ~lost[ends - since], depth)
        kept = len(self.sums)
        sums = np.concatenate([self.sums, self.sums[-1] + totals.cumsum()])
        within = sums[kept:] - sums[ends + (kept - self.widths[:, None])]
        surged = (within < self.low[:, None]) | (within > self.high[:, None])
        self.sums, self.depth, widths = sums[-kept:], int(depth[-1]), 0 * ends
        if np.count_nonzero(surged):
            surged &= depth >= self.widths[:, None]
            widths = self.widths[surged.argmax(axis=0)] * surged.any(axis=0)
        return artefacts, np.where(extreme & ~artefacts, 1, widths) if any_extreme else widths

    def capped(self, counts: np.ndarray) -> np.ndarray:
        """With no row surer than a busy one of training: a burst repeats its errors too."""
        return counts / np.maximum(1, np.nansum(counts, axis=1, keepdims=True) / self.most_spikes)


def _totals(activity: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The spikes in each row, as if missing units had fired their usual share."""
    totals = np.einsum("ij->i", activity).astype(float)
    if np.count_nonzero(partly := np.isnan(totals)):
        present = ~np.isnan(activity[partly]) @ shares
        totals[partly] = np.nansum(activity[partly], axis=1) / np.where(
            present > 0.5, present, np.nan
        )
    return totals
