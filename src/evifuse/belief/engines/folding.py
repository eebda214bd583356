"""The conjunctive rule on any focal sets, one source after another."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from evifuse.belief._kernels import sparse_kernels
from evifuse.belief._kernels.dense_kernels import CANCELLED
from evifuse.belief._kernels.singleton_kernels import HEADROOM
from evifuse.belief.cost import affordable, too_many_products
from evifuse.belief.engines.lattice import lattice_of
from evifuse.belief.engines.sources import BLOCK_VALUES, Sources
from evifuse.belief.layout import Layout, covering, dense, frame_only, singletons
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_blocks

_NO_EXPONENT = -(2**60)
_MAX_CACHED_PAIRS = 2**16


class Plan(NamedTuple):
    """Pairs of columns, grouped by the right one.

    For p from `starts[j]` up to `starts[j + 1]`, left column `left[p]` times right column j is
    added to column `target[p]` of `layout`.
    """

    layout: Layout
    starts: Ints
    left: Ints
    target: Ints


def fold(sources: Sources, plans: list[Plan], *, total: bool = False) -> tuple[Layout, Floats]:
    """Return the unnormalised masses times `HEADROOM`, (columns, rows); or just their `total`."""
    first = frame_only(sources.layout.classes)
    layout = plans[-1].layout if plans else first
    out = np.empty((1, sources.rows)) if total else sources.room_for(layout)

    def work(rows: slice) -> None:
        fused = np.zeros((first.size, rows.stop - rows.start))
        fused[-1] = HEADROOM
        for plan, (_, values, kept) in zip(plans, sources.each(rows), strict=True):
            fused, before = np.zeros((plan.layout.size, fused.shape[1])), fused
            sparse_kernels.multiply(before, values, kept, *plan[1:], fused)
        out[:, rows] = fused.sum(axis=0) if total else fused

    run_blocks(work, sources.rows, _block(plans))
    return layout, out


def fold_unbounded(sources: Sources, plans: list[Plan]) -> tuple[Layout, Floats]:
    """As `fold`, but each mass carries an exponent of its own, so that none can underflow.

    Rescaling whole rows would not do: a class that trails by more than 1e-308 may yet win.
    Each row of the result is scaled to put its largest mass near 1.
    """
    first = frame_only(sources.layout.classes)
    layout = plans[-1].layout if plans else first
    out = sources.room_for(layout)

    def work(rows: slice) -> None:
        digits = np.zeros((rows.stop - rows.start, first.size))
        digits[:, -1] = 1
        powers = np.zeros(digits.shape, dtype=np.int64)
        for plan, (_, values, kept) in zip(plans, sources.each(rows), strict=True):
            before = digits, powers
            digits = np.zeros((len(digits), plan.layout.size))
            powers = np.full(digits.shape, _NO_EXPONENT)
            sparse_kernels.multiply_unbounded(*before, values, kept, *plan[1:], digits, powers)
        out[:, rows] = _beside_largest(digits.T, powers.T)

    run_blocks(work, sources.rows, _block(plans))
    return layout, out


def fold_commonalities(sources: Sources) -> tuple[Floats, Bools]:
    """As `fold_unbounded`, on every subset and at O(c 2^c) a source; the empty set gets nothing.

    The way back to masses subtracts, so it also returns the rows in which a mass lost digits.
    """
    lattice, cancelled = lattice_of(dense(sources.layout.classes)), np.empty(sources.rows, np.bool_)

    def masses(rows: slice) -> Floats:
        digits = lattice.tile(rows, 1.0)
        digits[0], powers = 0, np.zeros(digits.shape, dtype=np.int64)
        for tile, _ in lattice.commonalities(sources, rows):
            factors, shifts = np.frexp(tile)
            digits, carries = np.frexp(digits * factors)
            powers += shifts + carries
        product = _beside_largest(digits, np.where(digits > 0, powers, _NO_EXPONENT))
        floor = CANCELLED * product
        cancelled[rows] = (lattice.differences(product) < floor)[1:].any(axis=0)
        product[0] = 0
        return product

    return lattice.run(sources, masses).values, cancelled


def plan_fold(
    sources: Sources,
    *,
    keep_empty: bool,
    most_planned: float = math.inf,
    most_taken: float = math.inf,
) -> list[Plan]:
    """Plan every step before taking any, so that a refusal comes first.

    A caller with another way to go may allow fewer pairs of sets: in all distinct steps, or in all
    the steps of a row.
    """
    layout = frame_only(sources.layout.classes)
    known: dict[tuple[Layout, Layout], Plan] = {}
    plans: list[Plan] = []
    planned, taken, words = 0, 0, layout.classes // 64 + 1
    for own in (own for own, values in sources.parts for _ in values):
        pairs = _count_pairs(layout, own, keep_empty=keep_empty)
        planned, taken = planned + pairs * ((layout, own) not in known), taken + pairs
        if planned > most_planned or taken > most_taken or not affordable(pairs=words * planned):
            raise too_many_products(len(plans) + 1, sources.count, taken)
        if (layout, own) not in known:
            known[layout, own] = intersections(layout, own, keep_empty=keep_empty)
        plans.append(known[layout, own])
        layout = plans[-1].layout
    return plans


def intersections(left: Layout, right: Layout, *, keep_empty: bool) -> Plan:
    """Send each pair to its intersection; pairs that clash are dropped unless `keep_empty`."""
    if _is_linear(left, right, keep_empty):
        return _singleton_intersections(left.classes)
    pairs = left.size * right.size
    build = _intersections if pairs <= _MAX_CACHED_PAIRS else _intersections.__wrapped__
    return build(left, right, keep_empty)


def _count_pairs(left: Layout, right: Layout, *, keep_empty: bool) -> int:
    """About how many pairs `intersections` would list."""
    return 3 * left.size if _is_linear(left, right, keep_empty) else left.size * right.size


def _is_linear(left: Layout, right: Layout, keep_empty: bool) -> bool:
    return left.kind == right.kind == "singletons" and not keep_empty


@lru_cache(maxsize=256)
def _intersections(left: Layout, right: Layout, keep_empty: bool) -> Plan:
    meets = right.masks[:, None] & left.masks
    wanted = (meets != 0) | keep_empty
    targets = meets[wanted]
    layout = covering(
        left.classes, targets.tolist() if targets.dtype == object else np.unique(targets).tolist()
    )
    starts = np.concatenate([[0], wanted.sum(axis=1).cumsum()])
    return Plan(layout, starts, np.flatnonzero(wanted) % left.size, layout.columns(targets))


@cache
def _singleton_intersections(classes: int) -> Plan:
    """A class meets itself and the frame, and the frame meets everything: O(classes) pairs."""
    columns = np.arange(classes + 1)
    with_frame = np.stack([columns[:-1], np.full(classes, classes)], axis=1).ravel()
    return Plan(
        singletons(classes),
        starts=np.append(2 * columns, 3 * classes + 1),
        left=np.concatenate([with_frame, columns]),
        target=np.concatenate([columns[:-1].repeat(2), columns]),
    )


def _beside_largest(digits: Floats, powers: Ints) -> Floats:
    """digits * 2**powers, (columns, rows), with each row scaled to put its largest near 1."""
    behind = np.maximum(powers - powers.max(axis=0), -2000)
    return np.asarray(np.ldexp(digits, behind.astype(np.int32)))


def _block(plans: list[Plan]) -> int:
    return max(1, BLOCK_VALUES // 16 // max((plan.layout.size for plan in plans), default=1))
