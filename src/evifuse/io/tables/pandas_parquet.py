"""Read the Parquet types that pandas writes and Polars refuses: UTC offsets and periods."""

import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

# The start of the period numbered 0, in the period's own unit, and the length of a period.
_PERIODS = {
    "Y-DEC": ("1970", 1),
    "A-DEC": ("1970", 1),
    "Q-DEC": ("1970-01", 3),
    "M": ("1970-01", 1),
    "W-SUN": ("1969-12-22", 7),
    "D": ("1970-01-01", 1),
    "h": ("1970-01-01T00", 1),
    "min": ("1970-01-01T00:00", 1),
    "s": ("1970-01-01T00:00:00", 1),
}


def needs_arrow(schema: Any) -> bool:
    """Whether a file with this Arrow schema has such a type, or any other extension."""
    return any(
        re.search(r"tz=[+-]|extension<", str(field.type))
        or b"ARROW:extension:name" in (field.metadata or ())
        for field in schema
    )


def read_rows(file: Path | IO[bytes], start: int, rows: int) -> pl.DataFrame:
    """Some rows, with times in UTC, and each period as its start."""
    from pyarrow.parquet import ParquetFile

    reader = ParquetFile(file)
    sizes = [reader.metadata.row_group(at).num_rows for at in range(reader.num_row_groups)]
    edges = np.cumsum([0, *sizes])
    groups = np.flatnonzero((edges[1:] > start) & (edges[:-1] < start + rows)).tolist()
    table = reader.read_row_groups(groups).slice(start - edges[groups[0]] if groups else 0, rows)
    described = (table.schema.pandas_metadata or {}).get("columns", [])
    kinds = {column["field_name"]: column["numpy_type"] for column in described}
    return pl.DataFrame(
        _series(column, kinds.get(name, "")).alias(name)
        for name, column in zip(table.column_names, table.columns, strict=True)
    )


def _series(column: Any, kind: str) -> pl.Series:
    import pyarrow as pa

    column = column.cast(getattr(column.type, "storage_type", column.type))
    if getattr(column.type, "tz", None):
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    values = pl.Series(column)
    if not (period := re.fullmatch(r"period\[\d*(.+)\]", kind)):
        return values
    if period[1] not in _PERIODS:  # Its numbers would pass for readings.
        return values.clear(len(values))
    origin, length = _PERIODS[period[1]]
    starts = np.datetime64(origin) + values.fill_null(0).to_numpy() * length
    return pl.Series(starts.astype("datetime64[ms]")).set(values.is_null(), None)
