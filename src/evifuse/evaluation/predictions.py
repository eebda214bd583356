"""A model's decisions as a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_BATCH_ROWS = 50_000
_DECIMALS = 6


def prediction_table(
    model: Any,
    readings: Any,
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    explain: bool = False,
    coverage: float | None = None,
    error_rate: float | None = None,
) -> pl.DataFrame:
    """Each row's prediction, or null and the reason, with the figures behind it.

    `explain` adds each sensor's part, `coverage` adds a set of classes, and `error_rate` leaves
    the least sure rows undecided. Only the default model offers these.
    """
    kind = type(model).__name__
    if not hasattr(model, "assess"):
        raise ValueError(f"{kind} is not a fusion model; use it from Python")
    for asked, method, ability in [
        (explain, "explain", "explain its decisions"),
        (coverage is not None, "predict_set", "give sets of classes"),
        (error_rate is not None, "decide", "keep to an error rate"),
    ]:
        if asked and not hasattr(model, method):
            raise ValueError(f"{kind} cannot {ability}; fit the default method, fusion")
    batches = []
    for start in range(0, len(readings), _BATCH_ROWS):
        progress(start, len(readings))
        rows = readings[start : start + _BATCH_ROWS]
        batches.append(_batch(model, rows, explain, coverage, error_rate))
    return pl.concat(batches).with_columns(pl.col(pl.Float64).round(_DECIMALS))


def _batch(
    model: Any, rows: Any, explain: bool, coverage: float | None, error_rate: float | None
) -> pl.DataFrame:
    seen = model.explain(rows) if explain else model.assess(rows)
    reason = seen.reason if error_rate is None else model.decide(seen, error_rate=error_rate).reason
    classes = pl.Series([str(label) for label in model.classes_])
    undecided = np.flatnonzero(reason.astype(bool))
    columns = {
        "prediction": classes.gather(seen.choice).scatter(undecided, None),
        "confidence": seen.confidence,
        "belief": seen.belief,
        "plausibility": seen.plausibility,
        "conflict": seen.conflict,
        "reason": _text(reason),
    }
    if coverage is not None:
        distinct, which = np.unique(model.predict_set(seen, coverage), axis=0, return_inverse=True)
        columns["set"] = pl.Series([classes.filter(mask) for mask in distinct]).gather(which)
    if explain:
        for name, values in seen.as_columns().items():
            columns[name] = _text(values) if values.dtype == object else values
    return pl.DataFrame(columns)


def _text(values: NDArray[Any]) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
