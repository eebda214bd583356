"""Predict on a table that comes in batches or partitions, in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from evifuse.io.tables.formats import typed_name
from evifuse.io.tables.parquet import Partition, is_parquet
from evifuse.io.tables.read import ReadOptions, read_batches
from evifuse.io.tables.roles import numeric_columns, readings_for, select_columns
from evifuse.io.tables.table import Table, name_key
from evifuse.prediction.predictor import Predictor
from evifuse.runtime.cluster import Mapper
from evifuse.runtime.threads import ahead

_JOINED_ROWS = 100_000


@dataclass(frozen=True)
class Predicted:
    """One batch's output, what to tell the user of it, and how many empty rows it had."""

    rows: pl.DataFrame
    notes: list[str]
    skipped: int


def predict_file(
    predictor: Predictor, path: Path, options: ReadOptions, keep: Sequence[str]
) -> Iterator[Predicted]:
    """Read, predict and hand over at once, each a batch apart. `keep` selects columns to copy."""
    numeric = numeric_columns(predictor.model)
    if keep and not path.is_file():
        numeric = []  # A pipe cannot be read twice, so any column may turn out to be kept.
    elif keep:
        kept = set(map(name_key, _selected(next(read_batches(path, options)), keep)))
        numeric = [name for name in numeric if name_key(name) not in kept]
    batches = ahead(read_batches(path, options, numeric))
    return _predict_tables(predictor, batches, keep, is_parquet(path))


def predict_joined(predictor: Predictor, table: Table, keep: Sequence[str]) -> Iterator[Predicted]:
    """Predict on a table that is in memory already, and whose notes have been given."""
    rows = (slice(at, at + _JOINED_ROWS) for at in range(0, table.cells.height, _JOINED_ROWS))
    batches = (
        replace(table, cells=table.cells[own], row_numbers=table.row_numbers[own], notes=())
        for own in rows
    )
    return _predict_tables(predictor, batches, [table.key, *keep] if table.key else keep, False)


def _predict_tables(
    predictor: Predictor, tables: Iterable[Table], keep: Sequence[str], typed: bool
) -> Iterator[Predicted]:
    """Kept columns are text, unless the file is `typed` and so the same in every batch."""
    rest = iter(tables)
    first = next(rest)
    work = partial(_predict, predictor, _selected(first, keep), typed)
    return ahead(map(work, chain([first], rest)))


def predict_partitions(
    predictor: Predictor, parts: Sequence[Partition], keep: Sequence[str], run: Mapper
) -> Iterator[Predicted]:
    """Each worker reads its own partitions, so only the predictions travel."""
    kept = _selected(parts[0].read(), keep) if keep else []
    return run(partial(_predict_partition, predictor, kept), parts)


def _predict_partition(predictor: Predictor, kept: list[str], part: Partition) -> Predicted:
    return _predict(predictor, kept, True, part.read())


def _predict(predictor: Predictor, kept: list[str], typed: bool, batch: Table) -> Predicted:
    # In a table of readings alone, an empty row is an observation that every sensor missed.
    alone = len(batch.names) <= predictor.model.n_features_in_
    table = batch if alone else batch.without_empty_rows()
    skipped = batch.cells.height - table.cells.height
    if table.cells.is_empty():
        return Predicted(pl.DataFrame(), list(table.notes), skipped)
    readings, notes = readings_for(predictor.model, table)
    results = predictor(readings)
    copies = []
    for name in kept:
        cells = table.cells[name]
        if not typed or cells.dtype in (pl.Binary, pl.Duration, pl.Null):
            cells = table.as_typed(name).replace("", None)
        copies.append(cells)
    return Predicted(beside(pl.DataFrame(copies), results), [*table.notes, *notes], skipped)


def beside(copied: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """The input's columns and then the results, which keep their names if any clash."""
    copies = []
    for cells in copied:
        name = cells.name
        while name in results.columns or (name != cells.name and name in copied.columns):
            name = f"input.{name}"
        copies.append(cells.alias(typed_name(name)))
    return pl.DataFrame([*copies, *results])


def _selected(table: Table, keep: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for text in keep for name in select_columns(table, text)))
