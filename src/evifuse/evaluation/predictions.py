"""A model's decisions as a table."""

from collections.abc import Callable
from typing import Any

import polars as pl

_BATCH_ROWS = 50_000
_DECIMALS = 6


def prediction_table(
    model: Any, readings: Any, progress: Callable[[int, int], None] = lambda done, total: None
) -> pl.DataFrame:
    """The prediction, confidence, belief, plausibility and conflict of each row."""
    if not hasattr(model, "assess"):
        raise ValueError(f"{type(model).__name__} is not a fusion model; use it from Python")
    classes = pl.Series([str(label) for label in model.classes_])
    batches = []
    for start in range(0, len(readings), _BATCH_ROWS):
        progress(start, len(readings))
        assessment = model.assess(readings[start : start + _BATCH_ROWS])
        batch = {
            "prediction": classes.gather(assessment.choice),
            "confidence": assessment.confidence,
            "belief": assessment.belief,
            "plausibility": assessment.plausibility,
            "conflict": assessment.conflict,
        }
        batches.append(pl.DataFrame(batch))
    return pl.concat(batches).with_columns(pl.col(pl.Float64).round(_DECIMALS))
