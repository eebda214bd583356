"""Which columns of text are a sensor's states, and which only name the rows."""

import re

import polars as pl

from evifuse.io.tables.identifiers import is_id_name
from evifuse.io.tables.table import TableError

MOST_LEVELS = 30
MOST_DECLARED_LEVELS = 200
_ROWS_PER_LEVEL = 5
_ID_NAME = re.compile(r"(^|[\W_])(?i:name|file|subject|run|session|trial)$")
TIME_PATTERN = r"\d[-/:.]\d+[-/:.]\d|\d:\d\d|\d{4}-\d\d"


def why_not_a_sensor(values: pl.Series, labels: pl.Series) -> str | None:
    """The reason to leave out a column of text unless the user asks for it, if there is one."""
    levels = values.drop_nulls().unique()
    if len(levels) < 2:
        return "constant text"
    if levels.str.contains(TIME_PATTERN).all():
        return "dates or times"
    if len(levels) > min(MOST_LEVELS, values.count() / _ROWS_PER_LEVEL):
        return "text with too many different values"
    reports_classes = levels.is_in(labels.unique().implode()).all()
    numbered = levels.str.replace_all(r"\d+", "0").n_unique() == 1 and not reports_classes
    if numbered or is_id_name(values.name) or _ID_NAME.search(values.name):
        return "like ids; name it in --categorical if it is a sensor"
    pairs = pl.DataFrame({"value": values, "label": labels}).drop_nulls().n_unique()
    if pairs == len(levels) == labels.n_unique():
        return "a copy of the label; name it in --categorical if it is a sensor"
    return None


def with_levels(values: pl.Series, source: str) -> pl.Series:
    """The column as an `Enum`, so that any of its rows still know all its levels."""
    levels = values.drop_nulls().unique().sort()
    if not 0 < len(levels) <= MOST_DECLARED_LEVELS:
        raise TableError(
            f"{source}, column {values.name!r} has {len(levels):,} different values, and a "
            f"categorical sensor takes 1 to {MOST_DECLARED_LEVELS}"
        )
    return values.cast(pl.Enum(levels))
