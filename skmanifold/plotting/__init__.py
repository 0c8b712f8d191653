"""Figures of decoders and populations, as scikit-learn Display classes.

This needs matplotlib, which is in the ``plot`` extra. Every display has ``from_estimator``, which
draws it, and ``plot``, which draws it again. Both take an ``ax``: one Axes, which is divided if the
display has several panels, or one Axes for each panel.
"""

from skmanifold.plotting.activity import ActivityDisplay
from skmanifold.plotting.calibration import CalibrationDisplay
from skmanifold.plotting.comparison import ComparisonDisplay, DecodedDisplay, ErrorSpreadDisplay
from skmanifold.plotting.diagnosis import DiagnosisDisplay
from skmanifold.plotting.events import EventsDisplay
from skmanifold.plotting.inspection import (
    NeuronDroppingDisplay,
    ShiftTestDisplay,
    TuningStatisticsDisplay,
)
from skmanifold.plotting.nef import BasisDisplay, NEFTuningDisplay, NeuronCountDisplay
from skmanifold.plotting.posterior import PosteriorDisplay
from skmanifold.plotting.tuning import TuningCurveDisplay

__all__ = [
    "ActivityDisplay",
    "BasisDisplay",
    "CalibrationDisplay",
    "ComparisonDisplay",
    "DecodedDisplay",
    "DiagnosisDisplay",
    "ErrorSpreadDisplay",
    "EventsDisplay",
    "NEFTuningDisplay",
    "NeuronCountDisplay",
    "NeuronDroppingDisplay",
    "PosteriorDisplay",
    "ShiftTestDisplay",
    "TuningCurveDisplay",
    "TuningStatisticsDisplay",
]
