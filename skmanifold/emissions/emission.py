"""The sum of the terms."""

from dataclasses import dataclass, replace

import numpy as np

from skmanifold.emissions.base import Bins, Places, Recording, Term
from skmanifold.emissions.gain import SharedGain
from skmanifold.emissions.history import History
from skmanifold.emissions.independent import Independent
from skmanifold.persistence.plain import saved_as
from skmanifold.rows import blocks


@saved_as("emission")
@dataclass(frozen=True)
class Emission:
    """log p(x | z), as the sum of `terms`.

    `plain` is independent noise at its full weight. With `others` it is all that holds for bins
    of another length, or out of their order.
    """

    terms: tuple[Term, ...]
    plain: Independent
    others: tuple[Term, ...] = ()
    history: History | None = None
    #: Whether some term reads the averages of later bins.
    looks_ahead: bool = False

    @classmethod
    def alone(cls, plain: Independent) -> Emission:
        """Of independent noise. Counts may also pause or burst together."""
        others = (SharedGain(plain.weight, plain.curves),) * plain.likelihood.counts
        return cls((plain, *others), plain, others)

    def simplified(self, exposure: float = 1.0, smear: np.ndarray | float = 0.0) -> Emission:
        """With only the terms that hold for any bin."""
        plain = self.plain.exposed(exposure, smear)
        others = tuple(term.exposed(exposure, smear) for term in self.others)
        return Emission((plain, *others), plain, others)

    def adapted(self, exposure: float, in_order: bool) -> Emission:
        """For bins `exposure` times as long as in training, and perhaps not one after another."""
        remembers = self.history is not None and self.history.directions.size > 0
        return self if exposure == 1 and (in_order or not remembers) else self.simplified(exposure)

    def settled(self, states: Places) -> Emission:
        return replace(self, terms=tuple(term.settled(states) for term in self.terms))

    def read(
        self, bins: Bins, steps: np.ndarray, lag: int | None, memory: np.ndarray | None = None
    ) -> Bins:
        """With all that the terms read of these consecutive bins."""
        if self.history is None:
            return bins
        return self.history.read(bins, steps, self.looks_ahead and lag is None, memory)

    def log_base(self, recording: Recording, n_rows: int) -> float:
        """The part of the log-likelihood of these rows that no state changes."""
        parts = (recording.take(rows) for rows in blocks(n_rows, 1, 2**12))
        return sum(term.log_base(bins) for bins in parts for term in self.terms)


@saved_as("windows")
@dataclass(frozen=True)
class Windows:
    """A long recording, each range of which is read with enough of the bins around it."""

    emission: Emission
    recording: Recording
    steps: np.ndarray
    lag: int | None

    def take(self, rows: slice) -> Bins:
        margin = self.emission.history.warm_up if self.emission.history else 0
        ahead = self.emission.looks_ahead and self.lag is None
        around = slice(
            max(0, rows.start - margin), min(rows.stop + ahead * margin, len(self.steps))
        )
        bins = self.emission.read(self.recording.take(around), self.steps[around], self.lag)
        return bins.take(slice(rows.start - around.start, rows.stop - around.start))
