"""One immutable class for a mass function or a batch of them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from evifuse.belief import decision
from evifuse.belief.batch import batch_shape, spread
from evifuse.belief.dempster import power
from evifuse.belief.errors import TotalConflictError, name_rows
from evifuse.belief.frame import Frame
from evifuse.belief.layout import Layout, covering, dense, mask_array, singletons, union
from evifuse.belief.validation import as_floats, checked_copies, checked_copy
from evifuse.runtime.arrays import Bools, Floats

_SETS_SHOWN = 8


class Mass:
    """A mass function on a frame, or a batch of them with any shape.

    Build one with `from_dict`, `from_singletons`, `from_dense` or `vacuous`. The constructor
    trusts its arguments, and is for results that are known to be good.

    Attributes
    ----------
    frame : Frame
    shape : tuple of int
        The batch's shape; () for one mass function. Indexing works on these axes as in NumPy.
    layout : Layout
        The set of classes that each column of `values` stands for.
    values : ndarray of shape (*shape, columns), read-only
    """

    __slots__ = ("frame", "layout", "shape", "values")
    frame: Frame
    layout: Layout
    shape: tuple[int, ...]
    values: Floats

    def __init__(self, frame: Frame, layout: Layout, values: Floats) -> None:
        values = values.view()
        values.setflags(write=False)
        assign = object.__setattr__
        assign(self, "frame", frame)
        assign(self, "layout", layout)
        assign(self, "shape", values.shape[:-1])
        assign(self, "values", values)

    @classmethod
    def from_dict(cls, frame: Frame, masses: Mapping[Any, ArrayLike]) -> "Mass":
        """Build from sets of classes and their masses, which are numbers or, for a batch, arrays.

        A key is a label, a tuple or frozenset of labels, or the frame.
        """
        columns: dict[int, Floats] = {}
        for classes, mass in masses.items():
            mask = frame.encode(classes)
            if mask in columns and len(frame) > 1:
                raise ValueError(f"the set {frame.decode(mask)} is given a mass twice")
            columns[mask] = columns.get(mask, 0) + as_floats(mass, f"the mass of {classes!r}")
        layout = covering(len(frame), columns)
        values = np.zeros((*batch_shape(*(mass.shape for mass in columns.values())), layout.size))
        places = layout.columns(mask_array(list(columns), len(frame)))
        for place, mass in zip(places, columns.values(), strict=True):
            values[..., place] = mass
        return cls(frame, layout, checked_copy(values))

    @classmethod
    def from_singletons(cls, frame: Frame, masses: ArrayLike, *, check: bool = True) -> "Mass":
        """Build from shape (..., n_classes + 1): each class alone, then the whole frame.

        With `check=False` the array is neither validated nor copied, and must not change later.
        """
        mass = cls._from_array(frame, singletons(len(frame)), masses, check)
        return mass if len(frame) > 1 else cls.vacuous(frame, mass.shape)

    @classmethod
    def from_dense(cls, frame: Frame, masses: ArrayLike, *, check: bool = True) -> "Mass":
        """Build from shape (..., 2**n_classes), where bit i of a column's index is class i.

        With `check=False` the array is neither validated nor copied, and must not change later.
        """
        return cls._from_array(frame, dense(len(frame)), masses, check)

    @classmethod
    def _from_array(cls, frame: Frame, layout: Layout, masses: ArrayLike, check: bool) -> "Mass":
        values = as_floats(masses, "the masses")
        if values.shape[-1:] != (layout.size,):
            meaning = "each subset" if layout.kind == "dense" else "each class and the whole frame"
            raise ValueError(
                f"the masses have shape {values.shape}, but the last axis needs {layout.size} "
                f"values: one for {meaning}"
            )
        return cls(frame, layout, checked_copy(values) if check else values)

    @classmethod
    def vacuous(cls, frame: Frame, shape: int | tuple[int, ...] = ()) -> "Mass":
        """Total ignorance: all the mass on the whole frame."""
        values = np.zeros((*np.broadcast_shapes(shape), len(frame) + 1))
        values[..., -1] = 1
        return cls(frame, singletons(len(frame)), values)

    @classmethod
    def stack(cls, masses: Sequence["Mass"], axis: int = 0) -> "Mass":
        """Join masses along a new batch axis, after broadcasting them to one shape."""
        frame, layout, arrays = _aligned(masses)
        shape = batch_shape(*(mass.shape for mass in masses))
        arrays = [np.broadcast_to(array, (*shape, layout.size)) for array in arrays]
        return cls(frame, layout, np.stack(arrays, normalize_axis_index(axis, len(shape) + 1)))

    @classmethod
    def concatenate(cls, masses: Sequence["Mass"]) -> "Mass":
        """Join batches along their first axis; a single mass counts as a batch of one."""
        frame, layout, arrays = _aligned(masses)
        return cls(frame, layout, np.concatenate([np.atleast_2d(array) for array in arrays]))

    def as_dict(self) -> dict[tuple[Any, ...], Any]:
        """Map each focal set, as a tuple of labels, to its mass: a float, or a batch's array."""
        return dict(self._focal_sets())

    def as_singletons(self) -> Floats:
        """Return shape (..., n_classes + 1), read-only, if no other set has mass."""
        layout, values = self.layout.trim(self.values)
        if layout.kind != "singletons":
            other = next(m for m in layout.masks.tolist() if m.bit_count() != 1)
            raise ValueError(
                f"the set {self.frame.decode(other)} has mass, and is neither one class nor the "
                "whole frame; use as_dict or as_dense"
            )
        return Mass(self.frame, layout, values).values

    def as_dense(self) -> Floats:
        """Return shape (..., 2**n_classes), read-only; bit i of a column's index is class i."""
        layout = dense(len(self.frame))
        return Mass(self.frame, layout, layout.place(self.values, self.layout.masks)).values

    def mass(self, classes: object) -> Floats:
        """m(A), the mass on exactly this set, with the batch's shape."""
        return self._total(self.layout.masks == self.frame.encode(classes))

    def belief(self, classes: object) -> Floats:
        """Bel(A), the mass on the non-empty subsets of this set, with the batch's shape."""
        masks = self.layout.masks
        return self._total((masks & self.frame.encode(classes) == masks) & (masks != 0))

    def plausibility(self, classes: object) -> Floats:
        """Pl(A), the mass on the sets that meet this set, with the batch's shape."""
        return self._total(self.layout.masks & self.frame.encode(classes) != 0)

    def class_beliefs(self) -> Floats:
        """The belief in each class, shape (..., n_classes)."""
        return decision.class_beliefs(self.layout, self.values)

    def class_plausibilities(self) -> Floats:
        """The plausibility of each class, shape (..., n_classes)."""
        return decision.class_plausibilities(self.layout, self.values)

    def pignistic(self) -> Floats:
        """Probabilities for a decision, shape (..., n_classes).

        BetP(x) is the sum of m(A) / |A| over the sets A that hold x, divided by 1 - m({}).
        """
        return decision.pignistic(self.layout, self.values)

    def discount(self, reliability: ArrayLike) -> "Mass":
        """Keep the share `reliability` of every mass, and move the rest to the whole frame.

        `reliability` lies from 0 to 1, and is a number or an array that broadcasts over the batch.
        """
        share = as_floats(reliability, "reliability")
        valid = (share >= 0) & (share <= 1)
        if not valid.all():
            place = name_rows(np.flatnonzero(~valid)[:1], share.shape)
            raise ValueError(f"reliability must lie from 0 to 1, but is {share[~valid][0]}{place}")
        batch_shape(self.shape, share.shape)
        values = self.values * share[..., None]
        values[..., -1] += 1 - share
        return Mass(self.frame, self.layout, values)

    def self_combine(self, copies: ArrayLike) -> "Mass":
        """Combine `copies` copies of this mass by Dempster's rule; 0 copies give ignorance.

        `copies` is an integer or an array of them that broadcasts over the batch.
        """
        counts = checked_copies(copies)
        shape = batch_shape(self.shape, counts.shape)
        table = spread(self.values, (*shape, self.layout.size)).reshape(-1, self.layout.size)
        layout, values, conflicting = power(self.layout, table.T, spread(counts, shape).reshape(-1))
        if len(conflicting):
            place = name_rows(conflicting, shape)
            raise TotalConflictError(f"total conflict{place}: all the mass is on the empty set")
        return Mass(self.frame, layout, values.T.reshape(*shape, layout.size))

    def _total(self, chosen: Bools) -> Floats:
        total: Floats = self.values[..., chosen].sum(axis=-1)
        return total

    def _focal_sets(self) -> Iterator[tuple[tuple[Any, ...], Any]]:
        for column in np.flatnonzero(self.values.any(axis=tuple(range(len(self.shape))))):
            mass = self.values[..., column]
            yield (
                self.frame.decode(int(self.layout.masks[column])),
                mass if self.shape else float(mass),
            )

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single mass has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask for the length.

    def __iter__(self) -> Iterator["Mass"]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> "Mass":
        batch_index = index if isinstance(index, tuple) else (index,)
        return Mass(self.frame, self.layout, self.values[(*batch_index, slice(None))])

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Mass is immutable")

    def __reduce__(self) -> tuple[type["Mass"], tuple[Frame, Layout, Floats]]:
        return Mass, (self.frame, self.layout, self.values)

    def __repr__(self) -> str:
        if self.shape:
            return f"<Mass of shape {self.shape} on {self.frame!r}>"
        shown = [
            f"{'frame' if len(labels) == len(self.frame) else labels}: {mass:.4g}"
            for labels, mass in islice(self._focal_sets(), _SETS_SHOWN + 1)
        ]
        shown[_SETS_SHOWN:] = ["..."] * (len(shown) > _SETS_SHOWN)
        return f"<Mass {{{', '.join(shown)}}} on {self.frame!r}>"


def common_frame(masses: Sequence[Mass]) -> Frame:
    """Return the frame that all these masses share."""
    if not masses:
        raise ValueError("at least one mass is needed")
    for place, mass in enumerate(masses):
        if not isinstance(mass, Mass):
            raise ValueError(f"item {place} is a {type(mass).__name__}, not a Mass")
        if mass.frame is not masses[0].frame and mass.frame != masses[0].frame:
            raise ValueError(
                f"mass {place} is on {mass.frame!r}, but mass 0 is on {masses[0].frame!r}; "
                "they need the same classes in the same order"
            )
    return masses[0].frame


def _aligned(masses: Sequence[Mass]) -> tuple[Frame, Layout, list[Floats]]:
    frame = common_frame(masses)
    layout = union(mass.layout for mass in masses)
    return frame, layout, [layout.place(mass.values, mass.layout.masks) for mass in masses]
