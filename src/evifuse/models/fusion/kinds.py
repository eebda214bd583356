"""Which kind of evidence a sensor gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evifuse.runtime.arrays import Floats


def evidence_kind(
    chosen: Any, names: Sequence[str], readings: Floats, is_text: bool, classes: Sequence[Any]
) -> Any:
    """What `learn_sensor` should make of a sensor, from the user's choice or else its columns."""
    suffixes = [name.partition(".")[2] or name for name in names]
    if is_text or (isinstance(chosen, str) and chosen == "categorical"):
        if len(names) > 1 or not (chosen is None or isinstance(chosen, str)):
            raise ValueError("a categorical column must be a sensor of its own, with no model")
        return "categorical"
    if chosen is None:
        named = len(names) > 1 and set(suffixes) <= {str(label) for label in classes}
        return suffixes if named and np.mean(~(abs(readings.sum(1) - 1) > 0.05)) > 0.9 else None
    if isinstance(chosen, str):
        if chosen != "probabilities":
            raise ValueError(f"evidence must be 'categorical' or 'probabilities', not {chosen!r}")
        return suffixes
    if hasattr(chosen, "fit"):
        return chosen
    if not hasattr(chosen, "__len__") or len(set(chosen)) != len(names):
        raise ValueError(
            f"evidence must be a classifier or a class for each column, not {chosen!r}"
        )
    return list(chosen)
