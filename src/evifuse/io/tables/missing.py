"""Which values of a labelled table stand for no reading, and what to tell the user of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from evifuse.io.tables.cells import MISSING_MARKS
from evifuse.io.tables.sentinels import find_sentinels
from evifuse.io.tables.table import Table, list_names

Missing = dict[str, list[float | str]]


def declared_missing(
    options: Sequence[str], names: Sequence[str], select: Callable[[str], list[str]]
) -> Missing:
    """Each column's values, from options such as ``-200,ERR`` or ``glucose,insulin=0``."""
    missing: Missing = {}
    for option in options:
        columns, _, values = option.rpartition("=")
        for value in map(str.strip, values.split(",")):
            if value.lower() not in MISSING_MARKS:
                for name in select(columns) if columns else names:
                    missing.setdefault(name, []).append(_number_or_word(value))
    return missing


def turns_off_detection(options: Sequence[str]) -> bool:
    """Whether the user has said which numbers stand for no reading, or that none does."""
    values = [v.strip() for option in options for v in option.rpartition("=")[2].split(",")]
    return any(v.lower() == "none" or isinstance(_number_or_word(v), float) for v in values)


def detected_missing(readings: list[pl.Series], labels: NDArray[Any]) -> tuple[Missing, list[str]]:
    """The sentinels of each column, and notes on the like values that stay."""
    found, kept = find_sentinels(readings, labels)
    notes = [
        f"Kept {show(value)} in {list_names(names)}: it is far from the other readings, but goes "
        f"with a class. If it means no reading, give --missing {show(value)}."
        for value, names in by_value(kept).items()
    ]
    return {name: list(values) for name, values in found.items()}, notes


def missing_notes(table: Table, readings: pl.DataFrame) -> list[str]:
    """A line for each thing, other than an empty cell, that was taken for no reading."""
    counts: dict[str, dict[str, int]] = {}
    for column in readings:
        if column.null_count() > table.cells[column.name].null_count():
            typed = table.as_typed(column.name).filter(column.is_null()).rename("cell")
            for cell, count in typed.value_counts().sort("cell").iter_rows():
                counts.setdefault(cell, {})[column.name] = count
    counts.pop("", None)
    return [
        f"Took {cell!r} as no reading in {list_names(list(own))}: {sum(own.values()):,} "
        f"cell{'s' * (sum(own.values()) > 1)}."
        for cell, own in counts.items()
    ]


def by_value(missing: Mapping[str, Sequence[float | str]]) -> dict[float | str, list[str]]:
    """The columns that have each value."""
    columns: dict[float | str, list[str]] = {}
    for name, values in missing.items():
        for value in values:
            columns.setdefault(value, []).append(name)
    return columns


def show(value: float | str) -> str:
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def _number_or_word(text: str) -> float | str:
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return text
