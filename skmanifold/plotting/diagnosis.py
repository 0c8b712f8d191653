"""Which units still fit."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skmanifold.decoder import Diagnosis, ManifoldGPDecoder
from skmanifold.plotting.display import Display, colour

MARKERS = {"fits": "o", "moved": "X", "new": "P", "lost": "v", "rescaled": "s"}


@dataclass
class DiagnosisDisplay(Display):
    """What each unit's curve explains against what it could, and each unit's gain.

    Parameters
    ----------
    diagnosis : Diagnosis
        From `ManifoldGPDecoder.diagnose`.
    """

    diagnosis: Diagnosis
    _shape = (1, 2)

    @classmethod
    def from_estimator(
        cls,
        estimator: ManifoldGPDecoder,
        X: ArrayLike,
        times: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Diagnose a fitted decoder on newer activity.

        Parameters
        ----------
        estimator : ManifoldGPDecoder
            Fitted.
        X : array-like
            Activity.
        times : array-like, optional
            Its stamps.
        ax : Axes or two of them, optional
            Where to draw.

        Returns
        -------
        DiagnosisDisplay
            The display.
        """
        return cls(estimator.diagnose(X, times)).plot(ax)

    def _draw(self, axes: list[Axes]) -> None:
        (fit, gains), table = axes, self.diagnosis
        for i, (status, marker) in enumerate(MARKERS.items()):
            if len(units := np.flatnonzero(table["status"] == status)):
                style: Any = {"color": colour(i), "marker": marker, "ls": "", "ms": 4}
                label = f"{status} ({len(units)})"
                fit.plot(table["attainable"][units], table["explained"][units], **style)
                gains.plot(units, table["gain"][units].clip(0.03, 30), label=label, **style)
        fit.axline((0, 0), slope=1, color="k", ls=":", lw=1)
        fit.set(xlabel="attainable share of variance", ylabel="share that the old curve explains")
        fit.set_title(f"population's fit {table.fit:.2f}" + ": drifted" * table.drifted)
        gains.axhline(1, color="k", ls=":", lw=1)
        gains.set(xlabel="unit", ylabel="gain", yscale="log")
        gains.legend(loc="upper left", bbox_to_anchor=(1, 1))
