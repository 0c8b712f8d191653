"""The sparse Gaussian process behind each neuron's tuning curve."""
