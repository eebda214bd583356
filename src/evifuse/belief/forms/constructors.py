"""From what sensors and experts give to a layout and its masses, shape (..., columns)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief._kernels.mass_kernels import SUM_TOLERANCE
from evifuse.belief.broadcasting import batch_shape
from evifuse.belief.corrections import normalised
from evifuse.belief.cost import check_size
from evifuse.belief.errors import require
from evifuse.belief.frame import Frame
from evifuse.belief.layout import Layout, covering, mask_array, singletons
from evifuse.belief.transfers import transfer
from evifuse.belief.validation import as_floats, checked_masses, checked_shares, with_columns
from evifuse.runtime.arrays import Floats
from evifuse.runtime.checks import check_positive

_BLOCK_VALUES = 2**17
_MOST_SHARED_CLASSES = 12


def from_sets(frame: Frame, masses: Iterable[tuple[Any, ArrayLike]]) -> tuple[Layout, Floats]:
    """Masses for named sets."""
    columns: dict[int, Floats] = {}
    for classes, mass in masses:
        mask = frame.encode(classes)
        if mask in columns and len(frame) > 1:
            raise ValueError(f"the set {frame.decode(mask)} is given a mass twice")
        columns[mask] = columns.get(mask, 0) + as_floats(mass, f"the mass of {classes!r}")
    layout = covering(len(frame), columns)
    values = np.zeros((*batch_shape(*(mass.shape for mass in columns.values())), layout.size))
    places = layout.columns(mask_array(list(columns), len(frame)))
    for place, mass in zip(places, columns.values(), strict=True):
        values[..., place] = mass
    return layout, checked_masses(values)


def from_probabilities(classes: int, probabilities: ArrayLike) -> Floats:
    """Masses on the singletons, and none on the frame."""
    given = with_columns(probabilities, "the probabilities", classes)
    values = np.zeros((*given.shape[:-1], classes + 1))
    values[..., :-1] = given
    return checked_masses(values)


def from_possibilities(classes: int, possibilities: ArrayLike) -> tuple[Layout, Floats]:
    """Each step down in possibility is the mass of the classes above it."""
    given = checked_shares(possibilities, "the possibilities", classes)
    highest = given.max(axis=-1, keepdims=True)
    problem = "no class has a possibility of 1{}; divide each row by its largest value"
    require(highest[..., 0] >= 1 - SUM_TOLERANCE, problem)
    table, bits = (given / highest).reshape(-1, classes), singletons(classes).masks[:-1]
    sets: set[int] = set()
    found = []
    # In blocks, so that rows with too many different orders are refused early.
    for start in range(0, len(table), block := max(1, _BLOCK_VALUES // classes)):
        order = np.argsort(-table[start : start + block], axis=1)
        steps = -np.diff(np.take_along_axis(table[start : start + block], order, 1), append=0)
        depth = np.flatnonzero(steps.any(axis=0))[-1] + 1
        rows, ranks = np.nonzero(steps)
        masks = bits[order[:, :depth]].cumsum(axis=1)[rows, ranks]
        sets.update(np.unique(masks).tolist())
        check_size(len(table), len(sets))
        found.append((start + rows, masks, steps[rows, ranks]))
    layout = covering(classes, sets)
    values = np.zeros((len(table), layout.size))
    for rows, masks, masses in found:
        values[rows, layout.columns(masks)] = masses
    return layout, values.reshape(*given.shape[:-1], layout.size)


def from_likelihoods(classes: int, likelihoods: ArrayLike) -> tuple[Layout, Floats]:
    """Starting from the empty set, each class joins with the chance of its likelihood."""
    given = checked_shares(likelihoods, "the likelihoods", classes)
    require(given.any(axis=-1), "every likelihood is 0{}, so no class is possible")
    table = given.reshape(-1, classes)
    if table.any(axis=0).sum() <= _MOST_SHARED_CLASSES:
        return _generalised_bayes(given)
    # Rows that leave different classes open would otherwise pay for the subsets of them all.
    patterns = np.packbits(np.hstack([table > 0, table < 1]), axis=1)
    kinds = np.unique(patterns, axis=0, return_inverse=True)[1].reshape(-1)
    sets: set[int] = set()
    parts = []
    for rows in np.split(kinds.argsort(), np.bincount(kinds).cumsum()[:-1]):
        own, masses = _generalised_bayes(table[rows])
        sets.update(own.masks.tolist())
        check_size(len(table), len(sets))
        parts.append((rows, own, masses))
    layout = covering(classes, sets)
    values = np.zeros((len(table), layout.size))
    for rows, own, masses in parts:
        values[rows[:, None], layout.columns(own.masks)] = masses
    return layout, values.reshape(*given.shape[:-1], layout.size)


def _generalised_bayes(likelihoods: Floats) -> tuple[Layout, Floats]:
    classes = likelihoods.shape[-1]
    contexts = singletons(classes).masks[:-1].tolist()
    empty = covering(classes, [0]), np.array([1.0, 0.0])
    layout, values = transfer(*empty, contexts, 1 - likelihoods, likelihoods, "add")
    return layout, normalised(layout, values)


def from_confusion(frame: Frame, labels: Any, confusion: ArrayLike, caution: float) -> Floats:
    """The counts in each label's column, with `caution` more for the frame."""
    check_positive("caution", caution, most=1e300)
    counts = as_floats(confusion, "the confusion matrix")
    if counts.shape != (len(frame), len(frame)):
        raise ValueError(
            f"the confusion matrix has shape {counts.shape}, but needs a row for each of the "
            f"{len(frame)} true classes and a column for each label given"
        )
    whole = np.isfinite(counts) & (counts >= 0) & (counts == counts.round())
    require(whole.all(axis=1), "the confusion matrix must hold counts, and does not{}")
    table = np.column_stack([counts.T, np.full(len(frame), caution)])
    masses: Floats = (table / table.sum(axis=1, keepdims=True)).take(frame.positions(labels), 0)
    return masses
