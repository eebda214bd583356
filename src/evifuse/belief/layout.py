"""Which set of classes each column of a mass's array stands for."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evifuse.belief.errors import TooLargeError
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.lazy import cached_property

MAX_DENSE_CLASSES = 20


class Layout:
    """Sets of classes as ascending bitmasks, one for each column; shared among masses.

    The last column is always the whole frame, so ignorance can be written in any layout.
    `singletons`, `dense` and `covering` hand out shared instances, which lets whatever is derived
    from a layout be cached by identity.

    In a frame of one class, both columns of `singletons` are the same set, and the last holds the
    mass.
    """

    def __init__(
        self, kind: Literal["singletons", "dense", "sparse"], classes: int, masks: Sequence[int]
    ) -> None:
        self.kind = kind
        self.classes = classes
        self.size = len(masks)
        self.masks = mask_array(masks, classes)

    def columns(self, masks: NDArray[Any]) -> Ints:
        """Return the column of each mask; all must be in this layout."""
        return np.searchsorted(self.masks, masks, side="right") - 1

    def take(self, values: Floats, masks: NDArray[Any]) -> Floats:
        """Return the values, along the last axis, of any masks: zero for those with no column."""
        columns = self.columns(masks)
        return np.where(self.masks[columns] == masks, values[..., columns], 0.0)

    def place(self, values: Floats, masks: NDArray[Any]) -> Floats:
        """Spread the values of these masks, along the last axis, over this layout's columns."""
        if masks is self.masks:
            return values
        placed = np.zeros((*values.shape[:-1], self.size))
        placed[..., self.columns(masks)] = values
        return placed

    def trim(self, values: Floats) -> tuple["Layout", Floats]:
        """Drop the columns, along the last axis, that are zero throughout the batch."""
        if self.kind == "singletons":
            return self, values
        used = values.any(axis=tuple(range(values.ndim - 1)))
        if self.kind == "dense" and used.all():
            return self, values
        trimmed = covering(self.classes, self.masks[used].tolist())
        return trimmed, trimmed.place(values[..., used], self.masks[used])

    @cached_property
    def packed(self) -> NDArray[np.uint8]:
        """Each mask as a row of bytes, the first classes first."""
        length = (self.classes + 7) // 8
        if self.masks.dtype != object:
            return self.masks.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :length].copy()
        joined = b"".join(mask.to_bytes(length, "little") for mask in self.masks)
        return np.frombuffer(joined, np.uint8).reshape(-1, length)

    @property
    def is_simple(self) -> bool:
        """Whether the closed forms for several single classes and the frame apply."""
        return self.kind == "singletons" and self.classes > 1

    @property
    def members(self) -> Bools:
        """Whether each set holds each class, shape (size, classes)."""
        return np.unpackbits(self.packed, 1, self.classes, "little").view(np.bool_)

    def __reduce__(self) -> tuple[Callable[..., "Layout"], tuple[Any, ...]]:
        if self.kind == "sparse":
            return covering, (self.classes, self.masks.tolist())
        return (dense if self.kind == "dense" else singletons), (self.classes,)


def mask_array(masks: Sequence[int], classes: int) -> NDArray[Any]:
    """Bitmasks as machine integers where they fit, and as Python's own where they do not."""
    return np.array(masks, dtype=np.int64 if classes < 64 else object)


@cache
def singletons(classes: int) -> Layout:
    """Each class alone, then the whole frame."""
    return Layout("singletons", classes, [*(1 << i for i in range(classes)), (1 << classes) - 1])


@cache
def with_empty(classes: int) -> Layout:
    """The empty set, each class alone, then the whole frame."""
    return covering(classes, [0, *singletons(classes).masks.tolist()])


@cache
def dense(classes: int) -> Layout:
    """Every subset; a column's index is its mask."""
    if classes > MAX_DENSE_CLASSES:
        raise TooLargeError(
            f"a dense mass on {classes} classes has 2**{classes} values, and the limit is "
            f"{MAX_DENSE_CLASSES} classes; use the dict or singletons form"
        )
    return Layout("dense", classes, range(1 << classes))


@cache
def frame_only(classes: int) -> Layout:
    """The whole frame alone, from which a combination starts."""
    return Layout("sparse", classes, [(1 << classes) - 1])


def covering(classes: int, masks: Iterable[int]) -> Layout:
    """The layout for these sets: one with a fast path if they fit it, or else just these."""
    return _covering(classes, frozenset(masks) | {(1 << classes) - 1})


def union(layouts: Iterable[Layout]) -> Layout:
    """The layout that has the sets of all these, which share a frame."""
    first, *others = distinct = set(layouts)
    if not others:
        return first
    if any(layout.kind == "dense" for layout in distinct):
        return dense(first.classes)
    return covering(first.classes, (mask for each in distinct for mask in each.masks.tolist()))


@lru_cache(maxsize=1024)
def _covering(classes: int, masks: frozenset[int]) -> Layout:
    if all(mask.bit_count() in (1, classes) for mask in masks):
        return singletons(classes)
    if len(masks) == 1 << classes and classes <= MAX_DENSE_CLASSES:
        return dense(classes)
    return Layout("sparse", classes, sorted(masks))
