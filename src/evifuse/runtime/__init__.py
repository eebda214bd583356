"""What every layer needs to run: array types, compiled kernels and threads."""
