"""The conjunctive rule on any focal sets, one source after another."""

import math

import numpy as np

from evifuse.belief.errors import TooLargeError
from evifuse.belief.kernels.dense_kernels import CANCELLED
from evifuse.belief.kernels.singleton_kernels import HEADROOM
from evifuse.belief.kernels.tiles import (
    KEPT,
    TABLE,
    TABLE_OUT,
    VALUES,
    kernel_for,
    load_source,
    reads,
    writes,
)
from evifuse.belief.layout import Layout, dense, frame_only
from evifuse.belief.rules.lattice import lattice_of
from evifuse.belief.rules.plans import Plan, count_pairs, intersections
from evifuse.belief.rules.sources import BLOCK_VALUES, Sources
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_blocks

MAX_PLANNED = 2**25
_PLAN = (reads(1, "int64"),) * 3
_NO_EXPONENT = -(2**60)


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
            _multiply(before, values, kept, *plan[1:], fused)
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
            _multiply_unbounded(*before, values, kept, *plan[1:], digits, powers)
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
    most_planned: int = MAX_PLANNED,
    most_taken: float = math.inf,
) -> list[Plan]:
    """Plan every step before taking any, so that a refusal comes first.

    The limits are on the pairs of sets in all distinct steps, and in all the steps of a row.
    """
    layout = frame_only(sources.layout.classes)
    known: dict[tuple[Layout, Layout], Plan] = {}
    plans: list[Plan] = []
    planned, taken, words = 0, 0, layout.classes // 64 + 1
    for own in (own for own, values in sources.parts for _ in values):
        pairs = count_pairs(layout, own, keep_empty=keep_empty)
        planned, taken = planned + pairs * ((layout, own) not in known), taken + pairs
        if planned > (most := most_planned // words) or taken > most_taken:
            raise TooLargeError(
                f"the first {len(plans) + 1:,} of {sources.count:,} sources already take {taken:,} "
                f"products of focal sets a row, and the limit on this frame is {most:,}; use fewer "
                'focal sets, or rule="average"'
            )
        if (layout, own) not in known:
            known[layout, own] = intersections(layout, own, keep_empty=keep_empty)
        plans.append(known[layout, own])
        layout = plans[-1].layout
    return plans


def _beside_largest(digits: Floats, powers: Ints) -> Floats:
    """digits * 2**powers, (columns, rows), with each row scaled to put its largest near 1."""
    behind = np.maximum(powers - powers.max(axis=0), -2000)
    return np.asarray(np.ldexp(digits, behind.astype(np.int32)))


def _block(plans: list[Plan]) -> int:
    return max(1, BLOCK_VALUES // 16 // max((plan.layout.size for plan in plans), default=1))


@kernel_for(TABLE, VALUES, KEPT, *_PLAN, TABLE_OUT)
def _multiply(
    fused: Floats, values: Floats, kept: Bools, starts: Ints, left: Ints, target: Ints, out: Floats
) -> None:
    _, columns, rows = values.shape
    mass = np.empty((columns, rows))
    load_source(values, kept, 0, 0, rows, mass, np.empty(rows))
    for right in range(columns):
        for pair in range(starts[right], starts[right + 1]):
            column, product = fused[left[pair]], out[target[pair]]
            for row in range(rows):
                product[row] += column[row] * mass[right, row]


@kernel_for(reads(2), reads(2, "int64"), VALUES, KEPT, *_PLAN, writes(2), writes(2, "int64"))
def _multiply_unbounded(
    digits: Floats,
    powers: Ints,
    values: Floats,
    kept: Bools,
    starts: Ints,
    left: Ints,
    target: Ints,
    out_digits: Floats,
    out_powers: Ints,
) -> None:
    """One step on masses written as digits * 2**powers, each of shape (rows, columns)."""
    _, columns, rows = values.shape
    mass = np.empty((columns, rows))
    load_source(values, kept, 0, 0, rows, mass, np.empty(rows))
    for row in range(rows):
        for right in range(columns):
            if mass[right, row] == 0:
                continue
            factor, shift = math.frexp(mass[right, row])
            for pair in range(starts[right], starts[right + 1]):
                term = digits[row, left[pair]] * factor
                if term == 0:
                    continue
                power = powers[row, left[pair]] + shift
                total, held = out_digits[row, target[pair]], out_powers[row, target[pair]]
                if power > held:
                    total, held, term, power = term, power, total, held
                out_digits[row, target[pair]] = total + math.ldexp(term, max(power - held, -2000))
                out_powers[row, target[pair]] = held
        for column in range(out_digits.shape[1]):
            out_digits[row, column], shift = math.frexp(out_digits[row, column])
            out_powers[row, column] += shift
