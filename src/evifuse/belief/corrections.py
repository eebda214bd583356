"""Corrections of a source, on masses of shape (..., columns)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief.arrays.batch import batch_shape, spread
from evifuse.belief.arrays.memory import recycled
from evifuse.belief.arrays.rows import by_rows, checked_shares, require
from evifuse.belief.container import MassContainer
from evifuse.belief.errors import TotalConflictError
from evifuse.belief.kernels import mixtures
from evifuse.belief.kernels.tiles import TABLE_OUT, kernel_for, reads
from evifuse.belief.layout import Layout
from evifuse.belief.transfers import Change, transfer
from evifuse.runtime.arrays import Floats

ByContext = ArrayLike | Mapping[Any, ArrayLike]
ALL_EMPTY = "total conflict{}: all the mass is on the empty set"
_MANY_VALUES = 2**12


def discount(values: Floats, reliability: ArrayLike) -> Floats:
    """Scale every mass, and give the frame what is left."""
    if values.size >= _MANY_VALUES and values.flags.c_contiguous:
        return discount_rows(values, reliability)[0]
    share = checked_shares(reliability, "reliability")[..., None]
    batch_shape(values.shape[:-1], share.shape[:-1])
    discounted = values * share  # Keeps the memory order.
    discounted[..., -1:] += 1 - share
    return discounted


def discount_rows(values: Floats, reliability: ArrayLike) -> tuple[Floats, int]:
    """`discount` on all threads. Also tells whether the masses are in doubt."""
    share = checked_shares(reliability, "reliability")
    shape, columns = batch_shape(values.shape[:-1], share.shape), values.shape[-1]
    table = np.ascontiguousarray(spread(values, (*shape, columns))).reshape(-1, columns)
    out = recycled(*table.shape)
    kept = spread(share, shape).reshape(-1)
    doubts = mixtures.discount.run(*table.shape, table, kept, out)
    return out.reshape(*shape, columns), doubts


def reinforce(values: Floats, amount: ArrayLike) -> Floats:
    """Hand a share of the frame's mass to the other sets, in proportion to their masses."""
    share = checked_shares(amount, "amount")[..., None]
    shape = batch_shape(values.shape[:-1], share.shape[:-1])
    columns = values.shape[-1:]
    values, share = spread(values, (*shape, *columns)), spread(share, (*shape, 1))
    return by_rows(_reinforce, values, share, each=columns)


def contextual(mass: MassContainer, shares: ByContext, change: Change) -> tuple[Layout, Floats]:
    """Leave each context's share of every set alone, and change the rest by that context."""
    frame, name = mass.frame, "reliabilities" if change == "add" else "factors"
    if isinstance(shares, Mapping):
        contexts = [frame.encode(classes) for classes in shares]
        columns = [checked_shares(share, f"{name}[{key!r}]") for key, share in shares.items()]
        stay = np.empty((*batch_shape(*(column.shape for column in columns)), len(columns)))
        for at, column in enumerate(columns):
            stay[..., at] = column
    else:
        contexts = [1 << bit for bit in range(len(frame))]
        stay = checked_shares(shares, name, len(frame))
    return transfer(mass.layout, mass.values, contexts, stay, 1 - stay, change)


def normalised(layout: Layout, values: Floats) -> Floats:
    """Clear the empty set, and scale the other masses to sum to 1."""
    if layout.masks[0] != 0 or not values[..., 0].any():
        return values
    scaled = by_rows(_normalise, values, each=(layout.size,))
    require(scaled[..., 0] == 0, ALL_EMPTY, TotalConflictError)
    return scaled


@kernel_for(reads(2), reads(2), TABLE_OUT)
def _reinforce(values: Floats, share: Floats, out: Floats) -> None:
    last = out.shape[1] - 1
    for row in range(len(out)):
        committed = 0.0
        for column in range(last):
            committed += values[row, column]
        moved = share[row, 0] * values[row, last] if committed > 1e-300 else 0.0
        scale = 1 + moved / committed if moved else 1.0
        for column in range(last):
            out[row, column] = scale * values[row, column]
        out[row, last] = max(values[row, last] - moved, 0.0)


@kernel_for(reads(2), TABLE_OUT)
def _normalise(values: Floats, out: Floats) -> None:
    for row in range(len(out)):
        total = 0.0
        for column in range(1, out.shape[1]):
            total += values[row, column]
        out[row, 0] = total == 0
        for column in range(1, out.shape[1]):
            out[row, column] = values[row, column] / total
