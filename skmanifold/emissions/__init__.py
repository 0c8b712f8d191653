"""What activity says about the state: terms that add up to a log-likelihood."""
