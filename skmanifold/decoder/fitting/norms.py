"""What later activity is held against."""

import numpy as np

from skmanifold.emissions.history import History
from skmanifold.inputs.screen import Screen
from skmanifold.monitor import Norms
from skmanifold.monitor.gain import GainLimits
from skmanifold.monitor.misfit import Misfit
from skmanifold.monitor.order import Order
from skmanifold.monitor.places import RateTable
from skmanifold.monitor.scale import Scale
from skmanifold.monitor.silence import SilenceLimits


def measure_norms(
    screen: Screen,
    table: RateTable,
    activity: np.ndarray,
    steps: np.ndarray,
    history: History | None,
) -> Norms:
    """Of these rows. Their order is watched for only if there is a `history`."""
    return Norms(
        screen,
        Scale.measure(activity),
        GainLimits.fit(table, activity) if screen.counts else None,
        SilenceLimits.fit(table, activity, screen.counts),
        Order.fit(history, activity, steps) if history else None,
        Misfit.fit(table, activity, screen.counts),
    )
