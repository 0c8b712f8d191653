"""Exact inference on a finite set of states."""
