"""The other dense forms of a mass, on arrays of shape (..., 2**n_classes), and the ways back."""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from evifuse.belief.arrays.rows import by_rows, require, weighted_sums, with_columns
from evifuse.belief.arrays.validation import NEGATIVE_TOLERANCE, checked_masses
from evifuse.belief.forms import transforms
from evifuse.belief.kernels.tiles import kernel_for, reads, writes
from evifuse.belief.layout import dense
from evifuse.runtime.arrays import Floats
from evifuse.runtime.options import check_choice

_MOST_MATRIX_CLASSES = 5
_Conversion = Callable[[Floats], Floats]
Form = Literal[
    "belief",
    "plausibility",
    "commonality",
    "implicability",
    "conjunctive_weight",
    "disjunctive_weight",
]


def from_masses(form: Form, masses: Floats) -> Floats:
    """Return a form's value for every set."""
    check_choice("form", form, _FORMS)
    return _conversion(form, masses.shape[-1].bit_length() - 1, back=False)(masses)


def _beliefs(masses: Floats) -> Floats:
    """Bel(A), the mass on the non-empty subsets of A."""
    if masses[..., 0].any():  # Subtracting m({}) afterwards would lose small beliefs.
        masses = masses.copy()
        masses[..., 0] = 0
    return transforms.subset_sums(masses)


def _plausibilities(masses: Floats) -> Floats:
    """Pl(A) = Bel(frame) - Bel(not A)."""

    def complement(block: Floats, out: Floats) -> None:
        belief = _beliefs(block)
        np.subtract(belief[:, -1:], belief[:, ::-1], out)

    return by_rows(complement, masses, each=masses.shape[-1:])


def to_masses(classes: int, form: Form, numbers: ArrayLike) -> Floats:
    """Return the masses that have these values of a form, or say which row has none."""
    check_choice("form", form, _FORMS)
    values = with_columns(numbers, "the values", dense(classes).size, "subset")
    if form.endswith("weight"):
        require((values > 0).all(axis=-1), "weights must be positive, and are not{}")
    elif form in ("belief", "plausibility"):
        zero = abs(values[..., 0]) <= NEGATIVE_TOLERANCE
        require(zero, f"the {form} must be 0 for the empty set, and is not{{}}")
    # Differences leave rounding errors on sets that have no mass, which must not become focal.
    noise = 4 * np.finfo(float).eps * math.sqrt(values.shape[-1])

    undo = _conversion(form, classes, back=True)

    def work(block: Floats, out: Floats) -> None:
        with np.errstate(all="ignore"):
            _clean(undo(block).ravel(), noise, out.ravel())

    masses = by_rows(work, values, each=values.shape[-1:])
    try:
        return checked_masses(masses, copy=False)
    except ValueError as error:
        raise ValueError(f"no mass function has this {form}: {error}") from None


@cache
def _conversion(form: Form, classes: int, *, back: bool) -> _Conversion:
    """On a small frame, one matrix product is quicker than a sweep for each class."""
    convert = _FORMS[form][back]
    if classes > _MOST_MATRIX_CLASSES or form.endswith("weight"):
        return convert
    offset = convert(np.zeros(2**classes))
    matrix = convert(np.eye(2**classes)) - offset
    if not back:
        return lambda masses: weighted_sums(masses, matrix)

    def undo(values: Floats) -> Floats:
        masses = weighted_sums(values, matrix)
        masses[:, 0] += offset[0]  # Only the empty set's mass has a constant term.
        return masses

    return undo


@kernel_for(reads(1).copy(layout="C"), types.float64, writes(1).copy(layout="C"))
def _clean(masses: Floats, noise: float, out: Floats) -> None:
    for at in range(len(out)):
        out[at] = 0.0 if abs(masses[at]) <= noise else masses[at]


def _from_beliefs(values: Floats) -> Floats:
    masses = transforms.subset_differences(values)
    masses[..., 0] = 1 - values[..., -1]
    return masses


_FORMS: dict[str, tuple[_Conversion, _Conversion]] = {
    "belief": (_beliefs, _from_beliefs),
    "plausibility": (_plausibilities, lambda pl: transforms.subset_differences(1 - pl[..., ::-1])),
    "commonality": (transforms.superset_sums, transforms.superset_differences),
    "implicability": (transforms.subset_sums, transforms.subset_differences),
    "conjunctive_weight": (
        transforms.conjunctive_weights,
        transforms.masses_from_conjunctive_weights,
    ),
    "disjunctive_weight": (
        transforms.disjunctive_weights,
        transforms.masses_from_disjunctive_weights,
    ),
}
