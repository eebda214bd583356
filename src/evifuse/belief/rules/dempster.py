"""Dempster's rule and its conflict: a fast path for each layout, and a sure one behind them.

Each fast path marks the rows in which underflow or cancellation may have cost it digits. Only
those are done again, with an exponent for each value.
"""

import math
from contextlib import suppress

import numpy as np

from evifuse.belief.arrays.memory import recycled
from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels import chain_kernels, dense_kernels, singleton_kernels
from evifuse.belief.kernels.singleton_kernels import HEADROOM
from evifuse.belief.kernels.vectors import LANES
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout
from evifuse.belief.rules.folding import (
    MAX_PLANNED,
    fold,
    fold_commonalities,
    fold_unbounded,
    plan_fold,
)
from evifuse.belief.rules.plans import Plan
from evifuse.belief.rules.sources import (
    BLOCK_VALUES,
    MAX_ROW_VALUES,
    NO_ROWS,
    Fused,
    Sources,
    normalise,
)
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.team import RowKernel
from evifuse.runtime.threads import run_blocks

# Below this, 1 minus the mass that survives has too few digits left to serve as the conflict.
_SMALL_CONFLICT = 1e-5
# From this many classes, conditioning on a few focal sets is quicker than transforming all sets.
_CHAIN_CLASSES = 6
_MAX_CHAIN_STEPS = 2**26  # For one source in one row.
_MAX_REFOLDED = 2**28  # Products for all the sources in one row.
_FEW_VALUES = 2**25  # Up to so many in all, dense sources take little memory.
_PLANNING_COST = 64  # Of a pair of sets, in steps of a transform.


def dempster(sources: Sources) -> Fused:
    """Multiply the masses, give each product to the intersection, and normalise what survives."""
    sources, plans = _route(sources)
    layout = sources.layout
    if layout.kind == "dense":
        return _dense_exactly(sources)
    if layout.kind == "singletons":
        out, underflowed = _singletons(sources)
    else:
        layout, out = fold(sources, plans)
        underflowed = normalise(out) < 1
    redo = underflowed.nonzero()[0]
    return Fused(layout, out, _refold(sources, redo, layout, out) if len(redo) else NO_ROWS)


def conflict(sources: Sources) -> Floats:
    """The mass that the unnormalised combination gives to the empty set, shape (rows,)."""
    if sources.layout.kind == "singletons":
        out = np.empty(sources.rows)
        sources.run(lambda values, kept, rows: singleton_kernels.conflict(values, kept, out[rows]))
        return out
    sources, plans = _route(sources)
    if sources.layout.kind == "dense":
        totals, doubtful = _dense(sources, np.empty((0, sources.rows)))
        clash: Floats = totals[0] / (totals[0] + totals[1])
    else:
        clash = np.maximum(1 - fold(sources, plans, total=True)[1][0] / HEADROOM, 0)
        doubtful = np.ones(sources.rows, dtype=np.bool_)
    redo = np.flatnonzero(doubtful & (clash < _SMALL_CONFLICT))
    if len(redo):
        with suppress(TooLargeError):  # The first result is still right to within rounding of 1.
            some = sources.trimmed(redo)
            layout, exact = fold_unbounded(some, plan_fold(some, keep_empty=True))
            clash[redo] = exact[0] / exact.sum(axis=0) if layout.masks[0] == 0 else 0.0
    return clash


