"""Sums over the focal sets of masses of shape (..., columns): by class, by set, or by row."""

from functools import lru_cache

import numpy as np

from evifuse.belief._kernels import decision_kernels, mass_kernels
from evifuse.belief.broadcasting import by_rows, flagged_by_rows, weighted_sums
from evifuse.belief.corrections import normalised
from evifuse.belief.errors import TotalConflictError, require
from evifuse.belief.layout import Layout, singletons
from evifuse.runtime.arrays import Floats


def class_beliefs(layout: Layout, values: Floats) -> Floats:
    """The mass of each singleton."""
    if layout.is_simple:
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
            decision_kernels.halve(np.ascontiguousarray(block), factors, out)
        else:
            decision_kernels.class_sums(layout.packed, block * factors, out)

    return by_rows(work, values, each=(layout.classes,))


def set_sums(layout: Layout, masses: Floats, by_class: Floats) -> Floats:
    """The sum of `by_class`, shape (rows, classes), within each set; maybe 0 if it has no mass."""
    if _has_table(layout):
        return by_class @ _memberships(layout).T
    out = np.empty(masses.shape)
    decision_kernels.set_sums(layout.packed, masses, by_class, out)
    return out


def probabilities(values: Floats, table: Floats | None = None) -> Floats:
    """`values @ table`, or just the values, with each row scaled to sum to 1."""

    def work(block: Floats, out: Floats) -> bool:
        return mass_kernels.scale_rows(
            block if table is None else np.matmul(block, table, out), out
        )

    each = (values if table is None else table).shape[-1:]
    shares, emptied = flagged_by_rows(work, values, each=each)
    if emptied:
        problem = "no probabilities exist{}: all the mass is on the empty set"
        require(np.isfinite(shares[..., 0]), problem, TotalConflictError)
    return shares


def entropy(layout: Layout, values: Floats) -> Floats:
    """Deng's entropy of each row, once the empty set is normalised away."""
    sizes = set_sizes(layout).clip(1)
    bits = sizes + np.log2(1 - 0.5**sizes)  # 2^|A| itself overflows on a large frame.

    def work(block: Floats, out: Floats) -> None:
        masses = np.ascontiguousarray(block)
        decision_kernels.surprise(masses, masses, bits, out)

    return by_rows(work, normalised(layout, values))


@lru_cache(maxsize=4)
def set_sizes(layout: Layout) -> Floats:
    """|A| for each column."""
    if layout.masks.dtype == object:
        return np.array([mask.bit_count() for mask in layout.masks], dtype=np.float64)
    return np.asarray(np.bitwise_count(layout.masks), dtype=np.float64)


def _add_frame(values: Floats, parts: int) -> Floats:
    def work(table: Floats, out: Floats) -> None:
        decision_kernels.add_frame(table, float(parts), out)

    return by_rows(work, values, each=(values.shape[-1] - 1,))


def _has_table(layout: Layout) -> bool:
    """Whether a matrix product beats halving a dense row, or visiting only the sets with mass."""
    return layout.classes < 9 if layout.kind == "dense" else layout.size * layout.classes <= 2**16


@lru_cache(maxsize=4)
def _memberships(layout: Layout) -> Floats:
    return layout.members.astype(np.float64)


@lru_cache(maxsize=4)
def _equal_shares(layout: Layout) -> Floats:
    return np.asarray(_memberships(layout) / set_sizes(layout).clip(1)[:, None])
