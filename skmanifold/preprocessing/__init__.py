"""From marks to units, from spike times to bins, and from bins to a Wiener filter's features."""

from skmanifold.preprocessing.binning import bin_recording, bin_spikes
from skmanifold.preprocessing.lags import LagFeatures
from skmanifold.preprocessing.marks import MarkClusters

__all__ = ["LagFeatures", "MarkClusters", "bin_recording", "bin_spikes"]
