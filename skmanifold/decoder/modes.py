"""How a posterior was asked for: its lag, the length of its bins, and how their rows arrive."""

import warnings
from typing import NamedTuple

import numpy as np

from skmanifold.inputs.timeline import Clock

# Regular rows this many times further apart than in training may be minutes given as seconds.
SUSPICIOUS_PACE = 30
# A pace within this factor of training's is the same.
SAME_PACE = 1.12


class Mode(NamedTuple):
    """Bins are `exposure` times as long as in training, and on average `stride` of them apart.

    The dynamics take one bin for `step`. If `timed`, they are told how far apart each two rows are.
    """

    lag: int | None = None
    exposure: float = 1.0
    step: float = 1.0
    stride: float = 1.0
    timed: bool = False


def find_exposure(
    clock: Clock, pace: float | None, ratio: float | None = None, counts: bool = False
) -> float:
    """The length of bins whose stamps are `pace` apart, and that hold `ratio` times as much.

    Both are beside training's, and None if they cannot be told. Only `counts` are sure to be sums.
    """
    if pace is None or max(pace, 1 / pace) < SAME_PACE:
        return 1.0
    if clock.jitter[0] <= pace < clock.jitter[1]:
        return float(f"{pace:.3g}") if counts else 1.0
    if ratio and abs(np.log(ratio / pace)) < min(abs(np.log(ratio)), np.log(4)):
        return float(f"{pace:.3g}")
    if pace < clock.jitter[0] and ratio != 0:
        raise ValueError(
            f"{clock.describe(pace)} If the bins are shorter, pass exposure={pace:.3g} to "
            "predict_posterior or stream, and if they overlap, exposure=1. Otherwise give times in "
            "the same unit."
        )
    check_pace(clock, pace, 1.0)
    return 1.0


def check_pace(clock: Clock, pace: float | None, exposure: float) -> None:
    """Warn of stamps that are out of all proportion to the bins' length."""
    if pace and max(pace / exposure, exposure / pace) > SUSPICIOUS_PACE:
        warnings.warn(
            f"{clock.describe(pace)} The rows are decoded as that far apart. If they are not, give "
            "times in the same unit.",
            stacklevel=2,
        )


def timed_mode(steps: np.ndarray, clock: Clock, lag: int | None, exposure: float) -> Mode:
    """For rows whose steps are known."""
    median = float(np.quantile(steps, 0.5, method="lower"))
    step = float(clock.rounded(np.array(exposure)))
    if lag is not None or median <= step:
        return Mode(lag, exposure, min(step, median))
    stride = float(2.0 ** np.round(np.log2(median / step)))
    return Mode(lag, exposure, step, stride, timed=stride > 1)
