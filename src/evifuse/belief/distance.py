"""Jousselme's distance, sqrt((m1 - m2)' D (m1 - m2) / 2) with D(A, B) = |A & B| / |A | B|.

With D = L L', it is the Euclidean distance between the points L' m / sqrt(2). Each source is mapped
to its point once, and every pair then costs one pass over the columns.
"""

from functools import lru_cache

import numpy as np
from numba import types

from evifuse.belief.errors import TooLargeError
from evifuse.belief.layout import Layout
from evifuse.belief.sources import Sources
from evifuse.belief.tiles import (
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
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import inlined

MAX_SETS = 2**12


def distance_sums(sources: Sources) -> Floats:
    """Each source's summed distance to the others kept, or 0 if left out; (sources, rows)."""
    if sources.layout.kind == "dense":
        sources = sources.trimmed()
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
