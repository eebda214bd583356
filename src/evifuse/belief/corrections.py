"""Corrections of a source, on masses of shape (..., columns)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief._kernels import mass_kernels
from evifuse.belief.broadcasting import batch_shape, by_rows, spread
from evifuse.belief.container import MassContainer
from evifuse.belief.errors import TotalConflictError, require
from evifuse.belief.layout import Layout
from evifuse.belief.transfers import Change, transfer
from evifuse.belief.validation import checked_shares
from evifuse.runtime.arrays import Floats

ByContext = ArrayLike | Mapping[Any, ArrayLike]
ALL_EMPTY = "total conflict{}: all the mass is on the empty set"


def discount(values: Floats, reliability: ArrayLike) -> Floats:
    """Scale every mass, and give the frame what is left."""
    share = checked_shares(reliability, "reliability")[..., None]
    batch_shape(values.shape[:-1], share.shape[:-1])
    discounted = values * share  # Keeps the memory order.
    discounted[..., -1:] += 1 - share
    return discounted


def reinforce(values: Floats, amount: ArrayLike) -> Floats:
    """Hand a share of the frame's mass to the other sets, in proportion to their masses."""
    share = checked_shares(amount, "amount")[..., None]
    shape = batch_shape(values.shape[:-1], share.shape[:-1])
    columns = values.shape[-1:]
    values, share = spread(values, (*shape, *columns)), spread(share, (*shape, 1))
    return by_rows(mass_kernels.reinforce, values, share, each=columns)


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
    scaled = by_rows(mass_kernels.clear_empty, values, each=(layout.size,))
    require(scaled[..., 0] == 0, ALL_EMPTY, TotalConflictError)
    return scaled
