"""What every rule takes and returns: plain arrays with the batch flattened into a last axis."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numba import types

from evifuse.belief.arrays.batch import spread
from evifuse.belief.arrays.memory import recycled
from evifuse.belief.arrays.rows import MAX_VALUES, check_size
from evifuse.belief.container import MassContainer
from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels.tiles import KEEP_ALL, VALUES, address, kernel_for, writes
from evifuse.belief.layout import Layout, dense, union
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_blocks

BLOCK_VALUES = 2**19
_JOINED_VALUES = 2**18  # Separate sources are joined a block at a time, which should stay in cache.
MAX_ROW_VALUES = 2**27
NO_ROWS = np.zeros(0, dtype=np.int64)


class Fused(NamedTuple):
    """A rule's result. Rows in total conflict are listed, and hold ignorance."""

    layout: Layout
    values: Floats  # (columns, rows)
    conflicting: Ints = NO_ROWS


def normalise(masses: Floats) -> Floats:
    """Normalise (columns, rows) in place and return the sums; a row of zeros becomes ignorance."""
    total: Floats = masses.sum(axis=0)
    empty = np.flatnonzero(total == 0)
    masses /= np.where(total > 0, total, 1) if len(empty) else total
    masses[-1, empty] = 1
    return total


class Sources:
    """The masses to be combined, as views of the caller's arrays.

    Parameters
    ----------
    parts : list of (Layout, ndarray of shape (sources, columns, rows))
        The sources in order; one part for a stacked `Mass`, and one each for a sequence.
    kept : ndarray of bool, shape (all sources, rows)
        False where a source is left out of a row. `KEEP_ALL`, which is empty, leaves none out.
    """

    __slots__ = ("count", "kept", "layout", "parts", "rows")

    def __init__(self, parts: list[tuple[Layout, Floats]], kept: Bools = KEEP_ALL) -> None:
        self.parts = parts
        self.kept = kept
        self.layout, values = parts[0]
        self.count, _, self.rows = values.shape
        if len(parts) > 1:
            self.layout = union(layout for layout, _ in parts)
            self.count = sum(len(values) for _, values in parts)

    @classmethod
    def listed(cls, masses: Iterable[MassContainer], shape: tuple[int, ...]) -> "Sources":
        """Separate masses, broadcast to a batch shape."""
        return cls(
            [
                (
                    m.layout,
                    spread(m.values, (*shape, m.layout.size)).reshape(1, -1, m.layout.size).mT,
                )
                for m in masses
            ]
        )

    def in_one_layout(self) -> bool:
        """Whether every source is already in the layout common to all."""
        return all(own is self.layout for own, _ in self.parts)

    def stacked(self, rows: slice) -> Floats:
        """Return some rows in the layout common to all, shape (sources, columns, rows)."""
        if len(self.parts) == 1 and self.parts[0][0] is self.layout:
            return self.parts[0][1][:, :, rows]
        if self.count * self.layout.size > MAX_ROW_VALUES:
            raise TooLargeError(
                f"{self.count:,} sources with {self.layout.size:,} focal sets among them need "
                f"more than {MAX_ROW_VALUES:,} values a row; combine them in smaller groups"
            )
        if self.in_one_layout():
            return np.concatenate([values[:, :, rows] for _, values in self.parts])
        stack, done = np.zeros((self.count, len(range(self.rows)[rows]), self.layout.size)).mT, 0
        for own, values in self.parts:
            columns = slice(None) if own is self.layout else self.layout.columns(own.masks)
            stack[done : done + len(values), columns] = values[:, :, rows]
            done += len(values)
        return stack

    def each(self, rows: slice) -> Iterator[tuple[Layout, Floats, Bools]]:
        """Yield each source alone and in its own layout, as a stack of one, with its `kept`."""
        source = 0
        for layout, values in self.parts:
            for at in range(len(values)):
                yield layout, values[at : at + 1, :, rows], self.kept[source : source + 1, rows]
                source += 1

    def run(self, work: Callable[[Floats, Bools, slice], object]) -> None:
        """Call `work(values, kept, rows)` on blocks of rows, on all threads."""
        values = BLOCK_VALUES if len(self.parts) == 1 else _JOINED_VALUES
        block = max(1, values // max(1, self.count * self.layout.size))
        run_blocks(
            lambda rows: work(self.stacked(rows), self.kept[:, rows], rows), self.rows, block
        )

    def run_in_place(self, work: Callable[[Ints, Bools, slice], object]) -> None:
        """As `run`, but give `work` each source's place (`tiles.PLACES`), which saves a copy.

        `work` runs `RowKernel`s, so it gets all rows at once unless the sources must be joined.
        """
        if self.count and self.in_one_layout():
            work(self.places(), self.kept, slice(0, self.rows))
        else:
            self.run(lambda values, kept, rows: work(_places([values]), kept, rows))

    def places(self) -> Ints:
        """Where each source lies, in its own layout; see `tiles.PLACES`."""
        return _places([values for _, values in self.parts])

    def trimmed(self, rows: Ints | slice = slice(None)) -> "Sources":
        """Return some rows, without the sets on which none of them has mass."""
        parts = [layout.trim(values[:, :, rows].mT) for layout, values in self.parts]
        kept = self.kept[:, rows] if self.kept.size else KEEP_ALL
        return Sources([(layout, values.mT) for layout, values in parts], kept)

    def as_dense(self) -> "Sources":
        """The same sources, for the kernels that take every subset; a block is spread at a time."""
        sources = Sources(self.parts, self.kept)
        sources.layout = dense(self.layout.classes)
        return sources

    def room_for(self, layout: Layout, *, by_row: bool = False) -> Floats:
        """An uninitialised result, (columns, rows), unless it is too large and outgrows these."""
        if layout.size * self.rows > MAX_VALUES:
            stored = (values if values.strides[2] else values[:, :, 0] for _, values in self.parts)
            if layout.size * self.rows > 2 * sum(values.size for values in stored):
                check_size(self.rows, layout.size)
        return recycled(self.rows, layout.size).T if by_row else recycled(layout.size, self.rows)

    def kept_counts(self) -> Ints:
        """Return the number of sources in each row."""
        counts: Ints = self.kept.sum(axis=0) if self.kept.size else np.full(self.rows, self.count)
        return counts


def _places(stacks: list[Floats]) -> Ints:
    places, done = np.empty((sum(map(len, stacks)), 3), dtype=np.int64), 0
    for values in stacks:
        done = _locate(values, done, places)
    return places


@kernel_for(VALUES, types.int64, writes(2, "int64"))
def _locate(values: Floats, done: int, places: Ints) -> int:
    """A kernel learns an address several times as quickly as `ndarray.ctypes` does."""
    by_source, by_column, by_row = values.strides
    for source in range(len(values)):
        place = places[done + source]
        place[0], place[1], place[2] = address(values) + source * by_source, by_column, by_row
    return done + len(values)
