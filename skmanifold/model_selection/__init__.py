"""Validation that does not leak from one bin to its neighbours."""

from skmanifold.model_selection.comparison import Comparison, compare_decoders
from skmanifold.model_selection.folds import BlockedKFold

__all__ = ["BlockedKFold", "Comparison", "compare_decoders"]
