"""From masses, shape (..., columns), to one number for each class, shape (..., classes)."""

from functools import lru_cache

import numpy as np

from evifuse.belief import singleton_kernels
from evifuse.belief.errors import TotalConflictError
from evifuse.belief.layout import Layout, singletons
from evifuse.belief.rows import by_rows, require, weighted_sums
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
        return values[..., :-1] + values[..., -1:]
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
    return probabilities(values, equal_shares(layout))


def probabilities(values: Floats, table: Floats | None = None) -> Floats:
    """`values @ table`, or just the values, with each row scaled to sum to 1."""
    faults = []

    def work(block: Floats, out: Floats) -> None:
        faults.append(_scale(block if table is None else np.matmul(block, table, out), out))

    shares = by_rows(work, values, each=(values if table is None else table).shape[-1:])
    if any(faults):
        problem = "no probabilities exist{}: all the mass is on the empty set"
        require(np.isfinite(shares[..., 0]), problem, TotalConflictError)
    return shares


@lru_cache(maxsize=4)
def memberships(layout: Layout) -> Floats:
    """1 where a set holds a class, shape (columns, classes)."""
    return layout.members.astype(np.float64)


@lru_cache(maxsize=4)
def equal_shares(layout: Layout) -> Floats:
    """1 / |A| where a set A holds a class, shape (columns, classes)."""
    return np.asarray(layout.members / set_sizes(layout).clip(1)[:, None])


def set_sizes(layout: Layout) -> Floats:
    """|A| for each column."""
    if layout.masks.dtype == object:
        return np.array([mask.bit_count() for mask in layout.masks], dtype=np.float64)
    return np.asarray(np.bitwise_count(layout.masks), dtype=np.float64)


@kernel_for(reads(2), writes(2).copy(layout="C"))
def _scale(values: Floats, out: Floats) -> bool:
    empty = False
    for row in range(len(out)):
        total = 0.0
        for column in range(out.shape[1]):
            total += values[row, column]
        empty |= total == 0
        for column in range(out.shape[1]):
            out[row, column] = values[row, column] / total
    return empty
