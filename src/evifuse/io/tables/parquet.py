"""Read Parquet, a file or a folder of them, in partitions that any process can read alone."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import polars as pl

from evifuse.io.tables.formats import flattened, literal_names
from evifuse.io.tables.pandas_parquet import needs_arrow, read_rows
from evifuse.io.tables.stacking import files_in
from evifuse.io.tables.table import Table, TableError, list_names

MAGIC = b"PAR1"
_BATCH_CELLS = 1 << 21
_PARTITION_CELLS = 1 << 22
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Partition:
    """`rows` rows of a file from `start` on. `keys` are the columns that its folders name."""

    file: Path | IO[bytes]
    source: str
    start: int
    rows: int
    keys: dict[str, str]

    def read(self) -> Table:
        with _naming(self.source):
            cells = _read(self.file, self.start, self.rows)
            cells = cells.with_columns(pl.lit(value).alias(key) for key, value in self.keys.items())
            numbers = pl.int_range(self.start + 1, self.start + cells.height + 1, eager=True)
            return Table(self.source, literal_names(flattened(cells)), numbers)


def is_parquet(path: Path) -> bool:
    """Whether this is a folder with Parquet files, or a file that starts as Parquet does."""
    if not path.is_file():
        return path.is_dir() and bool(_files(path))
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def partitions(path: Path, cells: int | None = None) -> list[Partition]:
    """A file, or a folder of them, in parts of about so many `cells`. Only footers are read.

    A folder named ``label=01`` gives its parts that column.
    """
    found: list[Partition] = []
    names: set[str] = set()
    for file in _files(path) if path.is_dir() else [path]:
        pairs = (unquote(part).partition("=") for part in file.relative_to(path).parts[:-1])
        keys = {key: value.replace(_HIVE_NULL, "") for key, equals, value in pairs if equals}
        # A worker has a working folder of its own.
        own, parts = _split(file.absolute(), str(file), keys, cells or _PARTITION_CELLS)
        if parts and (odd := sorted(own ^ (names := names or own))):
            raise TableError(f"{file} and the parts before it differ in {list_names(odd)}")
        found += parts
    if not found:
        raise TableError(f"{path} has no rows")
    return found


def parquet_batches(origin: Path | IO[bytes], source: str) -> Iterator[Table]:
    """The partitions in order, with their rows numbered through."""
    if isinstance(origin, Path):
        parts = partitions(origin, _BATCH_CELLS)
    else:
        on_disk = isinstance(origin, io.BufferedReader | io.BufferedRandom)
        file = origin if on_disk else io.BytesIO(origin.read())
        _, parts = _split(file, source, {}, _BATCH_CELLS)
    done = 0
    for part in parts:
        batch = part.read()
        yield replace(batch, source=source, row_numbers=batch.row_numbers + (done - part.start))
        done += part.rows


def _files(folder: Path) -> list[Path]:
    return [f for f in files_in(folder) if f.suffix.lower() in (".parquet", ".parq", ".pq")]


def _split(
    file: Path | IO[bytes], source: str, keys: dict[str, str], cells: int
) -> tuple[set[str], list[Partition]]:
    """The names of a file's columns, and its partitions."""
    from pyarrow.parquet import read_metadata

    with _naming(source):
        rows = read_metadata(file).num_rows
        names = {*flattened(_read(file, 0, 0)).columns, *keys}
    step = cells // max(len(names), 1) + 1
    starts = range(0, rows, step)
    return names, [Partition(file, source, at, min(step, rows - at), keys) for at in starts]


def _read(file: Path | IO[bytes], start: int, rows: int) -> pl.DataFrame:
    from pyarrow.parquet import read_schema

    if needs_arrow(read_schema(file)):
        return read_rows(file, start, rows)
    if not isinstance(file, Path):
        file.seek(0)
    return pl.scan_parquet(file, glob=False, hive_partitioning=False).slice(start, rows).collect()


@contextmanager
def _naming(source: str) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        ArrowException,
        OSError,
        ValueError,
    ) as error:
        raise TableError(f"{source} cannot be read as Parquet: {error}") from None
