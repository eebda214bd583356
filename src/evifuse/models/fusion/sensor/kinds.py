"""Which kind of evidence a sensor gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor.user_model import class_name
from evifuse.runtime.arrays import Floats


def evidence_kind(
    chosen: Any, names: Sequence[str], readings: Floats, is_text: bool, classes: Sequence[Any]
) -> Any:
    """What `learn_sensor` should make of a sensor, from the user's choice or else its columns."""
    labels = {key(label) for label in classes for key in (str, class_name)}
    suffixes = [_class_of(name, labels) for name in names]
    if is_text or (isinstance(chosen, str) and chosen == "categorical"):
        if len(names) > 1 or not (chosen is None or isinstance(chosen, str)):
            raise ValueError("a categorical column must be a sensor of its own, with no model")
        return "categorical"
    if chosen is None:
        named = len(names) > 1 and set(suffixes) <= labels
        return suffixes if named and _sum_to_one(readings) else None
    if isinstance(chosen, str):
        if chosen != "probabilities":
            raise ValueError(f"evidence must be 'categorical' or 'probabilities', not {chosen!r}")
        return suffixes
    if hasattr(chosen, "fit"):
        if isinstance(chosen, type) or (
            hasattr(chosen, "__sklearn_tags__") and is_regressor(chosen)
        ):
            raise ValueError(f"evidence must be an instance of a classifier, not {chosen!r}")
        return chosen
    if not hasattr(chosen, "__len__") or len(set(chosen)) != len(names):
        raise ValueError(
            f"evidence must be a classifier or a class for each column, not {chosen!r}"
        )
    return list(chosen)


def _class_of(column: str, labels: set[str]) -> str:
    """What follows the sensor's name. Either that name or the class may hold dots."""
    parts = column.split(".")
    endings = [".".join(parts[at:]) for at in range(1, len(parts))] or [column]
    return next((ending for ending in endings if ending in labels), endings[0])


def _sum_to_one(readings: Floats) -> bool:
    """Whether nearly all of the complete rows do. A row with a gap shows nothing either way."""
    totals = readings.sum(1)
    return bool((abs(totals - 1) <= tuning.SUM_TOLERANCE).sum() > 0.9 * np.isfinite(totals).sum())
