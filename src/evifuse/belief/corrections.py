"""Corrections of a source, on masses of shape (..., columns)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief.broadcasting import batch_shape
from evifuse.belief.container import MassContainer
from evifuse.belief.errors import TotalConflictError, require
from evifuse.belief.layout import Layout
from evifuse.belief.transfers import Change, transfer
from evifuse.belief.validation import checked_shares
from evifuse.runtime.arrays import Floats

ByContext = ArrayLike | Mapping[Any, ArrayLike]
_NOTHING = 1e-300  # Dividing by less could overflow.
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
    batch_shape(values.shape[:-1], share.shape[:-1])
    others, ignorance = values[..., :-1], values[..., -1:]
    committed = others.sum(axis=-1, keepdims=True)
    moved = share * ignorance * (committed > _NOTHING)
    scale = 1 + moved / np.maximum(committed, _NOTHING)
    return np.concatenate([scale * others, ignorance - moved], axis=-1)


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
    total = values[..., 1:].sum(axis=-1)
    require(total > 0, ALL_EMPTY, TotalConflictError)
    scaled = values.copy()
    scaled[..., 0] = 0
    scaled /= total[..., None]
    return scaled
