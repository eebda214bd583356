"""Read a MATLAB file: the arrays that have an entry for each observation, side by side."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evifuse.io.tables.table import Table, TableError, list_names

MAGIC = b"MATLAB "
_MOST_CELLS = 1 << 28


def matlab_table(file: IO[bytes], source: str) -> Table:
    """A vector is a column. Of several matrices each is a sensor; of one, each column is."""
    from scipy.io import loadmat

    try:
        with warnings.catch_warnings(action="error"):  # SciPy only warns of a damaged variable.
            variables = loadmat(cast(Any, file), spmatrix=False)
    except NotImplementedError:
        raise TableError(f"{source} is a MATLAB 7.3 file; save it with the option -v7") from None
    except Exception as error:  # Damage surfaces as almost any type.
        raise TableError(f"{source} cannot be read as a MATLAB file: {error}") from None
    named = [(name, value) for name, value in variables.items() if not name.startswith("__")]
    found = dict(pair for name, value in named for pair in _arrays(name, value, source))
    arrays = {name: array for name, array in found.items() if array is not None}
    if not arrays:
        raise TableError(f"{source} has no vector or matrix; save a table with writetable")
    rows = _count_rows(list(arrays.values()))
    arrays = {n: a if len(a) == rows else a.T for n, a in arrays.items() if rows in a.shape}
    dot = "." if sum(array.shape[1] > 1 for array in arrays.values()) > 1 else "_"
    columns = [
        pl.Series(name if array.shape[1] == 1 else f"{name}{dot}{at}", values)
        for name, array in arrays.items()
        for at, values in enumerate(array.T, 1)
    ]
    if repeated := [name for name, n in Counter(c.name for c in columns).items() if n > 1]:
        raise TableError(f"{source}: more than one column is named {list_names(repeated)}")
    others = [name for name in found if name not in arrays]
    note = f"{source}: left out {list_names(others)} (no vector or matrix of {rows:,} rows)."
    numbers = pl.int_range(1, rows + 1, eager=True)
    return Table(source, pl.DataFrame(columns), numbers, notes=(note,) if others else ())


def _arrays(name: str, value: Any, source: str) -> Iterator[tuple[str, NDArray[Any] | None]]:
    """Each matrix in a variable and in its cells or fields; None for what is no matrix."""
    if hasattr(value, "toarray"):
        if value.shape[0] * value.shape[1] > _MOST_CELLS:
            raise TableError(f"{source}: {name!r} has more than {_MOST_CELLS:,} cells")
        value = value.toarray()
    if type(value) is not np.ndarray or not value.size or value.ndim > 2:
        yield name, None
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _arrays(f"{name}_{field}", value[field].item(), source)
    elif value.dtype.kind == "U":
        yield name, np.char.strip(value).reshape(len(value), -1)
    elif value.dtype.kind in "biuf":
        yield name, value.astype(value.dtype.newbyteorder("="), copy=False)
    elif value.dtype != object:
        yield name, None
    elif all(type(cell) is np.ndarray and cell.size <= 1 for cell in value.flat):
        words = [str(cell.item()) if cell.size else "" for cell in value.flat]
        yield name, np.array(words).reshape(value.shape)
    else:
        for at, cell in enumerate(value.flat, 1):
            yield from _arrays(f"{name}{at}", cell, source)


def _count_rows(arrays: list[NDArray[Any]]) -> int:
    """The length that most of the data share, since observations may run down or across."""
    cells = Counter[int]()
    for array in arrays:
        cells.update(dict.fromkeys(array.shape, array.size))
    return max(cells, key=lambda length: (cells[length], length))
