"""The ways to a neuron count: by Legendre series, and by simulating populations."""
