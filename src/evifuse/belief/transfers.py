"""Move mass from set to set, which is all that corrections and changes of frame do."""

import math
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evifuse.belief.arrays.batch import batch_shape, spread
from evifuse.belief.arrays.rows import by_rows, check_size
from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels.products import multiply, scale_rows
from evifuse.belief.kernels.tiles import kernel_for, reads, writes
from evifuse.belief.kernels.vectors import LANES
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout, covering, dense
from evifuse.runtime.arrays import Floats, Ints

Change = Literal["add", "remove"]
_MAX_PAIRS = 2**24


def regroup(
    values: Floats, classes: int, masks: NDArray[Any], *, normalise: bool = False
) -> tuple[Layout, Floats]:
    """Give each column's mass to the set in `masks`, on a frame of `classes` classes.

    With `normalise`, what reaches the empty set is dropped; a row with nothing left becomes NaN.
    """
    sets = set(masks.tolist())
    stays_dense = classes > 2 and len(sets) == 1 << classes
    layout = covering(classes, sets - {0} if normalise and not stays_dense else sets)
    targets = np.where((masks == 0) & normalise, -1, layout.columns(masks))
    if layout.size <= LANES:
        table = 1.0 * (targets[:, None] == np.arange(layout.size))
        return layout, by_rows(
            lambda rows, out: multiply(rows, table, out, normalise=normalise),
            values,
            each=(layout.size,),
            whole=True,
        )

    def work(rows: Floats, out: Floats) -> None:
        _add(rows, targets, out)
        if normalise:
            scale_rows(out, out)

    return layout, by_rows(work, values, each=(layout.size,))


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
    check_size(math.prod(shape), result.size)

    def work(rows: Floats, stay: Floats, move: Floats, out: Floats) -> None:
        if result is layout:
            out[:] = rows
        else:
            _add(rows, places, out)
        _transfer(*plan, stay, move, out)

    arrays = [spread(array, (*shape, array.shape[-1])) for array in (values, stay, move)]
    return result, by_rows(work, *arrays, each=(result.size,))


@lru_cache(maxsize=8)
def _plan(
    layout: Layout, steps: tuple[tuple[int, bool], ...], change: Change
) -> tuple[Layout, Ints, tuple[Ints, Ints, Ints]]:
    """The result's layout, the input's columns in it, and each step's (from, to) columns."""
    most = 2**MAX_DENSE_CLASSES if layout.classes < 64 else 2**16
    live, sources, targets, pairs = layout.masks, [], [], 0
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


@kernel_for(reads(2), reads(1, "int64"), writes(2).copy(layout="C"))
def _add(values: Floats, targets: Ints, out: Floats) -> None:
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = 0.0
    for row in range(len(out)):
        for column in range(len(targets)):
            if targets[column] >= 0:
                out[row, np.uint64(targets[column])] += values[row, column]


@kernel_for(*[reads(1, "int64")] * 3, reads(2), reads(2), writes(2).copy(layout="C"))
def _transfer(
    starts: Ints, source: Ints, target: Ints, stay: Floats, move: Floats, out: Floats
) -> None:
    # In place, because a step never moves a set that it has moved mass to.
    for first in range(0, len(out), 8):
        for step in range(len(starts) - 1):
            for row in range(first, min(first + 8, len(out))):
                line, stays, moves = out[row], stay[row, step], move[row, step]
                for pair in range(np.uint64(starts[step]), np.uint64(starts[step + 1])):
                    mass = line[np.uint64(source[pair])]
                    line[np.uint64(source[pair])] = stays * mass
                    line[np.uint64(target[pair])] += moves * mass