def power(layout: Layout, values: Floats, copies: Ints) -> Fused:
    """Combine `copies[row]` copies of each row of a (columns, rows) array."""
    if layout.kind == "singletons":
        out = np.empty(values.shape)
        run_blocks(
            lambda rows: singleton_kernels.power(values[None, :, rows], copies[rows], out[:, rows]),
            len(copies),
            max(1, BLOCK_VALUES // 4 // layout.size),
        )
        return Fused(layout, out)
    # Copies agree on which class leads, so normalising at each squaring loses nothing.
    top = max(int(copies.max(initial=0)).bit_length() - 1, 0)
    ignorance = np.arange(layout.size)[:, None] == layout.size - 1
    leading = copies >> top == 1
    fused = Fused(layout, values if leading.all() else np.where(leading, values, ignorance))
    if not top:
        return dempster(Sources([(layout, fused.values[None])]))
    always, conflicting = np.ones(len(copies), dtype=np.bool_), NO_ROWS
    for bit in reversed(range(top)):
        half, odd = (fused.layout, fused.values[None]), copies >> bit & 1 == 1
        if odd.any():
            kept = np.stack([always, always, odd])
            fused = dempster(Sources([half, half, (layout, values[None])], kept))
        else:
            fused = dempster(Sources([half, half]))
        conflicting = np.union1d(conflicting, fused.conflicting)
    return fused._replace(conflicting=conflicting)


def _route(sources: Sources) -> tuple[Sources, list[Plan]]:
    """Plan a fold of sparse sources, or make them dense if that is less work."""
    classes = sources.layout.classes
    if sources.layout.kind != "sparse":
        return sources, []
    if classes > MAX_DENSE_CLASSES or sources.count << classes > MAX_ROW_VALUES:
        return sources, plan_fold(sources, keep_empty=False)
    values, most = sources.count * sources.rows << classes, MAX_PLANNED
    if values <= _FEW_VALUES:
        most = max(classes * values // _PLANNING_COST, 2**18)
    try:
        return sources, plan_fold(sources, keep_empty=False, most_planned=most)
    except TooLargeError:
        return sources.as_dense(), []


def _refold(
    sources: Sources, rows: Ints, layout: Layout, out: Floats, most: float = math.inf
) -> Ints:
    """Write some rows again, with all their digits; return those in total conflict."""
    some = sources.trimmed(rows)
    own, exact = fold_unbounded(some, plan_fold(some, keep_empty=False, most_taken=most))
    total = normalise(exact)
    out[:, rows] = own.take(exact.T, layout.masks).T
    return rows[np.flatnonzero(total == 0)]


def _dense_exactly(sources: Sources) -> Fused:
    layout, conflicting = sources.layout, NO_ROWS
    out = sources.room_for(layout, by_row=True)
    (_, surviving), cancelled = _dense(sources, out)
    if len(rows := np.flatnonzero(surviving < 1)):
        masses, cancelled[rows] = fold_commonalities(sources.trimmed(rows))
        conflicting = rows[normalise(masses) == 0]
        out[:, rows] = masses
    if cancelled.any():
        with suppress(TooLargeError):  # Cancellation costs only the digits of tiny masses.
            _refold(sources, np.flatnonzero(cancelled), layout, out, _MAX_REFOLDED)
    return Fused(layout, out, conflicting)


def _singletons(sources: Sources) -> tuple[Floats, Bools]:
    """The normalised masses and the doubtful rows, by the kernel that suits the memory order."""
    layout, doubtful = sources.layout, np.empty(sources.rows, dtype=np.bool_)
    if all(own is layout and values.strides[1] == 8 for own, values in sources.parts):
        out = recycled(sources.rows, layout.size)
        sources.run_in_place(
            lambda places, kept, rows: singleton_kernels.dempster_by_row.run(
                len(out[rows]),
                2 * sources.count * max(LANES, layout.size),
                places,
                kept,
                out[rows],
                doubtful[rows],
            )
        )
        return out.T, doubtful
    out = sources.room_for(layout)
    sources.run(
        lambda values, kept, rows: singleton_kernels.dempster(
            values, kept, out[:, rows], doubtful[rows]
        )
    )
    return out, doubtful


def _dense(sources: Sources, out: Floats) -> tuple[Floats, Bools]:
    """Write the normalised masses, unless `out` is empty.

    Returns the masses that clash and that survive, times `HEADROOM`, with shape (2, rows), and
    the rows in which some mass lost digits.
    """
    classes, size = sources.layout.classes, sources.layout.size
    affordable = size if 3**classes <= _MAX_CHAIN_STEPS else _MAX_CHAIN_STEPS // size
    totals, pending = recycled(2, sources.rows), np.ones(sources.rows, dtype=np.bool_)

    def work(places: Ints, kept: Bools, rows: slice) -> None:
        def run(kernel: RowKernel, steps: int, setting: int) -> int:
            results = out[:, rows], totals[:, rows], pending[rows]
            cost = max(sources.count, 1) * steps
            return kernel.run(len(results[2]), cost, places, kept, size, setting, *results)

        if classes >= _CHAIN_CLASSES and not run(chain_kernels.dempster, 4 * size, 2 * classes):
            return
        if run(dense_kernels.multiply, classes * size, dense_kernels.DEMPSTER):
            pending[rows] &= totals[1, rows] >= 1  # Conditioning would underflow just as well.
            run(chain_kernels.dempster, min(3**classes, _MAX_CHAIN_STEPS), affordable)

    sources.run_in_place(work)
    return totals, pending
