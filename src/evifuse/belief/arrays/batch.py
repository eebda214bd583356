"""Broadcasting over batch axes. NumPy's own functions take microseconds even when idle."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def batch_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape to which these broadcast."""
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listed = " and ".join(map(str, sorted(distinct)))
        raise ValueError(f"the batch shapes {listed} do not broadcast together") from None


def spread(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return a view of the array, broadcast to a shape that it is known to fit."""
    if array.shape == shape:
        return array
    if not array.ndim:
        return np.ndarray(shape, array.dtype, array, strides=(0,) * len(shape))
    return array.reshape(shape) if array.size == math.prod(shape) else np.broadcast_to(array, shape)
