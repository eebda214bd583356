"""The evidential k-nearest-neighbour rule."""
