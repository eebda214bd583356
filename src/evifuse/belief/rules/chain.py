"""Multiply sources in turn, gathering the products that a rule cannot tell apart.

A rule remembers one integer, its state, of the sets chosen so far: their intersection, their
union, or both. The states that can be reached are worked out once for a batch. Nothing is
subtracted, so a tiny mass is as accurate as a large one.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels.tiles import (
    PLACES,
    VALUES,
    address,
    kernel_for,
    reads,
    scratch,
    store,
    vector_width,
    writes,
)
from evifuse.belief.kernels.vectors import LANES, floats_at, read, write
from evifuse.belief.layout import Layout, covering, mask_array
from evifuse.belief.rules.sources import Fused, Sources
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.team import row_kernel

MAX_PRODUCTS = 2**23
WHOLE_SHARES = np.ones((0, 0))
INDICES = reads(1, "int64").copy(layout="C")
_WIDE_COST = 32  # Of planning with Python's integers rather than the machine's.
_PROBED_ROWS = 16

Keys = NDArray[Any]
Focal = tuple[bytes, ...]  # Each source's columns in use, in a form that a cache can hash.


class Walk(NamedTuple):
    """A rule's first state, how a set changes a state, and the set that a last state stands for."""

    start: Keys
    merge: Callable[[Keys, Keys], Keys]
    finish: Callable[[Keys], Keys] = np.asarray


class Steps(NamedTuple):
    """Where each product goes.

    `spans[s]` is (first, sets, offset, states) for source s. Its set j is the column
    `columns[first + j]`, and takes state i to state `targets[offset + j * states + i]`.
    """

    spans: Ints
    columns: Ints
    targets: Ints


def focal_columns(sources: Sources) -> Focal:
    """The columns of the common layout on which each source has mass; none if it is never kept."""
    focal: list[bytes] = []
    for own, values in sources.parts:
        for source in range(len(values)):
            columns = np.empty(own.size, dtype=np.int64)
            columns = columns[: _list_used(values, source, columns)]
            if own is not sources.layout:
                columns = sources.layout.columns(own.masks[columns])
            focal.append(columns.tobytes())
    if sources.kept.size:
        heard = np.asarray(sources.kept.any(axis=1))
        return tuple(used if kept else b"" for used, kept in zip(focal, heard, strict=True))
    return tuple(focal)


def plan_steps(walk: Walk, sets: Keys, focal: Focal, *, skips: bool) -> tuple[Steps, Keys]:
    """Return the steps and the last states. With `skips`, a further set changes no state."""
    states, spans = walk.start, []
    columns, targets = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
    limit = MAX_PRODUCTS // (_WIDE_COST if states.dtype == object else 1)
    settled: dict[bytes, tuple[int, ...]] = {}  # Steps that lead back to the present states.
    first = offset = 0
    for used in focal:
        if used in settled:
            spans.append(settled[used])
            continue
        own = np.frombuffer(used, dtype=np.int64)
        if (products := offset + len(states) * len(own)) > limit:
            raise TooLargeError(
                f"the first {len(spans) + 1:,} of {len(focal):,} sources already take "
                f"{products:,} products of focal sets a row, and the limit is {limit:,}; use "
                'fewer focal sets, or rule="average"'
            )
        reached = walk.merge(states, sets[own, None]).ravel()
        if skips:
            reached = np.concatenate([reached, states])
        following, places = np.unique(reached, return_inverse=True)
        spans.append((first, len(own), offset, len(states)))
        settled = {**settled, used: spans[-1]} if np.array_equal(following, states) else {}
        columns.append(own)
        targets.append(places)
        states, first, offset = following, first + len(own), offset + len(places)
    table = np.array(spans, dtype=np.int64).reshape(-1, 4)
    return Steps(table, np.concatenate(columns), np.concatenate(targets)), states


def intersecting(classes: int) -> Walk:
    """Remember the intersection."""
    return Walk(mask_array([(1 << classes) - 1], classes), np.bitwise_and)


def uniting(classes: int) -> Walk:
    """Remember the union."""
    return Walk(mask_array([0], classes), np.bitwise_or)


def kept_shares(sources: Sources) -> Floats:
    """1 for a source that is kept and 0 for one left out, or `WHOLE_SHARES` if all are kept."""
    return sources.kept.astype(np.float64) if sources.kept.size else WHOLE_SHARES


