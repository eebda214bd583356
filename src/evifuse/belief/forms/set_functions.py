"""The other dense forms of a mass, on arrays of shape (..., 2**n_classes), and the ways back.

Bit i of a column's index is class i. Each conversion returns a new array.
"""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief._kernels import form_kernels
from evifuse.belief._kernels.mass_kernels import NEGATIVE_TOLERANCE
from evifuse.belief.errors import require
from evifuse.belief.layout import dense
from evifuse.belief.validation import checked_masses, with_columns
from evifuse.runtime.arrays import Floats
from evifuse.runtime.checks import check_choice

Form = Literal[
    "belief",
    "plausibility",
    "commonality",
    "implicability",
    "conjunctive_weight",
    "disjunctive_weight",
]
_LINEAR = {
    "belief": form_kernels.BELIEF,
    "plausibility": form_kernels.PLAUSIBILITY,
    "commonality": form_kernels.COMMONALITY,
    "implicability": form_kernels.IMPLICABILITY,
}
# Each kind of weight comes from the logarithms of a form, and needs mass on one set.
_WEIGHTS = {
    "conjunctive_weight": ("commonality", -1, "whole frame"),
    "disjunctive_weight": ("implicability", 0, "empty set"),
}


def from_masses(form: Form, masses: Floats) -> Floats:
    """Return a form's value for every set.

    m is the conjunctive combination of all {A: 1 - w(A), frame: w(A)}, and the disjunctive one of
    all {A: 1 - v(A), {}: v(A)}. The set that has no weight holds 1.
    """
    check_choice("form", form, get_args(Form))
    if form in _LINEAR:
        return _convert(masses, form)[0]
    linear, top, name = _WEIGHTS[form]
    need = f"{form.replace('_', ' ')}s need mass on the {name}, but there is none{{}}"
    require(masses[..., top] > 0, need)
    logs = _convert(masses, linear)[0]
    weights = _convert(np.log(logs, out=logs), linear, back=True)[0]
    np.exp(np.negative(weights, out=weights), out=weights)
    weights[..., top] = 1
    return weights


def to_masses(classes: int, form: Form, numbers: ArrayLike) -> Floats:
    """Return the masses that have these values of a form, or say which row has none."""
    check_choice("form", form, get_args(Form))
    values = with_columns(numbers, "the values", dense(classes).size, "subset")
    # Differences leave rounding errors on sets that have no mass, which must not become focal.
    noise = 4 * np.finfo(float).eps * math.sqrt(values.shape[-1])
    if form in _LINEAR:
        masses, on_empty_set = _convert(values, form, back=True, noise=noise)
        if on_empty_set:
            zero = abs(values[..., 0]) <= NEGATIVE_TOLERANCE
            require(zero, f"the {form} must be 0 for the empty set, and is not{{}}")
    else:
        require((values > 0).all(axis=-1), "weights must be positive, and are not{}")
        with np.errstate(all="ignore"):
            masses = _from_weights(values, form, noise)
    try:
        return checked_masses(masses, copy=False)
    except ValueError as error:
        raise ValueError(f"no mass function has this {form}: {error}") from None


def _from_weights(weights: Floats, form: Form, noise: float) -> Floats:
    linear, top, _ = _WEIGHTS[form]
    logs = np.log(weights)
    logs[..., top] = 0
    sums = _convert(logs, linear)[0]
    np.subtract(sums[..., -1 - top, None].copy(), sums, out=sums)
    masses = _convert(np.exp(sums, out=sums), linear, back=True)[0]
    roundings = 1 + np.abs(logs, out=logs).max(axis=-1, keepdims=True)  # A log's error grows.
    masses[np.abs(masses) <= noise * roundings * sums] = 0
    return masses


def _convert(
    values: Floats, form: str, *, back: bool = False, noise: float = 0.0
) -> tuple[Floats, int]:
    table = values.reshape(-1, values.shape[-1])
    out, (rows, columns) = np.empty(table.shape), table.shape
    arguments = table[None].mT, _LINEAR[form], back, noise, out.T
    return out.reshape(values.shape), form_kernels.convert.run(rows, 8 * columns, *arguments)
