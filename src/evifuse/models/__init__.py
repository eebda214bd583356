"""The estimators: each is one choice of evidence, trust, combination and decision."""
