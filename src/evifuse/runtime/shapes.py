"""Shape checks for learned arrays, which kernels index without bounds checks."""

import numpy as np


def check_shapes(owner: object, /, **patterns: str) -> dict[str, int]:
    """Check that each named attribute is an array with the axes of its pattern.

    A pattern names the axes, as in `means="classes columns"`; equal names need equal sizes.
    Returns the size of each axis.
    """
    sizes: dict[str, int] = {}
    for name, pattern in patterns.items():
        array, axes = getattr(owner, name), pattern.split()
        if not (
            isinstance(array, np.ndarray)
            and array.dtype.kind in "biuf"
            and array.ndim == len(axes)
            and all(sizes.setdefault(a, n) == n for a, n in zip(axes, array.shape, strict=True))
        ):
            raise ValueError(f"{type(owner).__name__}.{name} is not an array of shape ({pattern})")
    if sizes.get("classes") == 0:
        raise ValueError(f"{type(owner).__name__} has no classes")
    return sizes
