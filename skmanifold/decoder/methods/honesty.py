"""Searching for the reshaping under which regions cover held-out labels as often as they say.

Two numbers are searched: a width, which sharpens or widens the core, and the share of a wide tail.
A posterior whose regions are honest to within chance is left as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from skmanifold.persistence.plain import saved_as
from skmanifold.posteriors.calibration import Calibration


class Reshaped(NamedTuple):
    """A calibration, the log of its mean error, and each row's log-density and level."""

    calibration: Calibration
    log_error: float
    log_density: np.ndarray
    levels: np.ndarray


#: From a width and a tail. Zero for both changes nothing.
Family = Callable[[float, float], Reshaped]


class Outcome(NamedTuple):
    """A calibration, its coverage less each level, its typical log-density, and its loss."""

    calibration: Calibration
    misses: np.ndarray
    log_density: float
    loss: float
    n_rows: int


@saved_as("honesty")
@dataclass(frozen=True)
class Honesty:
    """What counts as honest, and the search for it."""

    levels: tuple[float, ...] = (0.5, 0.9)
    #: Regions are honest if they miss their level by less than this many standard errors.
    chance: float = 2.3
    #: Neighbouring rows miss together, so short of this many
    beyond_doubt: float = 4.0
    #: a change must also gain these nats a row.
    least_gain: float = 0.01
    #: One nat a row is worth this miss in coverage,
    points_per_nat: float = 0.045
    #: and this share of the mean's error, which narrowing moves.
    error_per_nat: float = 0.02
    #: Regions that are too narrow mislead, so a shortfall past this counts so many times more.
    tolerated: float = 0.025
    severity: float = 3.0
    widths: tuple[float, float] = (-2.5, 6.0)
    tails: tuple[float, float] = (0.0, 0.5)

    def search(self, family: Family, start: float) -> Calibration:
        """The best of the family, looking from this width."""
        judge = cache(partial(self._judge, family))
        plain, levels = judge(0.0, 0.0), np.array(self.levels)
        surprise = np.abs(plain.misses / np.sqrt(levels * (1 - levels) / plain.n_rows)).max()
        if surprise <= self.chance:
            return plain.calibration
        limits = np.transpose([start + np.array(self.widths), self.tails])
        point, stride = np.array([start, 0.0]), np.array([1.0, 0.125])
        for halvings in range(3):
            while (better := _poll(judge, point, stride / 2**halvings, limits)) is not None:
                point = better
        best = judge(*point)
        gains = best.log_density > plain.log_density + self.least_gain
        return (best if gains or surprise > self.beyond_doubt else plain).calibration

    def _judge(self, family: Family, width: float, tail: float) -> Outcome:
        calibration, log_error, log_density, levels = family(float(width), float(tail))
        misses = (levels[:, None] <= self.levels).mean(axis=0) - self.levels
        # Between rows that are both far out, how far should not decide.
        floor = np.partition(log_density, len(levels) // 50)[len(levels) // 50]
        typical = np.maximum(log_density, floor).mean()
        felt = misses + self.severity * np.minimum(misses + self.tolerated, 0)
        loss = (felt**2).sum() / self.points_per_nat**2 + log_error / self.error_per_nat - typical
        return Outcome(calibration, misses, typical, loss, len(levels))


def _poll(
    judge: Callable[..., Outcome], point: np.ndarray, stride: np.ndarray, limits: np.ndarray
) -> np.ndarray | None:
    """The first better point one stride away, starting in the direction that the misses point in.

    On a lattice, points share their costly blurs. That makes this several times as fast as scipy's
    Nelder-Mead or Powell, which end no better.
    """
    core, outer = np.where(judge(*point).misses < 0, 1, -1)
    for direction in ((core, outer), (core, 0), (0, outer), (-core, outer), (-core, 0)):
        trial = np.clip(point + stride * direction, *limits)
        if judge(*trial).loss < judge(*point).loss:
            return trial
    return None
