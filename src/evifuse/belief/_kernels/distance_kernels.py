"""Kernels for Jousselme's distance."""

import numpy as np
from numba import types

from evifuse.belief._kernels.dense_kernels import sweep
from evifuse.belief._kernels.signatures import KEPT, VALUES, kernel_for, reads, row_kernel, writes
from evifuse.belief._kernels.tiles import (
    fill,
    load,
    load_kept,
    scratch,
    store,
    tile_width,
    vector_tile,
)
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import inlined


@row_kernel(VALUES, VALUES, reads(1), reads(1), writes(1))
def between_dense(
    begin: int, stop: int, a: Floats, b: Floats, sizes: Floats, weights: Floats, out: Floats
) -> int:
    """Jousselme's distance with no matrix, from the subset sums x of d and y of |A| d(A).

    Here d = a - b. As |A & B| = |A| + |B| - |A | B|, only unions matter, and
    d' D d / 2 = sum of weights(S) x(S) y(S) + d({})^2 - (sum of d)^2 / 2.
    """
    columns, rows = a.shape[1], stop - begin
    gaps, sized = vector_tile(columns, rows), vector_tile(columns, rows)
    width = gaps.shape[1]
    square, x, y = np.empty(width), gaps.reshape(-1), sized.reshape(-1)
    size, weight = np.repeat(sizes, width), np.repeat(weights, width)
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        load(a, 0, start, count, gaps)
        load(b, 0, start, count, sized)
        for at in range(len(x)):
            x[at] -= y[at]
            y[at] = size[at] * x[at]
        sweep(gaps, 1.0, False)
        sweep(sized, 1.0, False)
        for at in range(len(x)):
            y[at] *= weight[at] * x[at]
        for row in range(width):
            square[row] = gaps[0, row] ** 2 - gaps[columns - 1, row] ** 2 / 2
        for subset in range(1, columns):
            for row in range(width):
                square[row] += sized[subset, row]
        for row in range(count):
            out[np.uint64(start + row)] = np.sqrt(min(max(square[row], 0.0), 1.0))
    return 0


@inlined
def _map_singletons(tile: Floats, count: int) -> None:
    """L' m in closed form: the pignistic probabilities, then sqrt(1 - 1/c) m(frame)."""
    classes = len(tile) - 1
    share, rest = 1 / classes, np.sqrt(1 - 1 / classes)
    for i in range(classes):
        for row in range(count):
            tile[i, row] += share * tile[classes, row]
    for row in range(count):
        tile[classes, row] *= rest


@kernel_for(VALUES, KEPT, types.boolean, writes(2))
def sums(values: Floats, kept: Bools, singletons: bool, out: Floats) -> None:
    """Each source's summed distance to the others, from points or from masses on singletons."""
    sources, columns, rows = values.shape
    width = tile_width(values, sources * columns // 4)
    points, squares = (
        scratch(sources * columns, width).reshape(sources, columns, width),
        scratch(1, width)[0],
    )
    totals, present = scratch(sources, width), scratch(sources, width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(totals, count, 0.0, 0.0)
        for a in range(sources):
            load(values, a, start, count, points[a])
            if singletons:
                _map_singletons(points[a], count)
            load_kept(kept, a, start, count, present[a])
            for b in range(a):
                for row in range(count):
                    squares[row] = (points[a, 0, row] - points[b, 0, row]) ** 2
                for column in range(1, columns):
                    for row in range(count):
                        squares[row] += (points[a, column, row] - points[b, column, row]) ** 2
                for row in range(count):
                    both = present[a, row] * present[b, row]
                    distance = np.sqrt(squares[row] / 2) if both else 0.0
                    totals[a, row] += distance
                    totals[b, row] += distance
        store(totals, start, count, out)
