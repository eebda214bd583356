"""One immutable class for a mass function or a batch of them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief import conditioning, corrections, sums
from evifuse.belief.broadcasting import batch_shape, spread
from evifuse.belief.container import MassContainer
from evifuse.belief.cost import check_size
from evifuse.belief.errors import TotalConflictError, name_rows
from evifuse.belief.forms import constructors, display, records, set_functions, vocabularies
from evifuse.belief.frame import Frame
from evifuse.belief.layout import dense, singletons
from evifuse.belief.rules.dempster import power
from evifuse.belief.validation import checked_copies, checked_masses, checked_shares, with_columns
from evifuse.runtime.arrays import Bools, Floats


class Mass(MassContainer):
    """A mass function on a frame, or a batch of them with any shape.

    Build one with a `from_*` method. The constructor trusts its arguments, and is for results that
    are known to be good. A dense array has shape (..., 2**n_classes), and bit i of a column's
    index is class i.

    Attributes
    ----------
    frame : Frame
    shape : tuple of int
        The batch's shape; () for one mass function. Indexing works on these axes as in NumPy.
    layout : Layout
        The set of classes that each column of `values` stands for.
    values : ndarray of shape (*shape, columns), read-only
    """

    __slots__ = ()

    @classmethod
    def from_dict(cls, frame: Frame, masses: Mapping[Any, ArrayLike]) -> "Mass":
        """Build from sets of classes and their masses, which are numbers or, for a batch, arrays.

        A key is a label, a tuple or frozenset of labels, or the frame.
        """
        return cls(frame, *constructors.from_sets(frame, masses.items()))

    @classmethod
    def from_singletons(
        cls, frame: Frame, masses: ArrayLike, *, check: bool = True, copy: bool = True
    ) -> "Mass":
        """Build from shape (..., n_classes + 1): each class alone, then the whole frame.

        With `copy=False` the array is validated and kept, and with `check=False` just kept. Either
        way it must not change later.
        """
        values = with_columns(masses, "the masses", len(frame) + 1, "class and the whole frame")
        mass = cls(
            frame, singletons(len(frame)), checked_masses(values, copy=copy) if check else values
        )
        return mass if len(frame) > 1 else cls.vacuous(frame, mass.shape)

    @classmethod
    def from_dense(
        cls, frame: Frame, masses: ArrayLike, *, check: bool = True, copy: bool = True
    ) -> "Mass":
        """Build from a dense array of masses. The options are those of `from_singletons`."""
        layout = dense(len(frame))
        values = with_columns(masses, "the masses", layout.size, "subset")
        return cls(frame, layout, checked_masses(values, copy=copy) if check else values)

    @classmethod
    def vacuous(cls, frame: Frame, shape: int | tuple[int, ...] = ()) -> "Mass":
        """Total ignorance: all the mass on the whole frame."""
        values = np.zeros((*np.broadcast_shapes(shape), len(frame) + 1))
        values[..., -1] = 1
        return cls(frame, singletons(len(frame)), values)

    @classmethod
    def from_support(cls, frame: Frame, classes: object, support: ArrayLike = 1.0) -> "Mass":
        """A simple support function: `support` on one set, and the rest on the frame."""
        certain = cls(frame, *constructors.from_sets(frame, [(classes, 1)]))
        return certain.discount(checked_shares(support, "support"))

    @classmethod
    def from_probabilities(cls, frame: Frame, probabilities: ArrayLike) -> "Mass":
        """The Bayesian mass, from shape (..., n_classes)."""
        values = constructors.from_probabilities(len(frame), probabilities)
        return cls.from_singletons(frame, values, check=False)

    @classmethod
    def from_possibilities(cls, frame: Frame, possibilities: ArrayLike) -> "Mass":
        """The nested mass with these class plausibilities, (..., n_classes); each row has a 1."""
        return cls(frame, *constructors.from_possibilities(len(frame), possibilities))

    @classmethod
    def from_likelihoods(cls, frame: Frame, likelihoods: ArrayLike) -> "Mass":
        """Smets's generalised Bayes theorem, from likelihoods from 0 to 1, (..., n_classes).

        m(A) is in proportion to the product of l(x) inside A and 1 - l(x) outside it. For
        densities, divide each row by its largest and use `from_possibilities`.
        """
        return cls(frame, *constructors.from_likelihoods(len(frame), likelihoods))

    @classmethod
    def from_confusion(
        cls, frame: Frame, labels: Any, confusion: ArrayLike, *, caution: float = 1.0
    ) -> "Mass":
        """What a classifier's label, or array of labels, says given its counts [true, label].

        m(x) = confusion[x, label] / (n + caution), where n is the sum of the label's column. The
        frame has the rest, so a label that was seldom seen says little.
        """
        values = constructors.from_confusion(frame, labels, confusion, caution)
        return cls.from_singletons(frame, values, check=False)

    @classmethod
    def from_function(cls, frame: Frame, form: set_functions.Form, values: ArrayLike) -> "Mass":
        """Undo `as_function`: build from dense beliefs, plausibilities, weights and so on."""
        return cls(frame, dense(len(frame)), set_functions.to_masses(len(frame), form, values))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Mass":
        """Undo `as_json`."""
        frame, pairs = records.from_json(text)
        return cls(frame, *constructors.from_sets(frame, pairs))

    @classmethod
    def from_dataframe(cls, frame: Frame, table: Any) -> "Mass":
        """Build a batch from a Polars, pandas or Arrow table with the columns of `as_dataframe`."""
        return cls(frame, *constructors.from_sets(frame, records.from_dataframe(frame, table)))

    def as_dict(self) -> dict[tuple[Any, ...], Any]:
        """Map each focal set, as a tuple of labels, to its mass: a float, or a batch's array."""
        return {a: mass if self.shape else float(mass) for a, mass in records.focal_sets(self)}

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
        """Return the masses as a dense array, read-only."""
        if (layout := dense(len(self.frame))) is not self.layout:
            check_size(math.prod(self.shape), layout.size)
        return Mass(self.frame, layout, layout.place(self.values, self.layout.masks)).values

    def as_function(self, form: set_functions.Form) -> Floats:
        """Return an equivalent function of every set, as a dense array.

        `form` is "belief", "plausibility", "commonality", "implicability", "conjunctive_weight"
        (which needs mass on the frame) or "disjunctive_weight" (mass on the empty set).
        """
        return set_functions.from_masses(form, self.as_dense())

    def as_json(self) -> str:
        """Return {"frame": [labels], "focal": [{"set": [labels], "mass": ...}, ...]}, exactly."""
        return records.to_json(self)

    def as_dataframe(self) -> Any:
        """Return a Polars table: a row for each mass, and columns such as "a", "a|b" and "*"."""
        return records.to_dataframe(self)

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

    def commonality(self, classes: object) -> Floats:
        """q(A), the mass on the sets that hold this set, with the batch's shape."""
        mask = self.frame.encode(classes)
        return self._total(self.layout.masks & mask == mask)

    def implicability(self, classes: object) -> Floats:
        """b(A) = Bel(A) + m({}), with the batch's shape."""
        return self.belief(classes) + self.mass([])

    def class_beliefs(self) -> Floats:
        """The belief in each class, shape (..., n_classes)."""
        return sums.class_beliefs(self.layout, self.values)

    def class_plausibilities(self) -> Floats:
        """The plausibility of each class, shape (..., n_classes)."""
        return sums.class_plausibilities(self.layout, self.values)

    def pignistic(self) -> Floats:
        """Probabilities for a decision, shape (..., n_classes).

        BetP(x) is the sum of m(A) / |A| over the sets A that hold x, divided by 1 - m({}).
        """
        return sums.pignistic(self.layout, self.values)

    def normalise(self) -> "Mass":
        """Clear the empty set, and scale the other masses to sum to 1."""
        return Mass(self.frame, self.layout, corrections.normalised(self.layout, self.values))

    def discount(self, reliability: ArrayLike) -> "Mass":
        """Keep the share `reliability` of every mass, and move the rest to the whole frame.

        `reliability` lies from 0 to 1, and is a number or an array that broadcasts over the batch.
        """
        return Mass(self.frame, self.layout, corrections.discount(self.values, reliability))

    def reinforce(self, amount: ArrayLike) -> "Mass":
        """Hand the share `amount` of the frame's mass to the other sets, in their proportions."""
        return Mass(self.frame, self.layout, corrections.reinforce(self.values, amount))

    def contextual_discount(self, reliabilities: corrections.ByContext) -> "Mass":
        """Discount by how reliable the source is when each class, or set of classes, is true.

        Give shape (..., n_classes), or a mapping from sets. The share 1 - r of every focal set
        gains that set's classes, so Pl(x) becomes 1 - r (1 - Pl(x)).
        """
        return Mass(self.frame, *corrections.contextual(self, reliabilities, "add"))

    def contextual_reinforce(self, factors: corrections.ByContext) -> "Mass":
        """Scale the plausibility of each class, or set of classes, by a factor from 0 to 1.

        Give shape (..., n_classes), or a mapping from sets. The share 1 - f of every focal set
        loses that set's classes. The result may have mass on the empty set.
        """
        return Mass(self.frame, *corrections.contextual(self, factors, "remove"))

    def refine(self, fine: Frame, meanings: Mapping[Any, Any]) -> "Mass":
        """Restate on a finer frame. `meanings` maps a class of this frame to those it stands for.

        A class that is left out stands for the one of the same name.
        """
        return Mass(fine, *vocabularies.refine(self, fine, meanings))

    def coarsen(self, coarse: Frame, meanings: Mapping[Any, Any]) -> "Mass":
        """Restate on a coarser frame, with the `meanings` that `refine` would take to come back."""
        return Mass(coarse, *vocabularies.coarsen(self, coarse, meanings))

    def condition(self, classes: object, **options: Any) -> "Mass":
        """Learn that the truth is among `classes`. The options are those of `condition`."""
        return Mass(self.frame, *conditioning.condition(self, classes, **options))

    def decombine(self, other: "Mass", rule: str = "dempster") -> "Mass":
        """Take `other` back out of this combination; see `decombine`."""
        return Mass(self.frame, *conditioning.decombine(self, other, rule))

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

    def __repr__(self) -> str:
        return display.text(self)

    def _repr_html_(self) -> str:
        return display.html(self, [self.mass, self.belief, self.plausibility])
