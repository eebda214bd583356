"""Commonalities on a family of sets that is closed under intersection.

The commonality of any set equals that of the least member that holds it. So a few focal sets of a
large frame need only their own intersections, and not every subset.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from evifuse.belief._kernels import sparse_kernels
from evifuse.belief._kernels.dense_kernels import sweep
from evifuse.belief._kernels.singleton_kernels import NOISE
from evifuse.belief._kernels.tiles import load_all, scratch
from evifuse.belief._kernels.vectors import LANES
from evifuse.belief.cost import affordable, too_large
from evifuse.belief.engines.sources import Fused, Sources
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout, covering, dense, mask_array
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_blocks

_TILE_VALUES = 2**15


class Lattice:
    """The sets on which tiles of shape (sets, rows) are transformed.

    In a `dual` lattice every set stands for its complement. That turns unions into intersections,
    implicabilities into commonalities, and the empty set into the top.

    Attributes
    ----------
    layout : Layout
        That of the results.
    top, bottom : int
        The lines of a tile that stand for the greatest set and the least.
    """

    def __init__(self, common: Layout, dual: bool) -> None:
        self._flip = (1 << common.classes) - 1 if dual else 0
        self.top, self.bottom = -1, 0
        closed = None if common.kind == "dense" else _closure((common.masks ^ self._flip).tolist())
        self._pairs: tuple[Ints, Ints] | None = None
        if closed is not None:
            self._masks = masks = mask_array(closed, common.classes)
            within = np.triu(masks[:, None] & masks == masks[:, None], 1)
            smaller, larger = within.nonzero()
            self._pairs = smaller.copy(), larger.copy()
            self.layout = covering(common.classes, (masks ^ self._flip).tolist())
        elif common.classes <= MAX_DENSE_CLASSES:
            self.layout = dense(common.classes)
            self._masks = self.layout.masks ^ self._flip
            if dual:
                self.top, self.bottom = 0, -1
        else:
            raise too_large(
                f"the {common.size:,} focal sets have too many "
                f"{'unions' if dual else 'intersections'}",
                'use fewer focal sets, or rule="average"',
            )

    def sums(self, tile: Floats) -> Floats:
        """Turn masses into commonalities in place."""
        return self._sweep(tile, 1.0)

    def differences(self, tile: Floats) -> Floats:
        """Turn commonalities into masses in place."""
        return self._sweep(tile, -1.0)

    def masses(self, tile: Floats, roundings: Floats | float = 1.0) -> Floats:
        """As `differences`, but a mass that is only rounding beside its commonality becomes 0.

        `roundings` is the commonalities' relative error in each row, in units of a float's own.
        """
        noise = tile * (roundings * NOISE * len(tile) ** 0.5)
        self.differences(tile)
        tile *= np.abs(tile) > noise
        return tile

    def commonalities(self, sources: Sources, rows: slice) -> Iterator[tuple[Floats, Ints]]:
        """Yield each source's tile and the rows that leave it out, which hold ones.

        The next source overwrites the tile.
        """
        tile = self.tile(rows, 0.0)
        for own, values, kept in sources.each(rows):
            if own.kind == "dense":
                load_all(values, tile)
            else:
                tile.fill(0)
                tile[self._lines(own)] = values[0]
            absent = np.flatnonzero(~kept)
            self.sums(tile)[:, absent] = 1
            yield tile, absent

    def tile(self, rows: slice, value: float) -> Floats:
        """A new tile that holds one value."""
        tile = scratch(len(self._masks), rows.stop - rows.start)
        tile.fill(value)
        return tile

    def run(self, sources: Sources, masses: Callable[[slice], Floats]) -> Fused:
        """Gather the tiles `masses(rows)` from all threads, clearing what rounded below zero."""
        out = sources.room_for(self.layout)
        columns: slice | Ints = slice(None)
        if self._pairs is not None:
            out.fill(0)
            columns = self.layout.columns(self._masks ^ self._flip)

        def work(block: slice) -> None:
            tile = masses(block)
            out[columns, block] = np.maximum(tile, 0, out=tile)

        block = _TILE_VALUES // len(self._masks)
        run_blocks(work, sources.rows, block // LANES * LANES or max(1, block))
        return Fused(self.layout, out)

    def _lines(self, own: Layout) -> Ints:
        if self._pairs is None:
            return own.masks
        lines: Ints = np.searchsorted(self._masks, own.masks ^ self._flip)
        return lines

    def _sweep(self, tile: Floats, sign: float) -> Floats:
        if self._pairs is None:
            sweep(tile, sign, not self._flip)
        else:
            sparse_kernels.sweep_pairs(tile, *self._pairs, sign)
        return tile


@lru_cache(maxsize=16)
def lattice_of(common: Layout, *, dual: bool = False) -> Lattice:
    """The least lattice that holds a layout's sets, or every subset if that one is large."""
    return Lattice(common, dual)


def _closure(masks: list[int]) -> list[int] | None:
    """These sets and all their intersections, or None if they are too many."""
    closed: set[int] = set()
    for mask in masks:
        closed |= {mask, *(mask & other for other in closed)}
        if not affordable(sorts=2 * len(closed) ** 2):  # Each pair is met, and then ordered.
            return None
    return sorted(closed)
