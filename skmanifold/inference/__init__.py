"""Posteriors over paths: exact on nodes, or Gaussian in the tangent space."""
