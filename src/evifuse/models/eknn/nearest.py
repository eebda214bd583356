"""Exact nearest neighbours, for queries that may have gaps.

The points are cut into compact tiles. A query scans its closest tile, and then only the tiles whose
bounding boxes could hold a nearer point. Unlike a tree's, the scans vectorise, so this stays quick
when there are too many columns for boxes to rule anything out. With ten columns it is several
times as fast as SciPy's tree or scikit-learn's full search, and neither of those takes gaps.
"""

import numpy as np

from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.threads import run_blocks

_TILE = 256
_NOT_FOUND = 1e250


class TiledPoints:
    """An index of at least one point, shape (columns, points)."""

    def __init__(self, points: Floats) -> None:
        self.size = points.shape[1]
        order = _compact_order(points)
        self.indices = np.pad(order, (0, -self.size % _TILE), "edge").reshape(-1, _TILE)
        tiles = points[:, self.indices]
        self.boxes = np.ascontiguousarray([tiles.min(2), tiles.max(2)])
        self.tiles = np.ascontiguousarray(tiles.swapaxes(0, 1), dtype=np.float64)
        self.tiles[-1, :, (self.size - 1) % _TILE + 1 :] = np.inf

    def nearest(
        self, queries: Floats, count: int, apart: tuple[Ints, Ints] | None = None
    ) -> tuple[Floats, Ints]:
        """The squared distance and the index of each neighbour, shape (queries, count).

        `apart` numbers the queries and the points, and those of one number are not neighbours.
        If too few points are left, the other distances are huge.
        """
        shape = len(queries), min(count, self.size)
        squares, found = np.full(shape, _NOT_FOUND), np.zeros(shape, np.int64)
        queries = np.ascontiguousarray(queries, dtype=np.float64)
        own = np.full(len(queries), -1) if apart is None else apart[0]
        groups = self.indices if apart is None else apart[1][self.indices]
        index = self.tiles, self.boxes, groups
        run_blocks(
            lambda at: _search(queries[at], own[at], *index, squares[at], found[at]),
            len(queries),
            max(8, min(512, 2**17 // len(groups))),
        )
        return squares, self.indices.take(found)


def _compact_order(points: Floats) -> Ints:
    """Halve the points across their widest column, again and again, between whole tiles."""
    order, spans = np.arange(points.shape[1]), [(0, points.shape[1])]
    while spans:
        start, stop = spans.pop()
        if stop - start > _TILE:
            part, half = points.take(order[start:stop], 1), -((start - stop) // (2 * _TILE)) * _TILE
            widest = part[(part.max(1) - part.min(1)).argmax()]
            order[start:stop] = order[start:stop][widest.argpartition(half)]
            spans += [(start, start + half), (start + half, stop)]
    return order


@inlined
def _squares(query: Floats, present: Ints, width: int, tile: Floats, sums: Floats) -> None:
    """Squared distances to a tile. Four columns at a time spare most writes to `sums`."""
    for i in range(_TILE):
        sums[i] = 0.0
    for at in range(0, width - 3, 4):
        a, b, c, d = present[at], present[at + 1], present[at + 2], present[at + 3]
        w, x, y, z = query[a], query[b], query[c], query[d]
        for i in range(_TILE):
            first = (tile[a, i] - w) ** 2 + (tile[b, i] - x) ** 2
            sums[i] += first + (tile[c, i] - y) ** 2 + (tile[d, i] - z) ** 2
    for at in range(width - width % 4, width):
        a = present[at]
        w = query[a]
        for i in range(_TILE):
            sums[i] += (tile[a, i] - w) ** 2


@kernel
def _search(
    queries: Floats,
    own: Ints,
    tiles: Floats,
    boxes: Floats,
    groups: Ints,
    squares: Floats,
    found: Ints,
) -> None:
    rows, count, last = len(queries), len(tiles), squares.shape[1] - 1
    bounds, sums = np.zeros((rows, count)), np.empty(_TILE)
    present, widths = np.empty(queries.shape, np.int64), np.zeros(rows, np.int64)
    for row in range(rows):
        for j in range(queries.shape[1]):
            x = queries[row, j]
            if x == x:
                present[row, widths[row]] = j
                widths[row] += 1
                for t in range(count):
                    below, above = boxes[0, j, t] - x, x - boxes[1, j, t]
                    outside = below * (below > 0) + above * (above > 0)
                    bounds[row, t] += outside * outside
    # After each query's closest tile, a tile at a time, so that it stays in cache.
    for turn in range(-1, count):
        for row in range(rows):
            t = bounds[row].argmin() if turn < 0 else turn
            worst = squares[row, last]
            if bounds[row, t] >= worst:
                continue
            bounds[row, t] = np.inf
            _squares(queries[row], present[row], widths[row], tiles[t], sums)
            closer = 0
            for i in range(_TILE):
                closer += sums[i] < worst
            for i in range(_TILE if closer else 0):
                if sums[i] < worst and groups[t, i] != own[row]:
                    at = last
                    while at and squares[row, at - 1] > sums[i]:
                        squares[row, at] = squares[row, at - 1]
                        found[row, at] = found[row, at - 1]
                        at -= 1
                    squares[row, at], found[row, at] = sums[i], t * _TILE + i
                    worst = squares[row, last]