def multiply(sources: Sources, shares: Floats, rule: Callable[[int], Walk]) -> Fused:
    """Follow `rule(classes)` through the sources.

    Each source takes part with its share, of shape (sources, rows), and is skipped otherwise.
    """
    layout, steps, ends = _plan(rule, sources.layout, focal_columns(sources), shares.size > 0)
    out = sources.room_for(layout)
    lines = max(layout.size, len(ends), int(steps.spans[:, 3].max(initial=0)))
    products = int((steps.spans[:, 1] * steps.spans[:, 3]).sum())

    def work(places: Ints, _: Bools, rows: slice) -> None:
        block, cost = out[:, rows], products + 4 * lines
        _multiply.run(block.shape[1], cost, places, shares[:, rows], *steps, ends, lines, block)

    sources.run_in_place(work)
    return Fused(layout, out)


@lru_cache(maxsize=16)
def _plan(
    rule: Callable[[int], Walk], common: Layout, focal: Focal, skips: bool
) -> tuple[Layout, Steps, Ints]:
    walk = rule(common.classes)
    steps, states = plan_steps(walk, common.masks.astype(walk.start.dtype), focal, skips=skips)
    masks = walk.finish(states).astype(common.masks.dtype)
    layout = covering(common.classes, masks.tolist())
    return layout, steps, layout.columns(masks)


@kernel_for(VALUES, types.int64, writes(1, "int64"))
def _list_used(values: Floats, source: int, columns: Ints) -> int:
    """List and count the columns on which a source has mass, reading no more rows than needed."""
    unseen, left = np.arange(len(columns)), len(columns)
    for start in range(0, values.shape[2], _PROBED_ROWS):
        rows, before, left = values[source, :, start : start + _PROBED_ROWS], left, 0
        for column in unseen[:before]:
            seen = False
            for row in range(rows.shape[1]):
                seen |= rows[column, row] != 0
            unseen[left] = column
            left += not seen
    count = skipped = 0
    for column in range(len(columns)):
        if skipped < left and unseen[skipped] == column:
            skipped += 1
        else:
            columns[count] = column
            count += 1
    return count


@row_kernel(PLACES, reads(2), reads(2, "int64"), INDICES, INDICES, INDICES, types.int64, writes(2))
def _multiply(
    begin: int,
    stop: int,
    places: Ints,
    shares: Floats,
    spans: Ints,
    columns: Ints,
    targets: Ints,
    ends: Ints,
    lines: int,
    out: Floats,
) -> int:
    sources, rows = len(places), stop - begin
    width = vector_width(lines, rows, 2**13)
    before, after, mass = scratch(lines, width), scratch(lines, width), scratch(1, width)[0]
    mass.fill(0.0)  # Lanes past the last row are worked on and ignored.
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        before[0] = 1.0
        for source in range(sources):
            first, sets = spans[source, 0], spans[source, 1]
            offset, states = spans[source, 2], spans[source, 3]
            after[: spans[source + 1, 3] if source + 1 < sources else len(ends)].fill(0.0)
            for j in range(sets + (shares.size > 0)):
                if j == sets:
                    for row in range(count):
                        mass[row] = 1 - shares[source, start + row]
                else:
                    origin, by_column, by_row = places[source]
                    origin += start * by_row + columns[first + j] * by_column
                    for row in range(count):
                        mass[row] = floats_at(origin + row * by_row)[0]
                    for row in range(count if shares.size else 0):
                        share = shares[source, start + row]
                        mass[row] = share * mass[row] if share > 0 else 0.0
                for lane in range(0, 8 * count, 8 * LANES):
                    factor = read(address(mass) + lane, LANES)
                    old, new = address(before) + lane, address(after) + lane
                    for state in range(states):
                        place = new + 8 * width * targets[np.uint64(offset + j * states + state)]
                        term = read(old + 8 * width * state, LANES) * factor
                        write(place, LANES, read(place, LANES) + term)
            before, after = after, before
        after[: len(out)].fill(0.0)
        for state in range(len(ends)):
            target = ends[state]
            for row in range(count):
                after[target, row] += before[state, row]
        store(after[: len(out)], start, count, out)
    return 0
