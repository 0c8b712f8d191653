"""Inference with one Gaussian in the tangent space of each row."""
