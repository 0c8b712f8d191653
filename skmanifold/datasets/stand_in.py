"""The real recording where it can be had, for examples that must also run without a network."""

import numpy as np
from sklearn.utils import Bunch

from skmanifold.datasets.head_direction import fetch_head_direction
from skmanifold.datasets.population import make_population


def head_direction_or_simulation() -> Bunch:
    """:func:`fetch_head_direction`, or a simulation like it if the file cannot be had.

    Returns
    -------
    Bunch
        With `X`, `y`, `times` and `X_rem`; `source`, which says which it is; and `reason`, which
        says why it is simulated or is empty.
    """
    try:
        return Bunch(**fetch_head_direction(), source="recorded in a mouse", reason="")
    except OSError as error:
        X, y = make_population(
            "circle", 9000, 19, step=0.2, momentum=0.4, peaks=(1, 4), random_state=0
        )
        awake = np.flatnonzero(np.arange(8000) % 1000 >= 40)
        reason = f"The recording is not available: {error}"
        return Bunch(
            X=X[awake],
            y=y[awake],
            times=0.1 * awake,
            X_rem=X[8000:],
            source="simulated",
            reason=reason,
        )
