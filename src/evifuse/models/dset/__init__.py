"""DSET-E: masses from distances to the classes, and a trained decision."""
