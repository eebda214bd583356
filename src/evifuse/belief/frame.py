"""The frame of discernment, and the translation between labels and bitmasks."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from evifuse.belief.errors import name_rows
from evifuse.runtime.arrays import Ints


class Frame:
    """The classes, in order, of which exactly one is true.

    Wherever a set of classes is asked for, give one label, a collection of labels, or the frame
    itself for all of them. A string is always one label.

    Parameters
    ----------
    labels : iterable of hashable
        At least one label, all distinct.
    """

    __slots__ = ("_labels", "_positions")

    def __init__(self, labels: Iterable[Hashable]) -> None:
        if isinstance(labels, str | bytes | set | frozenset):
            raise ValueError(f"a frame needs an ordered list of labels, not {reprlib.repr(labels)}")
        self._labels = tuple(x.item() if isinstance(x, np.generic) else x for x in labels)
        self._positions = {label: position for position, label in enumerate(self._labels)}
        if not self._labels:
            raise ValueError("a frame needs at least one class")
        if len(self._positions) < len(self._labels):
            repeated = Counter(self._labels).most_common(1)[0][0]
            raise ValueError(f"the class {repeated!r} appears more than once in the frame")

    @property
    def labels(self) -> tuple[Any, ...]:
        """The labels, in the order of every array's columns."""
        return self._labels

    def encode(self, classes: object) -> int:
        """Return the bitmask of a set of classes; bit i stands for class i."""
        if classes in self or isinstance(classes, str | bytes) or not isinstance(classes, Iterable):
            classes = (classes,)
        mask = 0
        for label in classes:
            if label not in self:
                raise ValueError(f"{label!r} is not a class of {self!r}")
            mask |= 1 << self._positions[label]
        return mask

    def decode(self, mask: int) -> tuple[Any, ...]:
        """Return the labels of a bitmask, in the frame's order."""
        return tuple(self._labels[bit] for bit in set_bits(int(mask)))

    def positions(self, labels: Any) -> Ints:
        """Return the position of one label, or of each in an array or list."""
        if labels in self:
            return np.array(self._positions[labels])
        # As objects, a list's 1 and "1" stay apart.
        given = np.asarray(labels, dtype=None if hasattr(labels, "dtype") else object)
        if given.dtype.kind == "i" and self._labels == tuple(range(len(self))):
            numbers = given.astype(np.int64, copy=False)
            if numbers.view(np.uint64).max(initial=0) < len(self):  # Negatives wrap round to huge.
                return numbers
        own = np.array(self._labels) if len({*map(type, self._labels)}) == 1 else None
        if own is not None and own.ndim == 1 and own.dtype.kind == given.dtype.kind != "O":
            order = own.argsort()
            found = order.take(own.searchsorted(given, sorter=order), mode="clip")
            found = np.where(own[found] == given, found, -1)
        else:
            each = (self._positions[x] if x in self else -1 for x in given.ravel().tolist())
            found = np.fromiter(each, np.int64, given.size).reshape(given.shape)
        if len(rows := np.flatnonzero(found < 0)[:1]):
            place = name_rows(rows, given.shape)
            raise ValueError(f"{given.item(rows[0])!r}{place} is not a class of {self!r}")
        return found

    def __contains__(self, label: object) -> bool:
        try:
            return label in self._positions
        except TypeError:  # Unhashable, such as a list of labels.
            return False

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frame) and self._labels == other._labels

    def __hash__(self) -> int:
        return hash(self._labels)

    def __repr__(self) -> str:
        return f"Frame({reprlib.repr(list(self._labels))})"


def set_bits(mask: int) -> Iterator[int]:
    """Yield the positions of a bitmask's classes, in order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
