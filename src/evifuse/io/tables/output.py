"""Write result tables, a batch at a time, without harming an input or a spreadsheet's user."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from evifuse.io.atomic import replacing

_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$"
_SUFFIXES = {"": "csv", "txt": "csv", "pq": "parquet", "ndjson": "jsonl"}

Batches = Iterator[pl.DataFrame]


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a path that is or lies in an input, or cannot be a file."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    # A link in an input folder is read with that folder, wherever it leads.
    folders = {*path.resolve().parents, *(path.parent.resolve() / path.name).parents}
    for source in filter(Path.exists, inputs):
        files = source.rglob("*") if source.is_dir() else [source]
        if source.is_dir() and any(map(source.samefile, filter(Path.exists, folders))):
            raise ValueError(f"{path} is inside the input {source}; write to another folder")
        if path.exists() and any(map(path.samefile, filter(Path.exists, files))):
            raise ValueError(f"{path} is an input of this command; write to another file")


def output_format(path: Path | None, asked: str | None = None) -> str:
    """The format that is asked for, or else the one that the suffix names, or else CSV."""
    named = asked or (path.suffix[1:] if path else "")
    if (found := _SUFFIXES.get(named.lower(), named.lower())) not in _WRITERS:
        raise ValueError(f"cannot write {named!r} files; give --format {'|'.join(_WRITERS)}")
    if found == "parquet" and path is None and sys.stdout.isatty():
        raise ValueError("Parquet is not text, so it cannot go to the screen; give --output")
    return found


def write_batches(
    batches: Iterable[pl.DataFrame], path: Path | None = None, format: str | None = None
) -> None:
    """Write batches with the same columns, in order: atomically to `path`, or to standard output.

    Nothing is written before the first batch has come, so an early error leaves no half output.
    """
    write, rest = _WRITERS[output_format(path, format)], iter(batches)
    if (first := next(rest, None)) is None:
        raise ValueError("there are no rows to write")
    if path is None:
        write(chain([first], rest), sys.stdout.buffer)
        return
    with replacing(path) as temporary, temporary.open("wb") as file:
        write(chain([first], rest), file)


def _write_delimited(separator: str, batches: Batches, file: IO[bytes]) -> None:
    for at, batch in enumerate(batches):
        nested = [_as_json(column) for column in batch if column.dtype.is_nested()]
        text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
        table = batch.with_columns(_kept_as_text(text)).with_columns(nested)
        table.columns = list(pl.select(_kept_as_text(pl.lit(pl.Series(batch.columns)))).to_series())
        file.write(table.write_csv(include_header=at == 0, separator=separator).encode())


def _write_parquet(batches: Batches, file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(batches).to_arrow()
    # Looking for repeats among floats costs more than all the rest of the writing.
    repeating = [field.name for field in first.schema if field.type != "double"]
    with ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], map(pl.DataFrame.to_arrow, batches)):
            if changed := [new.name for new in table.schema if new not in first.schema]:
                raise ValueError(f"column {changed[0]!r} changes its type; write CSV or JSON lines")
            writer.write_table(table)


def _write_json_lines(batches: Batches, file: IO[bytes]) -> None:
    file.writelines(batch.write_ndjson().encode() for batch in batches)


def _write_json(batches: Batches, file: IO[bytes]) -> None:
    file.write(b"[")
    for at, batch in enumerate(batch for batch in batches if batch.height):
        objects = batch.write_ndjson().encode().rstrip().replace(b"\n", b",\n")
        file.write((b",\n" if at else b"\n") + objects)
    file.write(b"\n]\n")


def _as_json(column: pl.Series) -> pl.Series:
    wrapped = column.to_frame("x").to_struct("x").struct.json_encode()
    return wrapped.str.strip_prefix('{"x":').str.strip_suffix("}").alias(column.name)


def _kept_as_text(cell: pl.Expr) -> pl.Expr:
    """Put an apostrophe before what a spreadsheet would run; a signed number needs none."""
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_HARMLESS)
    return pl.when(runs).then(cell.str.replace("^", "'")).otherwise(cell)


_WRITERS: dict[str, Callable[[Batches, IO[bytes]], None]] = {
    "csv": partial(_write_delimited, ","),
    "tsv": partial(_write_delimited, "\t"),
    "parquet": _write_parquet,
    "jsonl": _write_json_lines,
    "json": _write_json,
}
