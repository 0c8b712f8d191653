"""How well each unit, and the whole population, still fits."""

import numpy as np

from skmanifold.decoder.adapting.drift import Drift
from skmanifold.tables import Table


class Diagnosis(Table):
    """The result of `ManifoldGPDecoder.diagnose`: a dict of columns, with one row for each unit.

    It prints as a table, and ``pandas.DataFrame(result)`` takes it. Its columns are:

    - ``unit``, its name or its index;
    - ``status``: "fits"; "rescaled" if only its gain or baseline is off; "moved" if its tuning is;
      "lost" if it has stopped or is absent; "new" if training did not have it; or "unused" if it
      was constant then and still is;
    - ``gain``, its activity over what its curve expects;
    - ``explained``, the share of its variance that its curve predicts, given the other units;
    - ``attainable``, the share that a curve fitted to these rows would, on held-out blocks.

    Attributes
    ----------
    fit : float
        The population's ``explained`` over its ``attainable``. Within one real recording it is
        mostly above 0.6, and it is negative where the curves mislead.
    drifted : bool
        Whether that is so low that `partial_fit` would adapt.
    """

    fit: float
    drifted: bool

    def __repr__(self) -> str:
        verdict = "has drifted" if self.drifted else "still fits"
        return f"{super().__repr__()}\nThe population {verdict}: its fit is {self.fit:.2f}."


def diagnose(drift: Drift, names: list, lost: list) -> Diagnosis:
    """For the columns with these names, of which those at the indices `lost` were in use.

    Names may go on past X's columns, for units that it lacks.
    """
    first, newer = drift.findings, drift.newer
    # The units that have changed would make the others look changed too.
    found, units = drift.settled if drift.drifted else first, newer.screen.units
    reasons = {
        "new": newer.source < 0,
        "lost": newer.silent & (found.scaling.gain < 0.1),
        "moved": found.falls_short(found.rescaled),
        "rescaled": found.falls_short(found.explained),
    }
    status = np.full(len(names), "unused", dtype=object)
    status[lost] = "lost"
    status[units] = np.select(list(reasons.values()), list(reasons), "fits")
    numbers = np.full((3, len(names)), np.nan)
    gain = np.where(newer.source < 0, np.nan, found.scaling.gain)
    numbers[:, units] = gain, found.explained, found.attainable
    result = Diagnosis(unit=names, status=status.astype(str))
    result.update(zip(("gain", "explained", "attainable"), numbers, strict=True))
    result.fit, result.drifted = first.fit, drift.drifted
    return result
