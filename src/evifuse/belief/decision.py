"""From masses, shape (..., columns), to one number for each class, shape (..., classes)."""

import numpy as np

from evifuse.belief import singleton_kernels
from evifuse.belief.errors import TotalConflictError, name_rows
from evifuse.belief.layout import Layout, singletons
from evifuse.belief.sources import BLOCK_VALUES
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
    return values @ layout.members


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
    shares: Floats = values @ (layout.members / layout.members.sum(axis=1, keepdims=True).clip(1))
    total = shares.sum(axis=-1, keepdims=True)
    if not total.all():
        place = name_rows(np.flatnonzero(total == 0), values.shape[:-1])
        raise TotalConflictError(f"no probabilities exist{place}: all the mass is on the empty set")
    shares /= total
    return shares
