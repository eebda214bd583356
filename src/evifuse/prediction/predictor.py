"""A model's decisions as a table."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_DECIMALS = 6


@dataclass(frozen=True)
class Predictor:
    """Turns readings into each row's prediction, or null and the reason, and the figures behind it.

    `explain` adds each sensor's part, `coverage` adds a set of classes, and `error_rate` leaves
    the least sure rows undecided. Only the default model offers these. No row depends on its
    batch, and every batch gets the same columns and types.
    """

    model: Any
    _: KW_ONLY
    explain: bool = False
    coverage: float | None = None
    error_rate: float | None = None

    def __post_init__(self) -> None:
        kind = type(self.model).__name__
        if hasattr(self.model, "sensor"):
            raise ValueError("this is one sensor's part of a model; run it with `evifuse node`")
        if not hasattr(self.model, "assess"):
            raise ValueError(f"{kind} is not a fusion model; use it from Python")
        for asked, method, ability in [
            (self.explain, "explain", "explain its decisions"),
            (self.coverage is not None, "predict_set", "give sets of classes"),
            (self.error_rate is not None, "decide", "keep to an error rate"),
        ]:
            if asked and not hasattr(self.model, method):
                raise ValueError(f"{kind} cannot {ability}; fit the default method, fusion")

    def __call__(self, readings: Any, stream: Any = None) -> pl.DataFrame:
        """A timeline model's `stream` carries on from the readings that it had before."""
        model, judge = self.model, stream or self.model
        seen = judge.explain(readings) if self.explain else judge.assess(readings)
        if self.error_rate is None:
            reason, undecided = seen.reason, np.flatnonzero(~seen.decided)
        else:
            reason = model.decide(seen, error_rate=self.error_rate).reason
            undecided = np.flatnonzero(reason)
        classes = _text(model.classes_)
        no_reason = classes.clear(len(reason))
        columns = {
            "prediction": classes.gather(seen.choice).scatter(undecided, None),
            "confidence": seen.confidence,
            "belief": seen.belief,
            "plausibility": seen.plausibility,
            "conflict": seen.conflict,
            "reason": no_reason.scatter(undecided, _text(reason[undecided])),
        }
        if self.coverage is not None:
            sets = model.predict_set(seen, self.coverage)
            distinct, which = np.unique(sets, axis=0, return_inverse=True)
            columns["set"] = pl.Series([classes.filter(mask) for mask in distinct]).gather(which)
        if self.explain:
            for name, values in seen.as_columns().items():
                columns[name] = _text(values) if values.dtype == object else values
        return pl.DataFrame(columns).with_columns(pl.col(pl.Float64).round(_DECIMALS))


def _text(values: NDArray[Any]) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
