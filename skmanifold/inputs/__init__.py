"""Reading what users give. Every estimator, score and stream reads through here."""
