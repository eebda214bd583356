"""From masses, shape (..., columns), to one number for each class, shape (..., classes)."""

from functools import lru_cache

import numpy as np

from evifuse.belief.arrays.rows import by_rows, flagged_by_rows, require, weighted_sums
from evifuse.belief.errors import TotalConflictError
from evifuse.belief.kernels import packed_kernels, singleton_kernels
from evifuse.belief.kernels.products import is_narrow, multiply, scale_rows
from evifuse.belief.kernels.tiles import TABLE, reads, writes
from evifuse.belief.layout import Layout, singletons
from evifuse.runtime.arrays import Floats
from evifuse.runtime.team import row_kernel


def class_beliefs(layout: Layout, values: Floats) -> Floats:
    """The mass of each singleton."""
    if layout.kind == "singletons" and layout.classes > 1:
        return values[..., :-1].copy(order="K")
    return layout.take(values, singletons(layout.classes).masks[:-1])


def class_plausibilities(layout: Layout, values: Floats) -> Floats:
    """The mass of all the sets that hold each class."""
    if layout.kind == "singletons":
        if values.flags.c_contiguous and values.size > 2**12:  # NumPy is slow on short rows.
            return _add_frame(values, 1)
        return values[..., :-1] + values[..., -1:]
    return class_sums(layout, values)


def pignistic(layout: Layout, values: Floats) -> Floats:
    """Each set's mass shared equally among its classes."""
    if layout.kind == "singletons":
        return _add_frame(values, layout.classes)
    if _has_table(layout):
        return probabilities(values, _equal_shares(layout))
    return probabilities(class_sums(layout, values, 1 / set_sizes(layout).clip(1)))


def class_sums(layout: Layout, values: Floats, weights: Floats | None = None) -> Floats:
    """For each class, the sum over the sets that hold it of their values times their `weights`."""
    factors = np.ones(layout.size) if weights is None else weights
    if _has_table(layout):
        return weighted_sums(values, _memberships(layout) * factors[:, None])

    def work(block: Floats, out: Floats) -> None:
        if layout.kind == "dense":
            _halve.run(*block.shape, np.ascontiguousarray(block), factors, out)
        else:
            packed_kernels.class_sums(layout.packed, packed_kernels.BITS, block * factors, out)

    whole = layout.kind == "dense" and values.flags.c_contiguous
    return by_rows(work, values, each=(layout.classes,), whole=whole)


def set_sums(layout: Layout, masses: Floats, by_class: Floats) -> Floats:
    """The sum of `by_class`, shape (rows, classes), within each set; maybe 0 if it has no mass."""
    if _has_table(layout):
        return by_class @ _memberships(layout).T
    out, by_class = np.empty(masses.shape), np.ascontiguousarray(by_class)
    packed_kernels.set_sums(layout.packed, packed_kernels.BITS, masses, by_class, out)
    return out


def probabilities(values: Floats, table: Floats | None = None) -> Floats:
    """`values @ table`, or just the values, with each row scaled to sum to 1."""

    def work(block: Floats, out: Floats) -> bool:
        if table is None:
            return scale_rows(block, out)
        return multiply(block, table, out, normalise=True)

    each = (values if table is None else table).shape[-1:]
    whole = values.flags.c_contiguous if table is None else is_narrow(table, normalise=True)
    shares, emptied = flagged_by_rows(work, values, each=each, whole=whole)
    if emptied:
        problem = "no probabilities exist{}: all the mass is on the empty set"
        require(np.isfinite(shares[..., 0]), problem, TotalConflictError)
    return shares


@lru_cache(maxsize=4)
def set_sizes(layout: Layout) -> Floats:
    """|A| for each column."""
    if layout.masks.dtype == object:
        return np.array([mask.bit_count() for mask in layout.masks], dtype=np.float64)
    return np.asarray(np.bitwise_count(layout.masks), dtype=np.float64)


def _add_frame(values: Floats, parts: int) -> Floats:
    def work(table: Floats, out: Floats) -> None:
        singleton_kernels.add_frame.run(len(out), 2 * out.shape[1], table, float(parts), out)

    return by_rows(work, values, each=(values.shape[-1] - 1,), whole=True)


def _has_table(layout: Layout) -> bool:
    """Whether a matrix product beats halving a dense row, or visiting only the sets with mass."""
    return layout.classes < 9 if layout.kind == "dense" else layout.size * layout.classes <= 2**16


@lru_cache(maxsize=4)
def _memberships(layout: Layout) -> Floats:
    return layout.members.astype(np.float64)


@lru_cache(maxsize=4)
def _equal_shares(layout: Layout) -> Floats:
    return np.asarray(_memberships(layout) / set_sizes(layout).clip(1)[:, None])


@row_kernel(TABLE, reads(1).copy(layout="C"), writes(2))
def _halve(start: int, stop: int, values: Floats, weights: Floats, out: Floats) -> int:
    """The upper half of the sets holds the last class. Sum it, fold it down, and go on."""
    values, out, sums = values[start:stop], out[start:stop], np.empty(len(weights))
    for row in range(len(out)):
        for column in range(len(weights)):
            sums[column] = values[row, column] * weights[column]
        for bit in range(out.shape[1] - 1, -1, -1):
            upper, total = sums[1 << bit :], 0.0
            for column in range(1 << bit):
                total += upper[column]
                sums[column] += upper[column]
            out[row, bit] = total
    return 0
