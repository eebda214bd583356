"""The side of a `Mass` that is like an array: its storage, indexing and joining."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from evifuse.belief.broadcasting import batch_shape
from evifuse.belief.cost import check_size
from evifuse.belief.frame import Frame
from evifuse.belief.layout import Layout, union
from evifuse.runtime.arrays import Floats


class MassContainer:
    """An immutable batch of masses on one frame. `Mass` adds the theory."""

    __slots__ = ("frame", "layout", "shape", "values")
    frame: Frame
    layout: Layout
    shape: tuple[int, ...]
    values: Floats

    def __init__(self, frame: Frame, layout: Layout, values: Floats) -> None:
        values = values.view()
        values.setflags(write=False)
        _set_frame(self, frame)
        _set_layout(self, layout)
        _set_shape(self, values.shape[:-1])
        _set_values(self, values)

    @classmethod
    def stack(cls, masses: Sequence[Self], axis: int = 0) -> Self:
        """Join masses along a new batch axis, after broadcasting them to one shape."""
        frame, layout, arrays = _aligned(masses)
        shape = batch_shape(*(mass.shape for mass in masses))
        if any(mass.shape != shape for mass in masses):
            check_size(len(masses) * math.prod(shape), layout.size)
        arrays = [np.broadcast_to(array, (*shape, layout.size)) for array in arrays]
        return cls(frame, layout, np.stack(arrays, normalize_axis_index(axis, len(shape) + 1)))

    @classmethod
    def concatenate(cls, masses: Sequence[Self]) -> Self:
        """Join batches along their first axis; a single mass counts as a batch of one."""
        frame, layout, arrays = _aligned(masses)
        return cls(frame, layout, np.concatenate([np.atleast_2d(array) for array in arrays]))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single mass has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask for the length.

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        batch_index = index if isinstance(index, tuple) else (index,)
        return type(self)(self.frame, self.layout, self.values[(*batch_index, slice(None))])

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Mass is immutable")

    def __reduce__(self) -> tuple[type[Self], tuple[Frame, Layout, Floats]]:
        return type(self), (self.frame, self.layout, self.values)


# The slots' own setters are the quickest way past `__setattr__`.
_set_frame, _set_layout, _set_shape, _set_values = (
    vars(MassContainer)[name].__set__ for name in MassContainer.__slots__
)


def require_mass(mass: object, name: str = "mass") -> None:
    """Refuse anything but a `Mass`."""
    if not isinstance(mass, MassContainer):
        raise ValueError(f"{name} is a {type(mass).__name__}, not a Mass")


def common_frame(masses: Sequence[MassContainer]) -> Frame:
    """Return the frame that all these masses share."""
    if not masses:
        raise ValueError("at least one mass is needed")
    for place, mass in enumerate(masses):
        require_mass(mass, f"item {place}")
        if mass.frame is not masses[0].frame and mass.frame != masses[0].frame:
            raise ValueError(
                f"mass {place} is on {mass.frame!r}, but mass 0 is on {masses[0].frame!r}; "
                "they need the same classes in the same order"
            )
    return masses[0].frame


def _aligned(masses: Sequence[MassContainer]) -> tuple[Frame, Layout, list[Floats]]:
    frame = common_frame(masses)
    layout = union(mass.layout for mass in masses)
    if any(mass.layout is not layout for mass in masses):
        check_size(sum(math.prod(mass.shape) for mass in masses), layout.size)
    return frame, layout, [layout.place(mass.values, mass.layout.masks) for mass in masses]
