"""Text columns, as codes among their levels."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, time, timedelta
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from evifuse.runtime.arrays import Floats

Categories = dict[int, list[str]]
UNSEEN = -1.0


def text_columns(X: Any) -> dict[int, list[Any]]:
    """The values of each column that is not of a numeric type, by position."""
    if isinstance(X, list | tuple) and any(isinstance(v, str) for v in np.array(X, object).flat):
        X = np.array(X, object)
    if isinstance(X, np.ndarray):
        return dict(enumerate(X.T.tolist())) if X.dtype.kind in "OU" and X.ndim == 2 else {}
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return {}
    return {
        j: frame[:, j].to_list()
        for j, dtype in enumerate(frame.schema.values())
        if not (dtype.is_numeric() or dtype == nw.Boolean)
    }


def typed_categorical(X: Any) -> list[int]:
    """The positions of a data frame's columns of a categorical type, whatever their levels."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    dtypes = frame.schema.values() if isinstance(frame, nw.DataFrame) else ()
    return [j for j, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)]


def learn_categories(
    texts: Mapping[int, list[Any]], names: Sequence[str], declared: Collection[int]
) -> Categories:
    """The levels of each text column that is declared categorical, or holds more than numbers."""
    categories = {}
    for j, values in texts.items():
        if j not in declared and any(isinstance(v, date | time | timedelta) for v in values):
            raise ValueError(
                f"column {names[j]!r} holds dates or times; leave it out of `sensors`, or turn it "
                "into numbers"
            )
        levels = sorted({level for value in values if (level := _level(value)) is not None})
        words = [v for v in {v for v in values if isinstance(v, str)} if not _is_number(v)]
        if j not in declared and words and 2 * len(words) < len(levels):
            row = values.index(min(words))
            raise ValueError(
                f"row {row}, column {names[j]!r} holds {values[row]!r} among numbers; correct it, "
                "or declare its sensor 'categorical' in FusionClassifier's `evidence`"
            )
        if words or j in declared:
            categories[j] = levels
    return categories


def encode(values: Sequence[Any], levels: Sequence[str]) -> Floats:
    """Each value's position among `levels`: NaN if it is missing, `UNSEEN` if it is not there."""
    codes: dict[str | None, float] = {level: code for code, level in enumerate(levels)}
    codes[None] = np.nan
    code_of = {value: codes.get(_level(value), UNSEEN) for value in set(values)}
    return np.array([code_of[value] for value in values], float)


def with_codes(X: Any, categories: Categories) -> Any:
    """`X` with its categorical columns as codes, under the same names."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    table: Any = frame if isinstance(frame, nw.DataFrame) else np.array(X, object)
    if len(table.shape) != 2 or max(categories) >= table.shape[1]:
        return X  # The usual check of the columns will say what is wrong.
    for j, levels in categories.items():
        column = table[:, j]
        codes = encode(
            column.tolist() if isinstance(column, np.ndarray) else column.to_list(), levels
        )
        if isinstance(table, nw.DataFrame):
            table = table.with_columns(
                nw.new_series(column.name, codes, backend=table.implementation)
            )
        else:
            table[:, j] = codes
    return table.to_native() if isinstance(table, nw.DataFrame) else table


def _level(value: Any) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # A gap turns a data frame's integers into floats.
    same = value == value  # False for NaN, and no boolean at all for pandas' NA.
    return str(value) if value is not None and isinstance(same, bool | np.bool_) and same else None


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
