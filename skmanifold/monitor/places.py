"""A coarse table of the tuning curves, which is enough to say what activity is usual."""

from typing import NamedTuple

import numpy as np


class RateTable(NamedTuple):
    """Expected activity at some places, (places, units), and each training row's nearest place."""

    rates: np.ndarray
    occupancy: np.ndarray
    nearest: np.ndarray
