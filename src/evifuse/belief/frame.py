"""The frame of discernment, and the translation between labels and bitmasks."""

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np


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
        return tuple(label for bit, label in enumerate(self._labels) if mask >> bit & 1)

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
