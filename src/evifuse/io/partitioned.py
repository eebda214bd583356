"""Parquet as partitions, each of which any process can read alone, and fitting on them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from evifuse.io.categories import with_levels
from evifuse.io.dataset import Dataset
from evifuse.io.formats import _HIVE_NULL, _flattened, parquet_files
from evifuse.io.table import Table, TableError, list_names
from evifuse.runtime.cluster import Mapper

_PARTITION_CELLS = 1 << 22
_SAMPLE_CELLS = 1 << 22
_MOST_CLASSES = 1_000


@dataclass(frozen=True)
class Partition:
    """`rows` rows of a file from `start` on. `keys` are the columns that its folders name."""

    file: Path
    start: int
    rows: int
    keys: dict[str, str]

    def read(self) -> Table:
        try:
            cells = _scan(self.file).slice(self.start, self.rows).collect()
        except pl.exceptions.PolarsError as error:
            raise TableError(f"{self.file} cannot be read as Parquet: {error}") from None
        cells = cells.with_columns(pl.lit(value).alias(key) for key, value in self.keys.items())
        numbers = pl.int_range(self.start + 1, self.start + cells.height + 1, eager=True)
        return Table(str(self.file), _flattened(cells), numbers)


def is_parquet(path: Path) -> bool:
    """Whether this is a folder, or a file that starts as Parquet does."""
    if not path.is_file():
        return path.is_dir()
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def partitions(path: Path) -> list[Partition]:
    """A Parquet file, or a folder of them, in parts of bounded size. Only footers are read."""
    found: list[Partition] = []
    names: set[str] = set()
    for file in parquet_files(path) if path.is_dir() else [path]:
        pairs = (unquote(part).partition("=") for part in file.relative_to(path).parts[:-1])
        keys = {key: value.replace(_HIVE_NULL, "") for key, equals, value in pairs if equals}
        try:
            own = {*_scan(file).collect_schema(), *keys}
            rows = _scan(file).select(pl.len()).collect().item()
        except pl.exceptions.PolarsError as error:
            raise TableError(f"{file} cannot be read as Parquet: {error}") from None
        if not rows:
            continue
        if odd := sorted(own ^ (names := names or own)):
            raise TableError(f"{file} and the parts before it differ in {list_names(odd)}")
        step = _PARTITION_CELLS // len(own) + 1
        # A worker has a working folder of its own.
        where = file.absolute()
        found += [Partition(where, at, min(step, rows - at), keys) for at in range(0, rows, step)]
    if not found:
        raise TableError(f"{path} has no rows")
    return found


def sample_table(source: str, parts: Sequence[Partition], label: str, run: Mapper) -> Table:
    """Evenly spaced rows that show each column's role; of a small table, every row.

    The first row of each class and of each column is in it too, however rare they are.
    """
    total, width = sum(part.rows for part in parts), len(parts[0].read().names)
    step = total * width // _SAMPLE_CELLS + 1
    tables, counters = zip(*run(partial(_sample, label, step), parts), strict=True)
    offsets = np.cumsum([0, *(part.rows for part in parts[:-1])]).tolist()
    sample = Table.stacked(
        [
            replace(table, source=source, row_numbers=table.row_numbers + (offset - part.start))
            for table, part, offset in zip(tables, parts, offsets, strict=True)
        ]
    )
    if step == 1:
        return sample
    # A row counter is known by its steps of one, which the gaps in a sample would hide.
    counting = (pl.int_range(pl.len()).alias(name) for name in set.intersection(*counters))
    return replace(sample, cells=sample.cells.with_columns(counting))


@dataclass(frozen=True)
class PartitionedDataset:
    """Labelled partitions, whose columns have the roles that they were given in a sample.

    Attributes
    ----------
    parts : sequence of Partition
    columns : dict
        Whether each column of readings is categorical, in order.
    sensors : dict
    label, group : str
        The names of those columns.
    """

    parts: Sequence[Partition]
    columns: dict[str, bool]
    sensors: dict[str, list[str]]
    label: str
    group: str | None

    def like(self, sample: Dataset) -> "PartitionedDataset":
        """With the readings and sensors of `sample`."""
        columns = {name: name in sample.levels for name in sample.readings.columns}
        return replace(self, columns=columns, sensors=sample.sensors)

    def summary(self, run: Mapper) -> dict[str, Any]:
        """As `Dataset.summary`, from one pass that also checks every cell."""
        classes, groups, missing = Counter[str](), set[str](), 0
        levels = {name: set[str]() for name, is_state in self.columns.items() if is_state}
        for counts, own_groups, gaps, states in run(partial(_census, self._bare()), self.parts):
            classes.update(counts)
            groups.update(own_groups)
            missing += gaps
            for name, seen in levels.items():
                seen.update(states[name])
                if seen:  # Refuses too many levels before they fill the memory.
                    with_levels(pl.Series(name, list(seen)), "the Parquet input")
        return {
            "rows": classes.total(),
            "groups": len(groups) if self.group else None,
            "missing_cells": missing,
            "classes": dict(sorted(classes.items())),
            "sensors": self.sensors,
            "categorical": [name for name, own in self.sensors.items() if own[0] in levels],
        }

    def over(self, run: Mapper, work: Callable[..., Any]) -> Iterator[Any]:
        """Yield `work(index, X, y, groups)` of each partition, as `fit_partitions` asks."""
        return run(partial(_work_on, self._bare(), work), enumerate(self.parts))

    def _bare(self) -> "PartitionedDataset":
        """Without the list of partitions, which no worker needs."""
        return replace(self, parts=())

    def _read(self, part: Partition) -> tuple[pl.DataFrame, pl.Series, pl.Series | None]:
        table = part.read().without_empty_rows()
        states = [table.states(name) for name, is_state in self.columns.items() if is_state]
        numeric = [name for name, is_state in self.columns.items() if not is_state]
        readings = pl.DataFrame([*(table.numbers(numeric) if numeric else ()), *states])
        groups = None if self.group is None else table.text(self.group, "group")
        return readings[list(self.columns)], table.text(self.label, "label"), groups


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)


def _sample(label: str, step: int, part: Partition) -> tuple[Table, set[str]]:
    """Some rows of a partition, and its columns that count up by one."""
    table = part.read().without_empty_rows()
    firsts = table.text(table.find(label), "label").is_first_distinct().arg_true()
    filled = table.cells.select(pl.all().is_not_null().arg_max()).row(0)
    chosen = {*range(0, table.cells.height, step), *firsts[:_MOST_CLASSES], *filled} - {None}
    rows = pl.Series(sorted(chosen), dtype=pl.Int64)
    counters = {c.name for c in table.cells if c.dtype.is_numeric() and (c.diff() == 1).all()}
    return replace(table, cells=table.cells[rows], row_numbers=table.row_numbers[rows]), counters


def _census(data: PartitionedDataset, part: Partition) -> tuple[Any, ...]:
    readings, labels, groups = data._read(part)
    return (
        dict(labels.rename("label").value_counts().iter_rows()),
        [] if groups is None else groups.unique().to_list(),
        sum(readings.null_count().row(0)),
        {c.name: c.drop_nulls().unique().to_list() for c in readings if c.dtype == pl.String},
    )


def _work_on(
    data: PartitionedDataset, work: Callable[..., Any], numbered: tuple[int, Partition]
) -> Any:
    readings, labels, groups = data._read(numbered[1])
    return work(
        numbered[0], readings, _as_array(labels), None if groups is None else _as_array(groups)
    )


def _as_array(text: pl.Series) -> Any:
    """NumPy text, without making a Python string for each row."""
    distinct = text.unique()
    return distinct.to_numpy().astype(str)[text.cast(pl.Enum(distinct)).to_physical().to_numpy()]
