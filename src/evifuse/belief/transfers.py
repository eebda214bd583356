"""Move mass from set to set, which is all that corrections and changes of frame do."""

import math
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evifuse.belief._kernels import mass_kernels
from evifuse.belief.broadcasting import batch_shape, flagged_by_rows, spread
from evifuse.belief.cost import affordable, check_size, too_large
from evifuse.belief.layout import Layout, covering, dense
from evifuse.runtime.arrays import Floats, Ints

Change = Literal["add", "remove"]


class Regrouping(NamedTuple):
    """The column of `layout` that takes each column's mass, or -1."""

    layout: Layout
    targets: Ints
    normalise: bool


def plan_regrouping(classes: int, masks: NDArray[Any], *, normalise: bool = False) -> Regrouping:
    """Give each column's mass to the set in `masks`, on a frame of `classes` classes.

    With `normalise`, what reaches the empty set is dropped, and the rest scaled to sum to 1.
    """
    sets = set(masks.tolist())
    stays_dense = classes > 2 and len(sets) == 1 << classes
    layout = covering(classes, sets - {0} if normalise and not stays_dense else sets)
    targets = np.where((masks == 0) & normalise, -1, layout.columns(masks))
    return Regrouping(layout, targets, normalise)


def regroup(values: Floats, plan: Regrouping) -> tuple[Floats, bool]:
    """Follow the plan. Also tells whether some row had nothing left, and so became NaN."""
    layout, targets, normalise = plan

    def work(rows: Floats, out: Floats) -> bool:
        mass_kernels.regroup(rows, targets, out)
        return normalise and mass_kernels.scale_rows(out, out)

    return flagged_by_rows(work, values, each=(layout.size,))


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
    out = np.empty((rows, result.size))
    mass_kernels.transfer.run(rows, 4 * result.size + len(plan[1]), places, *plan, *arrays, out.T)
    return result, out.reshape(*shape, result.size)


@lru_cache(maxsize=8)
def _plan(
    layout: Layout, steps: tuple[tuple[int, bool], ...], change: Change
) -> tuple[Layout, Ints, tuple[Ints, Ints, Ints]]:
    """The result's layout, the input's columns in it, and each step's (from, to) columns."""
    live, origins, targets, pairs = np.unique(layout.masks), [], [], 0
    for context, stays in steps:
        moved = live | context if change == "add" else live & ~context
        origins.append(live[moved != live])
        targets.append(moved[moved != live])
        pairs += len(origins[-1])
        if layout.kind != "dense":
            live = np.sort(np.concatenate([live, targets[-1]]) if stays else moved, kind="stable")
            live = live[np.append(True, live[1:] != live[:-1])]
        # A set is sorted in the steps after it appears, and a move looks up both its ends.
        if not affordable(sorts=4 * len(live), wide=live.dtype == object, pairs=2 * pairs):
            raise too_large(
                f"each of {len(steps):,} uncertain classes or contexts can double the focal sets",
                "use fewer, or else discount or from_possibilities, which have no such cost",
            )
    if layout.kind == "dense" or len(live) == 1 << layout.classes:
        result = dense(layout.classes)
    else:
        result = covering(layout.classes, np.concatenate([layout.masks, *targets]).tolist())
    starts = np.cumsum([0, *map(len, origins)])
    origin, target = (result.columns(np.concatenate([live[:0], *a])) for a in (origins, targets))
    return result, result.columns(layout.masks), (starts, origin, target)
