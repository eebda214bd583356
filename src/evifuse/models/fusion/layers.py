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
    widest = 0
    for n in range(len(layers) - 1):
        widest = max(widest, len(layers[n]))
    hidden = np.empty((2, widest, min(inputs.shape[1], _TILE)), np.float32)
    for start in range(0, inputs.shape[1], _TILE):
        rows, source, at = min(_TILE, inputs.shape[1] - start), inputs, start
        for n in range(len(layers) - 1):
            _affine(layers[n], source, at, hidden[n % 2], 0, rows, True)
            source, at = hidden[n % 2], 0
        _affine(layers[-1], source, at, out, start, rows, False)


@ordered_kernel
def _affine(
    layer: Singles, x: Singles, first: int, out: Singles, start: int, rows: int, rectify: bool
) -> None:
    """Two outputs take eight inputs in a pass, since loads and stores are the cost."""
    outputs, width = len(layer), layer.shape[1] - 1
    spare, given = np.empty(rows, np.float32), slice(first, first + rows)
    for i in range(0, outputs, 2):
        v, w = layer[i], layer[min(i + 1, outputs - 1)]
        p = out[i, start : start + rows]
        q = out[i + 1, start : start + rows] if i + 1 < outputs else spare
        v0, w0 = v[width], w[width]
        for r in range(rows):
            p[r], q[r] = v0, w0
        for j in range(0, width - 7, 8):
            a, b, c, d = x[j, given], x[j + 1, given], x[j + 2, given], x[j + 3, given]
            e, f, g, h = x[j + 4, given], x[j + 5, given], x[j + 6, given], x[j + 7, given]
            v0, v1, v2, v3, v4, v5, v6, v7 = _eight(v, j)
            w0, w1, w2, w3, w4, w5, w6, w7 = _eight(w, j)
            for r in range(rows):
                s = p[r] + v0 * a[r] + v1 * b[r] + v2 * c[r] + v3 * d[r]
                t = q[r] + w0 * a[r] + w1 * b[r] + w2 * c[r] + w3 * d[r]
                s = s + v4 * e[r] + v5 * f[r] + v6 * g[r] + v7 * h[r]
                t = t + w4 * e[r] + w5 * f[r] + w6 * g[r] + w7 * h[r]
                p[r], q[r] = s, t
        for j in range(width - width % 8, width):
            a, v0, w0 = x[j, given], v[j], w[j]
            for r in range(rows):
                p[r], q[r] = p[r] + v0 * a[r], q[r] + w0 * a[r]
        if rectify:
            for r in range(rows):
                p[r], q[r] = max(p[r], np.float32(0)), max(q[r], np.float32(0))


@ordered_kernel
def _eight(w: Singles, j: int) -> tuple[float, ...]:
    return w[j], w[j + 1], w[j + 2], w[j + 3], w[j + 4], w[j + 5], w[j + 6], w[j + 7]
