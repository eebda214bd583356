"""Comparisons of methods, their metrics, and the experiments of the two papers."""
