"""Distributions over the label of each row. They are data: they pickle, and they slice."""
