"""Jousselme's distance, sqrt((m1 - m2)' D (m1 - m2) / 2) with D(A, B) = |A & B| / |A | B|.

With D = L L', it is the Euclidean distance between the points L' m / sqrt(2). Each source is mapped
to its point once, and every pair then costs one pass over the columns.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np

from evifuse.belief._kernels import distance_kernels
from evifuse.belief._kernels.vectors import LANES
from evifuse.belief.cost import affordable, too_large
from evifuse.belief.engines.sources import BLOCK_VALUES, Sources
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.threads import run_blocks

_MATRIX_SETS = 2**12  # Past so many sets, transforms take the place of the matrix D.


def between(sources: Sources) -> Floats:
    """The distance from the first of two sources to the second, shape (rows,)."""
    sources = _dense_if_wide(sources)
    layout, out = sources.layout, np.empty(sources.rows)

    def work(rows: slice) -> None:
        a, b = (layout.place(values.mT, own.masks).mT for own, values, _ in sources.each(rows))
        if layout.kind == "dense":
            _between_dense(layout, a, b, out[rows])
            return
        gaps = a[0] - b[0]
        if layout.kind == "singletons":  # L' in closed form, since classes may be thousands.
            gaps[:-1] += gaps[-1] / layout.classes
            gaps[-1] *= math.sqrt(1 - 1 / layout.classes)
        else:
            gaps = _jaccard_root(layout) @ gaps
        out[rows] = np.sqrt(np.minimum(np.einsum("ij,ij->j", gaps, gaps) / 2, 1))

    if layout.kind == "dense" and sources.in_one_layout():
        work(slice(None))
    else:
        run_blocks(work, sources.rows, max(1, BLOCK_VALUES // 2 // layout.size))
    return out


def distance_sums(sources: Sources) -> Floats:
    """Each source's summed distance to the others kept, or 0 if left out; (sources, rows)."""
    if (
        sources.layout.kind == "dense"
        and (trimmed := sources.trimmed()).layout.size <= _MATRIX_SETS
    ):
        sources = trimmed
    sources = _dense_if_wide(sources)
    layout, pairs = sources.layout, math.comb(sources.count, 2)
    wide = layout.kind == "dense" and layout.size > _MATRIX_SETS
    if not affordable(steps=pairs * layout.size * (layout.classes if wide else 1 / LANES)):
        raise too_large(
            f"{sources.count:,} sources make {pairs:,} pairs to compare on {layout.size:,} sets",
            'use rule="murphy"',
        )
    if wide:
        return _dense_sums(sources)
    out = np.empty((sources.count, sources.rows))
    if sources.layout.kind == "singletons":
        sources.run(
            lambda values, kept, rows: distance_kernels.sums(values, kept, True, out[:, rows])
        )
    else:
        root = _jaccard_root(sources.layout)
        sources.run(
            lambda values, kept, rows: distance_kernels.sums(
                root @ values, kept, False, out[:, rows]
            )
        )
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
    wide = layout.size > _MATRIX_SETS and layout.classes <= MAX_DENSE_CLASSES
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
    distance_kernels.between_dense.run(len(out), cost, a, b, *_union_weights(layout), out)


@lru_cache(maxsize=8)
def _union_weights(layout: Layout) -> tuple[Floats, Floats]:
    """Each set's size s, and the Moebius transform of 1 / s, which is 1 / (s C(classes, s))."""
    sizes = np.bitwise_count(layout.masks)
    by_size = [1 / (max(s, 1) * math.comb(layout.classes, s)) for s in range(layout.classes + 1)]
    return sizes.astype(np.float64), np.array(by_size)[sizes]


@lru_cache(maxsize=8)
def _jaccard_root(layout: Layout) -> Floats:
    if not affordable(steps=layout.size**3 / (2 * LANES)):  # Those of factorising D.
        raise too_large(
            f"Jousselme's distance on {layout.size:,} focal sets compares {layout.size**2:,} "
            "pairs of them",
            "use fewer focal sets",
        )
    members = layout.members.astype(np.float64)
    shared = members @ members.T
    sizes = shared.diagonal()
    jaccard = shared / np.maximum(sizes[:, None] + sizes - shared, 1)
    np.fill_diagonal(jaccard, 1)  # The empty set is like itself.
    return np.asarray(np.linalg.cholesky(jaccard).T, dtype=np.float64)
