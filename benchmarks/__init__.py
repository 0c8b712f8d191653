"""Every figure in the manual's benchmarks page. Run ``make benchmark``."""
