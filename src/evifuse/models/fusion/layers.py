"""Matrix products in single precision, with the rows innermost.

BLAS rounds a row differently in batches of different sizes, and is slow on matrices this thin.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.runtime.arrays import Singles
from evifuse.runtime.jit import ordered_kernel

# So many rows of a layer's outputs stay in a core's cache until the next layer has read them.
_TILE = 256


def as_layer(weights: NDArray[Any], bias: Any = 0.0) -> Singles:
    """A matrix of shape (outputs, inputs + 1), whose last column is the bias."""
    layer = np.empty((len(weights), weights.shape[1] + 1), np.float32)
    layer[:, :-1], layer[:, -1] = weights, bias
    return layer


def forward(layers: Sequence[Singles], inputs: Singles) -> Singles:
    """Pass inputs of shape (inputs, rows) through the layers, with rectifiers between them."""
    width = len(inputs)
    for layer in layers:
        if layer.ndim != 2 or layer.shape[1] != width + 1:
            raise ValueError(f"a layer of shape {layer.shape} cannot take {width} inputs")
        width = len(layer)
    out = np.empty((width, inputs.shape[1]), np.float32)
    _forward(tuple(layers), np.ascontiguousarray(inputs), out)
    return out


@ordered_kernel
def _forward(layers: tuple[Singles, ...], inputs: Singles, out: Singles) -> None:
    # One flat array with a constant stride lets the compiler see that no two lines overlap.
    widest = len(inputs)
    for layer in layers:
        widest = max(widest, len(layer))
    half = (widest + 4) * _TILE
    work = np.zeros(2 * half, np.float32)
    for start in range(0, inputs.shape[1], _TILE):
        rows, origin, target = min(_TILE, inputs.shape[1] - start), 0, half
        for j in range(len(inputs)):
            for r in range(rows):
                work[np.uint64(j * _TILE + r)] = inputs[j, np.uint64(start + r)]
        for n in range(len(layers)):
            _affine(layers[n], work, origin, target, rows, n + 1 < len(layers))
            origin, target = target, origin
        for j in range(len(out)):
            for r in range(rows):
                out[j, np.uint64(start + r)] = work[np.uint64(origin + j * _TILE + r)]


@ordered_kernel
def _affine(
    layer: Singles, work: Singles, origin: int, target: int, rows: int, rectify: bool
) -> None:
    """Four outputs take four inputs in a pass, since loads and stores are the cost."""
    last, width = len(layer) - 1, layer.shape[1] - 1
    for i in range(0, len(layer), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        bias = layer[i, width], layer[i1, width], layer[i2, width], layer[i3, width]
        for j in range(0, width, 4):
            p, q = _weights(layer, i, j), _weights(layer, i1, j)
            s, t = _weights(layer, i2, j), _weights(layer, i3, j)
            least = np.float32(0 if rectify and j + 4 >= width else -np.inf)
            for r in range(rows):
                at = target + i * _TILE + r
                x, so_far = _lines(work, origin + j * _TILE + r), _lines(work, at)
                a, b, c, d = so_far if j else bias
                work[np.uint64(at)] = _added(a, p, x, least)
                work[np.uint64(at + _TILE)] = _added(b, q, x, least)
                work[np.uint64(at + 2 * _TILE)] = _added(c, s, x, least)
                work[np.uint64(at + 3 * _TILE)] = _added(d, t, x, least)


@ordered_kernel
def _weights(layer: Singles, i: int, j: int) -> Any:
    """Four weights of output `i`, which are 0 past the last input."""
    left, none = layer.shape[1] - 1 - j, np.float32(0)
    return (
        layer[i, j],
        layer[i, j + 1] if left > 1 else none,
        layer[i, j + 2] if left > 2 else none,
        layer[i, j + 3] if left > 3 else none,
    )


@ordered_kernel
def _lines(work: Singles, at: int) -> Any:
    a, b = work[np.uint64(at)], work[np.uint64(at + _TILE)]
    return a, b, work[np.uint64(at + 2 * _TILE)], work[np.uint64(at + 3 * _TILE)]


@ordered_kernel
def _added(total: Any, weights: Any, x: Any, least: Any) -> Any:
    total = total + weights[0] * x[0] + weights[1] * x[1] + weights[2] * x[2] + weights[3] * x[3]
    return total if total > least else least
