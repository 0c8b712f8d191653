"""From a fitted model and newer rows to the model of those rows."""
