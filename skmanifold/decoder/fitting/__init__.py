"""From training rows to a model: folds, the search for settings, and calibration."""
