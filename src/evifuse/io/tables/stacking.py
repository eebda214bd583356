"""Put files with the same columns end to end, each as a group."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from evifuse.io.tables.table import Table, TableError, list_names, name_key

_TABLE_NAME = re.compile(
    r"(?!readme|licen[cs]e).*\.(csv|tsv|tab|txt|dat|data|log|lvm|asc|jsonl|ndjson|xls[xmb]?|ods"
    r"|arff|mat|libsvm|svm|\d+)(\.gz)?",
    re.IGNORECASE,
)


def files_in(folder: Path) -> list[Path]:
    """The files in a folder and below it that are not hidden, with part 2 before part 10."""
    files = [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def tables_in(folder: Path) -> tuple[list[Path], tuple[str, ...]]:
    """The files whose names say that they are tables, and a note of any others."""
    files = files_in(folder)
    if not (tables := [file for file in files if _TABLE_NAME.fullmatch(file.name)]):
        raise TableError(f"{folder} is a folder with no tables in it, such as .csv or .parquet")
    others = [file.name for file in files if not _TABLE_NAME.fullmatch(file.name)]
    note = f"{folder}: left out {list_names(others)} (not named as tables are)."
    return tables, (note,) if others else ()


def grouped_batches(
    paths: Sequence[Path], read: Callable[[Path], Iterable[Table]]
) -> Iterator[Table]:
    """Each file's batches, with the first file's columns, and its name in the column ``group``."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise TableError("a file is given twice, so its rows would be tested on themselves")
    root = os.path.commonpath([path.absolute().parent for path in paths])
    first: Table | None = None
    for path in paths:
        for batch in read(path):
            notes, first = batch.notes, first or batch
            cells = _like(first, batch) if batch.source != first.source else batch.cells
            if len(paths) > 1:
                own = first.named("group")
                if batch is first:
                    groups = f"grouped by their column {own!r}" if own else "each as a group"
                    notes += (f"Stacked {len(paths):,} files, {groups}; --id joins them instead.",)
                if not own:
                    name = str(path.absolute().relative_to(root))
                    cells = cells.with_columns(group=pl.lit(name))
            yield replace(batch, cells=cells, notes=notes)


def stacked_files(batches: Sequence[Table], source: str) -> Table:
    """The batches as one table, whose errors still name the file and its own row."""
    if len({batch.decimal_comma for batch in batches}) > 1:
        batches = [
            replace(b, cells=pl.DataFrame(with_points(b, n) for n in b.names), decimal_comma=False)
            for b in batches
        ]
    offsets: dict[str, int] = {}
    numbered, last = [], 0
    for batch in batches:
        rows = batch.row_numbers + offsets.setdefault(batch.source, last)
        numbered.append(replace(batch, row_numbers=rows))
        last = rows[-1]
    return replace(Table.stacked(numbered), source=source, files=tuple(offsets.items()))


def with_points(table: Table, name: str) -> pl.Series:
    """Each file has its own decimal mark, which a table made of several would not know."""
    cells = table.cells[name]
    if not table.decimal_comma or cells.str.contains(".", literal=True).any():
        return cells
    return cells.str.replace(r"^([+-]?\d*),(\d+([eE][+-]?\d+)?)$", "${1}.${2}")


def _like(first: Table, batch: Table) -> pl.DataFrame:
    """The batch's cells, with the order and the spelling of the first file's columns."""
    ours, theirs = ({name_key(name) for name in table.names} for table in (first, batch))
    if odd := [n for n in first.names + batch.names if name_key(n) not in ours & theirs]:
        raise TableError(
            f"{batch.source} and {first.source} differ in the columns {list_names(odd)}, so they "
            "cannot be stacked; to join them on an id column, name it with --id"
        )
    for name, unit in first.header_units.items():
        if unit and (other := batch.header_units.get(batch.find(name))) and other != unit:
            raise TableError(
                f"{batch.source}, column {name!r}: mixed units: it is in {other!r}, but in "
                f"{unit!r} in {first.source}; convert them to one"
            )
    return pl.DataFrame([batch.cells[batch.find(name)].alias(name) for name in first.names])
