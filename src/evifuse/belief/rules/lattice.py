"""Commonalities on a family of sets that is closed under intersection.

The commonality of any set equals that of the least member that holds it. So a few focal sets of a
large frame need only their own intersections, and not every subset.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from numba import types

from evifuse.belief.errors import TooLargeError
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout, covering, dense, mask_array
from evifuse.belief.rules.chain import INDICES
from evifuse.belief.sources import Fused, Sources
from evifuse.belief.tiles import kernel_for, writes
from evifuse.belief.transforms import sweep_supersets
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_blocks

MAX_SETS = 2**11
_TILE_VALUES = 2**15


class Lattice:
    """The ascending sets on which tiles of shape (sets, rows) are transformed.

    In a `dual` lattice every set stands for its complement. That turns unions into intersections,
    implicabilities into commonalities, and the empty set into the top.
    """

    def __init__(self, common: Layout, dual: bool) -> None:
        self._flip = (1 << common.classes) - 1 if dual else 0
        self._every = slice(None, None, -1 if dual else 1)
        closed = None if common.kind == "dense" else _closure((common.masks ^ self._flip).tolist())
        self._pairs: tuple[Ints, ...] | None = None
        if closed is not None:
            self._masks = masks = mask_array(closed, common.classes)
            within = np.triu(masks[:, None] & masks == masks[:, None], 1)
            self._pairs = tuple(np.ascontiguousarray(side) for side in within.nonzero())
            self.layout = covering(common.classes, (masks ^ self._flip).tolist())
        elif common.classes <= MAX_DENSE_CLASSES:
            self.layout = dense(common.classes)
            self._masks = self.layout.masks
        else:
            raise TooLargeError(
                f"the {common.size:,} focal sets have more than {MAX_SETS:,} "
                f"{'unions' if dual else 'intersections'}, which is the limit beyond "
                f'{MAX_DENSE_CLASSES} classes; use fewer focal sets, or rule="average"'
            )

    @property
    def has_bottom(self) -> bool:
        """Whether the first line of a tile is the empty set, or if dual the whole frame."""
        return bool(self._masks[0] == 0)

    def sums(self, tile: Floats) -> Floats:
        """Turn masses into commonalities in place."""
        return self._sweep(tile, 1.0)

    def differences(self, tile: Floats) -> Floats:
        """Turn commonalities into masses in place."""
        return self._sweep(tile, -1.0)

    def commonalities(self, sources: Sources, rows: slice) -> Iterator[tuple[Floats, Ints]]:
        """Yield each source's tile and the rows that leave it out, which hold ones.

        The next source overwrites the tile.
        """
        tile = self.tile(rows, 0.0)
        for own, values, kept in sources.each(rows):
            if own.kind == "dense":
                tile[self._every] = values[0]
            else:
                tile.fill(0)
                tile[self._lines(own)] = values[0]
            absent = np.flatnonzero(~kept)
            self.sums(tile)[:, absent] = 1
            yield tile, absent

    def tile(self, rows: slice, value: float) -> Floats:
        """A new tile that holds one value."""
        return np.full((len(self._masks), rows.stop - rows.start), value)

    def run(self, rows: int, masses: Callable[[slice], Floats]) -> Fused:
        """Gather the tiles `masses(rows)` from all threads, clearing what rounded below zero."""
        out = np.zeros((self.layout.size, rows))
        columns: slice | Ints = self._every
        if self._pairs is not None:
            columns = self.layout.columns(self._masks ^ self._flip)

        def work(block: slice) -> None:
            tile = masses(block)
            out[columns, block] = np.maximum(tile, 0, out=tile)

        run_blocks(work, rows, max(1, _TILE_VALUES // len(self._masks)))
        return Fused(self.layout, out)

    def _lines(self, own: Layout) -> Ints:
        return np.searchsorted(self._masks, own.masks ^ self._flip)

    def _sweep(self, tile: Floats, sign: float) -> Floats:
        if self._pairs is None:
            sweep_supersets(tile, sign)
        else:
            _sweep_pairs(tile, *self._pairs, sign)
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
        if len(closed) > MAX_SETS:
            return None
    return sorted(closed)


@kernel_for(writes(2).copy(layout="C"), INDICES, INDICES, types.float64)
def _sweep_pairs(tile: Floats, smaller: Ints, larger: Ints, sign: float) -> None:
    """Sums read supersets before they change, and differences after; hence the two orders."""
    for step in range(len(smaller)):
        pair = step if sign > 0 else len(smaller) - 1 - step
        subset, superset = smaller[pair], larger[pair]
        for row in range(tile.shape[1]):
            tile[subset, row] += sign * tile[superset, row]
