"""From masses, shape (..., columns), to one number for each class, shape (..., classes)."""

from functools import lru_cache

import numpy as np

from evifuse.belief import singleton_kernels
from evifuse.belief.errors import TooLargeError, TotalConflictError
from evifuse.belief.layout import Layout, singletons
from evifuse.belief.rows import MAX_VALUES, by_rows, require, weighted_sums
from evifuse.belief.sources import BLOCK_VALUES
from evifuse.belief.tiles import kernel_for, reads, writes
from evifuse.runtime.arrays import Floats
from evifuse.runtime.threads import run_blocks


def class_beliefs(layout: Layout, values: Floats) -> Floats:
    """The mass of each singleton."""
    if layout.kind == "singletons" and layout.classes > 1:
        return values[..., :-1].copy(order="K")
    return layout.take(values, singletons(layout.classes).masks[:-1])


def class_plausibilities(layout: Layout, values: Floats) -> Floats:
    """The mass of all the sets that hold each class."""
    if layout.kind == "singletons":
        if values.flags.c_contiguous and values.size > 2**12:  # NumPy is slow on short rows.
            return by_rows(_add_frame, values, each=(layout.classes,))
        return values[..., :-1] + values[..., -1:]
    if _is_wide(layout):
        return _class_sums(layout, values, np.ones(layout.size))
    return weighted_sums(values, memberships(layout))


def pignistic(layout: Layout, values: Floats) -> Floats:
    """Each set's mass shared equally among its classes."""
    if layout.kind == "singletons":
        table = values.reshape(-1, layout.size)
        out = np.empty((len(table), layout.classes))
        run_blocks(
            lambda rows: singleton_kernels.pignistic(table[rows].T, out[rows].T),
            len(table),
            max(1, BLOCK_VALUES // layout.size),
        )
        return out.reshape(*values.shape[:-1], layout.classes)
    if _is_wide(layout):
        return probabilities(_class_sums(layout, values, 1 / set_sizes(layout).clip(1)))
    return probabilities(values, equal_shares(layout))


def probabilities(values: Floats, table: Floats | None = None) -> Floats:
    """`values @ table`, or just the values, with each row scaled to sum to 1."""
    faults = []

    def work(block: Floats, out: Floats) -> None:
        faults.append(_scale(block.T if table is None else table.T @ block.T, out))

    shares = by_rows(work, values, each=(values if table is None else table).shape[-1:])
    if any(faults):
        problem = "no probabilities exist{}: all the mass is on the empty set"
        require(np.isfinite(shares[..., 0]), problem, TotalConflictError)
    return shares


@lru_cache(maxsize=4)
def memberships(layout: Layout) -> Floats:
    """1 where a set holds a class, shape (columns, classes)."""
    if layout.size * layout.classes > MAX_VALUES:
        raise TooLargeError(
            f"{layout.size:,} focal sets of {layout.classes:,} classes pass the limit of "
            f"{MAX_VALUES:,} memberships; work on fewer rows at a time"
        )
    return layout.members.astype(np.float64)


@lru_cache(maxsize=4)
def equal_shares(layout: Layout) -> Floats:
    """1 / |A| where a set A holds a class, shape (columns, classes)."""
    return np.asarray(memberships(layout) / set_sizes(layout).clip(1)[:, None])


def set_sizes(layout: Layout) -> Floats:
    """|A| for each column."""
    if layout.masks.dtype == object:
        return np.array([mask.bit_count() for mask in layout.masks], dtype=np.float64)
    return np.asarray(np.bitwise_count(layout.masks), dtype=np.float64)


def _is_wide(layout: Layout) -> bool:
    """Whether halving, at O(2^c) a row, beats a matrix product at O(c 2^c)."""
    return layout.kind == "dense" and layout.classes >= 9


def _class_sums(layout: Layout, values: Floats, weights: Floats) -> Floats:
    def work(block: Floats, out: Floats) -> None:
        _halve(np.ascontiguousarray(block), weights, out)

    return by_rows(work, values, each=(layout.classes,))


@kernel_for(reads(2).copy(layout="C"), reads(1).copy(layout="C"), writes(2))
def _halve(values: Floats, weights: Floats, out: Floats) -> None:
    """The upper half of the sets holds the last class. Sum it, fold it down, and go on."""
    sums = np.empty(len(weights))
    for row in range(len(out)):
        for column in range(len(weights)):
            sums[column] = values[row, column] * weights[column]
        for bit in range(out.shape[1] - 1, -1, -1):
            upper, total = sums[1 << bit :], 0.0
            for column in range(1 << bit):
                total += upper[column]
                sums[column] += upper[column]
            out[row, bit] = total


@kernel_for(reads(2).copy(layout="C"), writes(2).copy(layout="C"))
def _add_frame(values: Floats, out: Floats) -> None:
    for row in range(len(out)):
        ignorance = values[row, -1]
        for column in range(out.shape[1]):
            out[row, column] = values[row, column] + ignorance


@kernel_for(reads(2), writes(2).copy(layout="C"))
def _scale(by_class: Floats, out: Floats) -> bool:
    totals = np.zeros(len(out))
    for column in range(len(by_class)):
        for row in range(len(out)):
            totals[row] += by_class[column, row]
    for column in range(len(by_class)):
        for row in range(len(out)):
            out[row, column] = by_class[column, row] / totals[row]
    return not totals.all()
