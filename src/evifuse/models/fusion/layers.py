"""Matrix products in single precision, with the rows innermost.

BLAS rounds a row differently in batches of different sizes, and is slow on matrices this thin.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.runtime.arrays import Singles
from evifuse.runtime.jit import inlined, ordered_kernel
from evifuse.runtime.lanes import LANES, larger, load, repeat, store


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
    widest = len(inputs)
    for layer in layers:
        widest = max(widest, len(layer))
    # A layer reads one half and writes the other, which has room for three spare outputs.
    half = widest + 3
    work = np.empty((2 * half, LANES), np.float32)
    for start in range(0, inputs.shape[1], LANES):
        origin, target = 0, half
        for j in range(len(inputs)):
            store(work, j, 0, load(inputs, j, start))
        for n in range(len(layers)):
            _affine(layers[n], work, origin, target, n + 1 < len(layers))
            origin, target = target, origin
        for j in range(len(out)):
            store(out, j, start, load(work, origin + j, 0))


@inlined
def _affine(layer: Singles, work: Singles, origin: int, target: int, rectify: bool) -> None:
    """Four outputs share each load of an input."""
    last, width = len(layer) - 1, np.uint64(layer.shape[1] - 1)
    least = np.float32(0 if rectify else -np.inf)
    for i in range(0, len(layer), 4):
        p, q, s, t = i, min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b = repeat(layer[p, width]), repeat(layer[q, width])
        c, d = repeat(layer[s, width]), repeat(layer[t, width])
        for j in range(width):
            x = load(work, origin + np.int64(j), 0)
            a, b = a + layer[p, j] * x, b + layer[q, j] * x
            c, d = c + layer[s, j] * x, d + layer[t, j] * x
        store(work, target + i, 0, larger(a, least))
        store(work, target + i + 1, 0, larger(b, least))
        store(work, target + i + 2, 0, larger(c, least))
        store(work, target + i + 3, 0, larger(d, least))
