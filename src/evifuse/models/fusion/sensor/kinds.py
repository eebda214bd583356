"""Which kind of evidence a sensor gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor

from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor.readers import LEARNED_READERS
from evifuse.models.fusion.sensor.user_model import class_name, match_classes
from evifuse.runtime.arrays import Bools, Floats, Ints


class ClassColumns(NamedTuple):
    """A model's output, as probabilities or as logits. `classes` has the class of each column."""

    classes: list[Any]
    logits: bool = False


def evidence_kind(
    chosen: Any,
    names: Sequence[str] | None,
    readings: Floats,
    y: Ints,
    is_text: bool,
    classes: Sequence[Any],
) -> Any:
    """What `learn_sensor` should make of a sensor, from the user's choice or else its columns."""
    labels = {key(label) for label in classes for key in (str, class_name)}
    suffixes = [_class_of(name, labels) for name in names or ()]
    width = readings.shape[1]
    if is_text or (isinstance(chosen, str) and chosen == "categorical"):
        if width > 1 or not (chosen is None or isinstance(chosen, str)):
            raise ValueError("a categorical column must be a sensor of its own, with no model")
        return "categorical"
    if chosen is None:
        named = len(suffixes) > 1 and set(suffixes) <= labels
        return _recognised(suffixes, readings, y, classes) if named else None
    if isinstance(chosen, str):
        if chosen in LEARNED_READERS:
            return chosen
        if chosen not in ("probabilities", "logits"):
            kinds = ", ".join(map(repr, [*LEARNED_READERS, "probabilities"]))
            raise ValueError(f"evidence must be {kinds} or 'logits', not {chosen!r}")
        if names is None and width != len(classes):
            raise ValueError(
                f"it has {width} columns of {chosen} for {len(classes)} classes; "
                "name each column `sensor.class`"
            )
        if chosen == "logits" and width < 2:
            raise ValueError("logits need a column for each class, and it has only one")
        return ClassColumns(suffixes or list(classes), chosen == "logits")
    if hasattr(chosen, "fit"):
        if isinstance(chosen, type) or (
            hasattr(chosen, "__sklearn_tags__") and is_regressor(chosen)
        ):
            raise ValueError(f"evidence must be an instance of a classifier, not {chosen!r}")
        return chosen
    if not hasattr(chosen, "__len__") or len(set(chosen)) != width:
        raise ValueError(
            f"evidence must be a classifier or a class for each column, not {chosen!r}"
        )
    return ClassColumns(list(chosen))


def _recognised(
    own: list[str], readings: Floats, y: Ints, classes: Sequence[Any]
) -> ClassColumns | None:
    """The kind of columns that are named after the classes `own`, unless they are measurements."""
    if _sum_to_one(readings):
        return ClassColumns(own)
    if _sum_to_one(np.exp(np.minimum(readings, 1))):
        return ClassColumns(own, logits=True)
    # Channels are numbered as often as classes are, and amounts of each class are never negative.
    if all(name.isdecimal() for name in own) or not (readings < 0).any():
        return None
    truth = y[:, None] == match_classes(own, list(classes))
    rows = truth.any(1) & np.isfinite(readings).all(1)
    scores = rows.any() and _largest_names_the_class(readings[rows], truth[rows])
    return ClassColumns(own, logits=True) if scores else None


def _largest_names_the_class(readings: Floats, truth: Bools) -> bool:
    """Whether it halves the errors of a guess, and a linear fit to the columns does no better."""
    design = np.column_stack([readings, np.ones(len(readings))])
    fitted = design @ np.linalg.lstsq(design, truth.astype(float), rcond=None)[0]
    largest, linear = (truth[np.arange(len(truth)), s.argmax(1)].mean() for s in (readings, fitted))
    return bool(largest > max((1 + truth.mean(0).max()) / 2, linear - tuning.LOGIT_SHORTFALL))


def _class_of(column: str, labels: set[str]) -> str:
    """What follows the sensor's name. Either that name or the class may hold dots."""
    parts = column.split(".")
    endings = [".".join(parts[at:]) for at in range(1, len(parts))] or [column]
    return next((ending for ending in endings if ending in labels), endings[0])


def _sum_to_one(readings: Floats) -> bool:
    """Whether nearly all of the complete rows do. A row with a gap shows nothing either way."""
    totals = readings.sum(1)
    return bool((abs(totals - 1) <= tuning.SUM_TOLERANCE).sum() > 0.9 * np.isfinite(totals).sum())
