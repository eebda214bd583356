"""What every rule takes and returns: plain arrays with the batch flattened into a last axis."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evifuse.belief._kernels.signatures import KEEP_ALL
from evifuse.belief._kernels.tiles import locate
from evifuse.belief.broadcasting import spread
from evifuse.belief.container import MassContainer
from evifuse.belief.cost import affordable, check_size, too_large
from evifuse.belief.layout import Layout, covering, dense, union
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_blocks

BLOCK_VALUES = 2**19
_JOINED_VALUES = 2**18  # Separate sources are joined a block at a time, which should stay in cache.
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
        if not affordable(stored=2 * self.count * self.layout.size):  # Kernels copy them again.
            raise too_large(
                f"a row has {self.count:,} sources with {self.layout.size:,} focal sets among them",
                "combine them in smaller groups",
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
        """As `run`, but give `work` each source's place (`PLACES`), which saves a copy.

        `work` runs `RowKernel`s, so it gets all rows at once unless the sources must be joined.
        """
        if self.count and self.in_one_layout():
            work(_places([values for _, values in self.parts]), self.kept, slice(0, self.rows))
        else:
            self.run(lambda values, kept, rows: work(_places([values]), kept, rows))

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
        if not affordable(stored=layout.size * self.rows):
            stored = (values if values.strides[2] else values[:, :, 0] for _, values in self.parts)
            if layout.size * self.rows > 2 * sum(values.size for values in stored):
                check_size(self.rows, layout.size)
        return (
            np.empty((self.rows, layout.size)).T if by_row else np.empty((layout.size, self.rows))
        )

    def kept_shares(self) -> Floats:
        """1 for a source that is kept and 0 for one left out; empty if all are kept."""
        return self.kept.astype(np.float64)

    def kept_counts(self) -> Ints:
        """Return the number of sources in each row."""
        counts: Ints = self.kept.sum(axis=0) if self.kept.size else np.full(self.rows, self.count)
        return counts


def _places(stacks: list[Floats]) -> Ints:
    places, done = np.empty((sum(map(len, stacks)), 3), dtype=np.int64), 0
    for values in stacks:
        done = locate(values, done, places)
    return places


def masses_on(sources: Sources, mask: int) -> Floats:
    """Each source's mass on one set, shape (sources, rows)."""
    columns = []
    for layout, values in sources.parts:
        column = np.searchsorted(layout.masks, mask, side="right") - 1
        present = layout.masks[column] == mask
        columns.append(values[:, column] if present else np.zeros((len(values), sources.rows)))
    return np.concatenate(columns)


def normalised_result(layout: Layout, values: Floats) -> Fused:
    """Divide (columns, rows) by its sums in place; a row of zeros is in total conflict."""
    return Fused(layout, values, np.flatnonzero(normalise(values) == 0))


def without_empty(layout: Layout, values: Floats) -> tuple[Layout, Floats]:
    """Discard the mass on the empty set from (columns, rows), which may be overwritten."""
    if layout.masks[0] != 0:
        return layout, values
    if layout.kind == "dense" and layout.classes > 2:
        values[0] = 0
        return layout, values
    rest = _non_empty(layout)
    if rest.size == layout.size - 1:
        return rest, values[1:]
    return rest, rest.place(values[1:].T, layout.masks[1:]).T


@lru_cache(maxsize=64)
def _non_empty(layout: Layout) -> Layout:
    return covering(layout.classes, layout.masks[1:].tolist())
