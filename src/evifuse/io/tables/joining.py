"""Join one file per sensor into one table."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from evifuse.io.tables.parquet import is_parquet
from evifuse.io.tables.read import read_files, read_table
from evifuse.io.tables.read_options import ReadOptions
from evifuse.io.tables.stacking import tables_in, with_points
from evifuse.io.tables.table import Table, TableError, name_key

_COMMON_NAMES = ("label", "group", "split")


def read_joined(
    paths: Sequence[Path],
    key: str | None,
    options: ReadOptions | None = None,
    common: Sequence[str] = (),
) -> Table:
    """Join files on their `key` column, in memory. With no `key` they are stacked.

    There is a row for each id, in order of first appearance, and a file that lacks the id has
    missing readings there. The column ``x`` of ``radar.csv`` becomes ``radar.x``, unless its name
    has a dot already. ``label``, ``group``, ``split`` and the `common` columns keep their names,
    and the files that have them must agree.
    """
    if key is None:
        return read_files(paths, options)
    notes: list[str] = []
    if len(paths) == 1 and paths[0].is_dir() and not is_parquet(paths[0]):
        paths, left_out = tables_in(paths[0])
        notes += left_out
    tables = [read_table(path, options).without_empty_rows() for path in paths]
    keys = [_ids(table, key) for table in tables]
    ids = pl.concat(keys).unique(maintain_order=True)
    columns = {name_key(ids.name): ids}
    shared = set(map(name_key, [*_COMMON_NAMES, *common]))
    notes += [note for table in tables for note in table.notes]
    nominal = []
    for path, table, own in zip(paths, tables, keys, strict=True):
        if not own.is_in(keys[0].implode()).any():
            raise TableError(
                f"{table.source} shares no id with {tables[0].source}: "
                f"its ids are like {own[0]!r}, not {keys[0][0]!r}"
            )
        if absent := len(ids) - len(own):
            notes.append(f"{table.source} lacks {absent:,} of the {len(ids):,} ids.")
        rows = ids.replace_strict(own, pl.int_range(len(own), eager=True), default=None)
        sensor = Path(path.name.removesuffix(".gz")).stem.replace(".", "_")
        for name in (name for name in table.names if name != own.name):
            if name_key(name) in shared:
                values = table.as_typed(name).replace("", None).gather(rows)
                columns[name_key(name)] = _agreed(columns.get(name_key(name)), values, ids, table)
                continue
            full = name if "." in name or len(paths) == 1 else f"{sensor}.{name}"
            if name_key(full) in columns:
                raise TableError(f"{table.source}: another file also has the column {full!r}")
            columns[name_key(full)] = with_points(table, name).gather(rows).alias(full)
            nominal += [full] if name in table.nominal else []
    return Table(
        " + ".join(table.source for table in tables),
        pl.DataFrame(list(columns.values())),
        pl.int_range(1, len(ids) + 1, eager=True),
        notes=tuple(notes),
        nominal=tuple(nominal),
        key=ids.name,
    )


def _ids(table: Table, key: str) -> pl.Series:
    ids = table.text(table.find(key), "id")
    if ids.is_empty():
        raise TableError(f"{table.source} has a header but no rows")
    if len(again := (~ids.is_first_distinct()).arg_true()):
        first = table.row_numbers.filter(ids == ids[again[0]])[0]
        raise table.cell_error(again, ids.name, f"the id {ids[again[0]]!r} is in row {first} too")
    return ids


def _agreed(before: pl.Series | None, values: pl.Series, ids: pl.Series, table: Table) -> pl.Series:
    if before is None:
        return values
    if len(clash := (before != values).arg_true()):
        row = clash[0]
        raise TableError(
            f"{table.source}, id {ids[row]!r}, column {values.name!r}: {values[row]!r} "
            f"contradicts {before[row]!r} in an earlier file"
        )
    return before.fill_null(values)
