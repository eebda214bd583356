"""The conjunctive rule on any focal sets, one source after another, with no subtraction."""

import math
from functools import lru_cache, partial

import numpy as np

from evifuse.belief.kernels.singleton_kernels import HEADROOM
from evifuse.belief.kernels.tiles import KEPT, VALUES, kernel_for, load_source, reads, writes
from evifuse.belief.layout import Layout, frame_only
from evifuse.belief.rules.plans import Plan, intersections
from evifuse.belief.rules.sources import BLOCK_VALUES, Sources
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_blocks

_PLAN = (reads(1, "int64"),) * 3
_NO_EXPONENT = -(2**60)


def fold(sources: Sources) -> tuple[Layout, Floats]:
    """Return the unnormalised masses on non-empty sets, times `HEADROOM`; (columns, rows)."""
    first, plans = _plans(sources, keep_empty=False)
    layout = plans[-1].layout if plans else first
    out = np.empty((layout.size, sources.rows))

    def work(rows: slice) -> None:
        fused = np.zeros((first.size, rows.stop - rows.start))
        fused[-1] = HEADROOM
        for plan, (_, values, kept) in zip(plans, sources.each(rows), strict=True):
            fused, before = np.zeros((plan.layout.size, fused.shape[1])), fused
            _multiply(before, values, kept, *plan[1:], fused)
        out[:, rows] = fused

    run_blocks(work, sources.rows, _block(plans))
    return layout, out


def fold_unbounded(sources: Sources, *, keep_empty: bool) -> tuple[Layout, Floats]:
    """As `fold`, but each mass carries an exponent of its own, so that none can underflow.

    Rescaling whole rows would not do: a class that trails by more than 1e-308 may yet win.
    Each row of the result is scaled to put its largest mass near 1.
    """
    first, plans = _plans(sources, keep_empty=keep_empty)
    layout = plans[-1].layout if plans else first
    out = np.empty((layout.size, sources.rows))

    def work(rows: slice) -> None:
        digits = np.zeros((rows.stop - rows.start, first.size))
        digits[:, -1] = 1
        powers = np.zeros(digits.shape, dtype=np.int64)
        for plan, (_, values, kept) in zip(plans, sources.each(rows), strict=True):
            before = digits, powers
            digits = np.zeros((len(digits), plan.layout.size))
            powers = np.full(digits.shape, _NO_EXPONENT)
            _multiply_unbounded(*before, values, kept, *plan[1:], digits, powers)
        behind = np.maximum(powers - powers.max(axis=1, keepdims=True), -2000)
        out[:, rows] = np.ldexp(digits, behind.astype(np.int32)).T

    run_blocks(work, sources.rows, _block(plans))
    return layout, out


def _plans(sources: Sources, *, keep_empty: bool) -> tuple[Layout, list[Plan]]:
    """Plan every step before taking any, so that a refusal comes first."""
    plan_for = lru_cache(maxsize=None)(partial(intersections, keep_empty=keep_empty))
    layout = first = frame_only(sources.layout.classes)
    plans = []
    for own, values in sources.parts:
        for _ in range(len(values)):
            plans.append(plan_for(layout, own))
            layout = plans[-1].layout
    return first, plans


def _block(plans: list[Plan]) -> int:
    return max(1, BLOCK_VALUES // 16 // max((plan.layout.size for plan in plans), default=1))


@kernel_for(reads(2).copy(layout="C"), VALUES, KEPT, *_PLAN, writes(2).copy(layout="C"))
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
