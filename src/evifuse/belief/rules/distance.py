"""Jousselme's distance, sqrt((m1 - m2)' D (m1 - m2) / 2) with D(A, B) = |A & B| / |A | B|.

With D = L L', it is the Euclidean distance between the points L' m / sqrt(2). Each source is mapped
to its point once, and every pair then costs one pass over the columns.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np
from numba import types

from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels import dense_kernels
from evifuse.belief.kernels.tiles import (
    KEPT,
    VALUES,
    fill,
    kernel_for,
    load,
    load_kept,
    scratch,
    store,
    tile_width,
    writes,
)
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout
from evifuse.belief.rules.sources import BLOCK_VALUES, Sources
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import inlined
from evifuse.runtime.team import row_kernel
from evifuse.runtime.threads import run_blocks

MAX_SETS = 2**12
_MAX_VALUES, _MAX_DENSE_VALUES = 2**35, 2**28  # Pairs times sets, with a matrix and without.


def between(sources: Sources) -> Floats:
    """The distance from the first of two sources to the second, shape (rows,)."""
    sources = _dense_if_wide(sources)
    layout, out = sources.layout, np.empty(sources.rows)

    def work(rows: slice) -> None:
        a, b = (layout.place(values.mT, own.masks).mT for own, values, _ in sources.each(rows))
        if layout.kind == "singletons":
            _between_singletons.run(a.shape[2], 4 * layout.size, a, b, out[rows])
        elif layout.kind == "dense":
            _between_dense(layout, a, b, out[rows])
        else:
            gaps = _jaccard_root(layout) @ (a[0] - b[0])
            out[rows] = np.sqrt(np.minimum(np.einsum("ij,ij->j", gaps, gaps) / 2, 1))

    if layout.kind != "sparse" and sources.in_one_layout():
        work(slice(None))
    else:
        run_blocks(work, sources.rows, max(1, BLOCK_VALUES // 2 // layout.size))
    return out


def distance_sums(sources: Sources) -> Floats:
    """Each source's summed distance to the others kept, or 0 if left out; (sources, rows)."""
    if sources.layout.kind == "dense" and (trimmed := sources.trimmed()).layout.size <= MAX_SETS:
        sources = trimmed
    sources = _dense_if_wide(sources)
    layout, pairs = sources.layout, math.comb(sources.count, 2)
    wide = layout.kind == "dense" and layout.size > MAX_SETS
    if pairs > (most := (_MAX_DENSE_VALUES if wide else _MAX_VALUES) // layout.size):
        raise TooLargeError(
            f"{sources.count:,} sources make {pairs:,} pairs to compare, and the limit on "
            f'{layout.size:,} focal sets is {most:,}; use rule="murphy"'
        )
    if wide:
        return _dense_sums(sources)
    out = np.empty((sources.count, sources.rows))
    if sources.layout.kind == "singletons":
        sources.run(lambda values, kept, rows: _sums(values, kept, True, out[:, rows]))
    else:
        root = _jaccard_root(sources.layout)
        sources.run(lambda values, kept, rows: _sums(root @ values, kept, False, out[:, rows]))
    return out


def support(sources: Sources) -> Floats:
    """Each source's summed similarity, 1 - distance, to the others kept; (sources, rows)."""
    similarity = distance_sums(sources)
    others = sources.kept_counts() - 1.0
    np.subtract(others, similarity, out=similarity)
    if sources.kept.size:
        similarity *= sources.kept
    return np.maximum(similarity, 0.0, out=similarity)


def _dense_if_wide(sources: Sources) -> Sources:
    layout = sources.layout
    wide = layout.size > MAX_SETS and layout.classes <= MAX_DENSE_CLASSES
    return sources.as_dense() if wide else sources


def _dense_sums(sources: Sources) -> Floats:
    """`distance_sums` pair by pair, for dense masses that are too wide for a matrix."""
    layout = sources.layout
    out = np.zeros((sources.count, sources.rows))

    def work(values: Floats, kept: Bools, rows: slice) -> None:
        distance = np.empty(values.shape[2])
        for a, b in combinations(range(sources.count), 2):
            _between_dense(layout, values[a:], values[b:], distance)
            out[[a, b], rows] += np.where(kept[a] & kept[b], distance, 0) if kept.size else distance

    sources.run(work)
    return out


def _between_dense(layout: Layout, a: Floats, b: Floats, out: Floats) -> None:
    cost = 2 * layout.classes * layout.size
    dense_kernels.jousselme.run(len(out), cost, a, b, *_union_weights(layout), out)


@lru_cache(maxsize=8)
def _union_weights(layout: Layout) -> tuple[Floats, Floats]:
    """Each set's size s, and the Moebius transform of 1 / s, which is 1 / (s C(classes, s))."""
    sizes = np.bitwise_count(layout.masks)
    by_size = [1 / (max(s, 1) * math.comb(layout.classes, s)) for s in range(layout.classes + 1)]
    return sizes.astype(np.float64), np.array(by_size)[sizes]


@lru_cache(maxsize=8)
def _jaccard_root(layout: Layout) -> Floats:
    if layout.size > MAX_SETS:
        raise TooLargeError(
            f"Jousselme's distance on {layout.size:,} focal sets compares {layout.size**2:,} "
            f"pairs of them, and the limit is {MAX_SETS:,} sets; use fewer focal sets"
        )
    members = layout.members.astype(np.float64)
    shared = members @ members.T
    sizes = shared.diagonal()
    jaccard = shared / np.maximum(sizes[:, None] + sizes - shared, 1)
    np.fill_diagonal(jaccard, 1)  # The empty set is like itself.
    return np.asarray(np.linalg.cholesky(jaccard).T, dtype=np.float64)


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


@row_kernel(VALUES, VALUES, writes(1))
def _between_singletons(begin: int, stop: int, a: Floats, b: Floats, out: Floats) -> int:
    columns = a.shape[1]
    width = tile_width(a, columns)
    gaps, other, squares = scratch(columns, width), scratch(columns, width), np.empty(width)
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        load(a, 0, start, count, gaps)
        load(b, 0, start, count, other)
        for column in range(columns):
            for row in range(count):
                gaps[column, row] -= other[column, row]
        _map_singletons(gaps, count)
        squares.fill(0.0)
        for column in range(columns):
            for row in range(count):
                squares[row] += gaps[column, row] ** 2
        for row in range(count):
            squares[row] = np.sqrt(min(squares[row] / 2, 1.0))
        for row in range(count):
            out[np.uint64(start + row)] = squares[row]
    return 0


@kernel_for(VALUES, KEPT, types.boolean, writes(2))
def _sums(values: Floats, kept: Bools, singletons: bool, out: Floats) -> None:
    sources, columns, rows = values.shape
    width = tile_width(values, sources * columns // 4)
    points, squares = (
        scratch(sources * columns, width).reshape(sources, columns, width),
        scratch(1, width)[0],
    )
    sums, present = scratch(sources, width), scratch(sources, width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(sums, count, 0.0, 0.0)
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
                    sums[a, row] += distance
                    sums[b, row] += distance
        store(sums, start, count, out)
