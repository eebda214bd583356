"""Write result tables without harming an input or a spreadsheet's user."""

import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from evifuse.io.atomic import replacing

_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$"


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a path that is an input or that cannot be a file."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of this command; write to another file")


def write_csv(table: pl.DataFrame, path: Path | None = None) -> None:
    """Write UTF-8 CSV atomically to `path`, or else to standard output. Lists become JSON."""
    lists = [name for name, dtype in table.schema.items() if dtype == pl.List]
    table = table.with_columns(_kept_as_text(pl.col(pl.String)), *map(_as_json, lists))
    table.columns = pl.select(_kept_as_text(pl.lit(pl.Series(table.columns)))).to_series().to_list()
    if path is None:
        for at, rows in enumerate(table.iter_slices()):
            sys.stdout.buffer.write(rows.write_csv(include_header=at == 0).encode())
        return
    with replacing(path) as temporary:
        table.write_csv(temporary)


def _as_json(column: str) -> pl.Expr:
    wrapped = pl.struct(x=column).struct.json_encode()
    return wrapped.str.strip_prefix('{"x":').str.strip_suffix("}").alias(column)


def _kept_as_text(cell: pl.Expr) -> pl.Expr:
    """Put an apostrophe before what a spreadsheet would run; a signed number needs none."""
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_HARMLESS)
    return pl.when(runs).then(cell.str.replace("^", "'")).otherwise(cell)
