"""Move mass from set to set, which is all that corrections and changes of frame do."""

import math
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evifuse.belief.arrays.batch import batch_shape, spread
from evifuse.belief.arrays.memory import recycled
from evifuse.belief.arrays.rows import check_size, flagged_by_rows
from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels.products import multiply, scale_rows
from evifuse.belief.kernels.tiles import (
    TABLE_OUT,
    VALUES,
    address,
    kernel_for,
    load,
    reads,
    scratch,
    store,
    vector_width,
    writes,
)
from evifuse.belief.kernels.vectors import LANES, read, write
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout, covering, dense
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.team import row_kernel

Change = Literal["add", "remove"]
_MAX_PAIRS = 2**24


class Regrouping(NamedTuple):
    """The column of `layout` that takes each column's mass, or -1; and as a table, if narrow."""

    layout: Layout
    targets: Ints
    table: Floats | None
    normalise: bool


def plan_regrouping(classes: int, masks: NDArray[Any], *, normalise: bool = False) -> Regrouping:
    """Give each column's mass to the set in `masks`, on a frame of `classes` classes.

    With `normalise`, what reaches the empty set is dropped, and the rest scaled to sum to 1.
    """
    sets = set(masks.tolist())
    stays_dense = classes > 2 and len(sets) == 1 << classes
    layout = covering(classes, sets - {0} if normalise and not stays_dense else sets)
    targets = np.where((masks == 0) & normalise, -1, layout.columns(masks))
    table = 1.0 * (targets[:, None] == np.arange(layout.size)) if layout.size <= LANES else None
    return Regrouping(layout, targets, table, normalise)


def regroup(values: Floats, plan: Regrouping) -> tuple[Floats, bool]:
    """Follow the plan. Also tells whether some row had nothing left, and so became NaN."""
    layout, targets, table, normalise = plan

    def work(rows: Floats, out: Floats) -> bool:
        if table is not None:
            return multiply(rows, table, out, normalise=normalise)
        _add(rows, targets, out)
        return normalise and scale_rows(out, out)

    return flagged_by_rows(work, values, each=(layout.size,), whole=table is not None)


def transfer(
    layout: Layout, values: Floats, contexts: list[int], stay: Floats, move: Floats, change: Change
) -> tuple[Layout, Floats]:
    """For each context in turn, add its classes to a share of every set, or remove them.

    `stay` and `move`, shape (..., contexts), sum to 1. Both are given, since either may be tiny.
    """
    shape = batch_shape(values.shape[:-1], move.shape[:-1])
    if layout.kind != "dense":
        layout, values = layout.trim(values)
    axes = tuple(range(move.ndim - 1))
    if not (active := move.any(axis=axes)).all():
        stay, move = stay[..., active], move[..., active]
    steps = tuple(
        (contexts[at], bool(stay[..., column].any()))
        for column, at in enumerate(np.flatnonzero(active))
    )
    result, places, plan = _plan(layout, steps, change)
    rows = math.prod(shape)
    check_size(rows, result.size)
    arrays = [
        spread(array, (*shape, array.shape[-1])).reshape(1, rows, array.shape[-1]).mT
        for array in (values, stay, move)
    ]
    out = recycled(rows, result.size)
    _transfer.run(rows, 4 * result.size + len(plan[1]), places, *plan, *arrays, out.T)
    return result, out.reshape(*shape, result.size)


@lru_cache(maxsize=8)
def _plan(
    layout: Layout, steps: tuple[tuple[int, bool], ...], change: Change
) -> tuple[Layout, Ints, tuple[Ints, Ints, Ints]]:
    """The result's layout, the input's columns in it, and each step's (from, to) columns."""
    most = 2**MAX_DENSE_CLASSES if layout.classes < 64 else 2**16
    live, sources, targets, pairs = np.unique(layout.masks), [], [], 0
    for context, stays in steps:
        moved = live | context if change == "add" else live & ~context
        sources.append(live[moved != live])
        targets.append(moved[moved != live])
        pairs += len(sources[-1])
        if layout.kind != "dense":
            live = np.sort(np.concatenate([live, targets[-1]]) if stays else moved, kind="stable")
            live = live[np.append(True, live[1:] != live[:-1])]
        if len(live) > most or pairs > _MAX_PAIRS:
            raise TooLargeError(
                f"each of {len(steps):,} uncertain classes or contexts can double the focal sets, "
                f"which pass the limit of {most:,}; use fewer, or else discount or "
                "from_possibilities, which have no such cost"
            )
    if layout.kind == "dense" or len(live) == 1 << layout.classes:
        result = dense(layout.classes)
    else:
        result = covering(layout.classes, np.concatenate([layout.masks, *targets]).tolist())
    starts = np.cumsum([0, *map(len, sources)])
    source, target = (result.columns(np.concatenate([live[:0], *a])) for a in (sources, targets))
    return result, result.columns(layout.masks), (starts, source, target)


@kernel_for(reads(2), reads(1, "int64"), TABLE_OUT)
def _add(values: Floats, targets: Ints, out: Floats) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = 0.0
    for row in range(len(out)):
        for column in range(len(targets)):
            if targets[column] >= 0:
                out[row, np.uint64(targets[column])] += values[row, column]


@row_kernel(*[reads(1, "int64")] * 4, VALUES, VALUES, VALUES, writes(2))
def _transfer(
    begin: int,
    stop: int,
    places: Ints,
    starts: Ints,
    source: Ints,
    target: Ints,
    values: Floats,
    stay: Floats,
    move: Floats,
    out: Floats,
) -> int:
    steps, same = len(starts) - 1, len(places) == len(out) and places[0] == 0
    width = min(stop - begin, vector_width(len(out), stop - begin))
    tile, stays, moves = scratch(len(out), width), scratch(steps, width), scratch(steps, width)
    given, line = tile if same else scratch(len(places), width), 8 * width
    for start in range(begin, stop, max(width, 1)):
        count = min(width, stop - start)
        load(values, 0, start, count, given)
        if not same:
            tile.fill(0.0)
            for column in range(len(places)):
                for row in range(count):
                    tile[places[column], row] += given[column, row]
        if start == begin or move.strides[2]:
            load(stay, 0, start, count, stays)
            load(move, 0, start, count, moves)
        # In place, because a step never moves a set that it has moved mass to.
        for step in range(steps):
            for lane in range(0, count, LANES):
                first, lanes = address(tile) + 8 * lane, count - lane
                kept = read(address(stays) + line * step + 8 * lane, lanes)
                moved = read(address(moves) + line * step + 8 * lane, lanes)
                for pair in range(np.uint64(starts[step]), np.uint64(starts[step + 1])):
                    old, new = first + line * source[pair], first + line * target[pair]
                    mass = read(old, lanes)
                    write(old, lanes, kept * mass)
                    write(new, lanes, read(new, lanes) + moved * mass)
        store(tile, start, count, out)
    return 0
