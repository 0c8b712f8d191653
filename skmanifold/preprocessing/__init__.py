"""From spike times to bins, and from bins to the features of a Wiener filter."""

from skmanifold.preprocessing.binning import bin_recording, bin_spikes
from skmanifold.preprocessing.lags import LagFeatures

__all__ = ["LagFeatures", "bin_recording", "bin_spikes"]
