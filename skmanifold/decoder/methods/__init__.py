"""The inference methods: each runs a model, follows a stream, and calibrates what it gives."""
