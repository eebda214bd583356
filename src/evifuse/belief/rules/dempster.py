"""Dempster's rule and its conflict: a fast path for each layout, and a sure one behind them.

Each fast path marks the rows in which underflow or cancellation may have cost it digits. Only
those are done again, with an exponent for each value.
"""

import math
from contextlib import suppress
from functools import lru_cache

import numpy as np

from evifuse.belief._kernels import dense_kernels, nested_kernels, singleton_kernels
from evifuse.belief._kernels.signatures import RowKernel
from evifuse.belief._kernels.singleton_kernels import HEADROOM
from evifuse.belief.container import MassContainer
from evifuse.belief.cost import affordable
from evifuse.belief.engines.folding import (
    Plan,
    fold,
    fold_commonalities,
    fold_unbounded,
    intersections,
    plan_fold,
)
from evifuse.belief.engines.sources import BLOCK_VALUES, NO_ROWS, Fused, Sources, normalise
from evifuse.belief.errors import TooLargeError
from evifuse.belief.layout import MAX_DENSE_CLASSES, Layout, union
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_blocks

# Below this, 1 minus the mass that survives has too few digits left to serve as the conflict.
_SMALL_CONFLICT = 1e-5
# From this many classes, conditioning on a few focal sets is quicker than transforming all sets.
_CHAIN_CLASSES = 6
_MAX_CHAIN_STEPS = 2**26  # For one source in one row.
_MAX_REFOLDED = 2**28  # Products for all the sources in one row.
_FEW_VALUES = 2**25  # Up to so many in all, dense sources take little memory.
_PLANNING_COST = 64  # Of a pair of sets, in steps of a transform.
_MAX_PAIRS = 2**12  # For two single masses.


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
        return _singleton_conflict(sources)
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


def pair(a: MassContainer, b: MassContainer) -> tuple[Layout, Floats] | None:
    """Two small single masses, for which setting up a batch would cost more than the rule.

    None leaves all else, errors too, to `dempster`.
    """
    if a.shape or b.shape or (a.frame is not b.frame and a.frame != b.frame):
        return None
    if not (plan := _plan_pair(a.layout, b.layout)):
        return None
    layout, left, right, target = plan
    out = np.bincount(target, a.values[left] * HEADROOM * b.values[right], layout.size)
    total = sum(out.tolist())  # Quicker than NumPy's on so few.
    return (layout, out / total) if total >= 1 else None


@lru_cache(maxsize=256)
def _plan_pair(left: Layout, right: Layout) -> tuple[Layout, Ints, Ints, Ints] | None:
    """The result's layout, and each product's left, right and target columns."""
    if left.size * right.size > _MAX_PAIRS:
        return None
    plan = intersections(left, right, keep_empty=False)
    layout = both if (both := union([left, right])).kind == "dense" else plan.layout
    rights = np.arange(right.size).repeat(np.diff(plan.starts))
    return layout, plan.left, rights, layout.columns(plan.layout.masks[plan.target])


def _route(sources: Sources) -> tuple[Sources, list[Plan]]:
    """Plan a fold of sparse sources, or make them dense if that is less work."""
    classes = sources.layout.classes
    if sources.layout.kind != "sparse":
        return sources, []
    if classes > MAX_DENSE_CLASSES or not affordable(stored=2 * sources.count << classes):
        return sources, plan_fold(sources, keep_empty=False)
    values, most = sources.count * sources.rows << classes, math.inf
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
    """The normalised masses, and the rows that came near to underflow."""
    out, doubtful = sources.room_for(sources.layout), np.empty(sources.rows, dtype=np.bool_)
    cost = 2 * sources.count * sources.layout.size
    sources.run_in_place(
        lambda places, kept, rows: singleton_kernels.dempster.run(
            len(doubtful[rows]), cost, places, kept, out[:, rows], doubtful[rows]
        )
    )
    return out, doubtful


def _singleton_conflict(sources: Sources) -> Floats:
    out = np.empty(sources.rows)

    def work(values: Floats, kept: Bools, rows: slice) -> None:
        fused = np.empty((values.shape[1] + 1, values.shape[2]))
        singleton_kernels.conjunctive(values, kept.astype(np.float64), fused)
        np.minimum(fused[0], 1, out=out[rows])

    sources.run(work)
    return out


def _dense(sources: Sources, out: Floats) -> tuple[Floats, Bools]:
    """Write the normalised masses, unless `out` is empty.

    Returns the masses that clash and that survive, times `HEADROOM`, with shape (2, rows), and
    the rows in which some mass lost digits.
    """
    classes, size = sources.layout.classes, sources.layout.size
    most_sets = size if 3**classes <= _MAX_CHAIN_STEPS else _MAX_CHAIN_STEPS // size
    totals, pending = np.empty((2, sources.rows)), np.ones(sources.rows, dtype=np.bool_)

    def work(places: Ints, kept: Bools, rows: slice) -> None:
        def run(kernel: RowKernel, steps: int, shares: Bools | Floats, setting: int) -> int:
            results = out[:, rows], totals[:, rows], pending[rows]
            cost = max(sources.count, 1) * steps
            return kernel.run(len(results[2]), cost, places, shares, size, setting, *results)

        if classes >= _CHAIN_CLASSES and not run(
            nested_kernels.dempster, 4 * size, kept, 2 * classes
        ):
            return
        if run(
            dense_kernels.multiply, classes * size, kept.astype(np.float64), dense_kernels.DEMPSTER
        ):
            pending[rows] &= totals[1, rows] >= 1  # Conditioning would underflow just as well.
            run(nested_kernels.dempster, min(3**classes, _MAX_CHAIN_STEPS), kept, most_sets)

    sources.run_in_place(work)
    return totals, pending
