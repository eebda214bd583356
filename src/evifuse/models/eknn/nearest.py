"""Exact nearest neighbours, for queries that may have gaps.

The points are cut into compact tiles. A query scans its closest tile, and then only the tiles whose
bounding boxes could hold a nearer point. Unlike a tree's, the scans vectorise, so this stays quick
when there are too many columns for boxes to rule anything out.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evifuse.belief.kernels.tiles import address
from evifuse.belief.kernels.vectors import LANES, floats_at, lanes_below, read, repeat, write
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.threads import run_blocks

_TILE = 8 * LANES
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
def _gap(place: int, negated: Any) -> Any:
    gap = read(place, LANES) + negated
    return gap * gap


@inlined
def _squares(query: int, present: Ints, width: int, tile: int, sums: int) -> None:
    """Squared distances to a tile, between addresses; the eight vectors stay in registers."""
    a = b = c = d = e = f = g = h = repeat(0.0)
    for at in range(width):
        line, x = tile + 8 * _TILE * present[at], repeat(-floats_at(query)[present[at]])
        a, b = a + _gap(line, x), b + _gap(line + 64, x)
        c, d = c + _gap(line + 128, x), d + _gap(line + 192, x)
        e, f = e + _gap(line + 256, x), f + _gap(line + 320, x)
        g, h = g + _gap(line + 384, x), h + _gap(line + 448, x)
    for at, vector in enumerate((a, b, c, d, e, f, g, h)):
        write(sums + 64 * at, LANES, vector)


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
            query, tile = address(queries[row]), address(tiles[t])
            _squares(query, present[row], widths[row], tile, address(sums))
            closer = 0
            for i in range(0, _TILE, LANES):
                closer |= lanes_below(read(address(sums) + 8 * i, LANES), repeat(worst)) << i
            while closer:
                i = trailing_zeros(closer)
                closer &= closer - 1
                if sums[i] < worst and groups[t, i] != own[row]:
                    at = last
                    while at and squares[row, at - 1] > sums[i]:
                        squares[row, at] = squares[row, at - 1]
                        found[row, at] = found[row, at - 1]
                        at -= 1
                    squares[row, at], found[row, at] = sums[i], t * _TILE + i
                    worst = squares[row, last]
