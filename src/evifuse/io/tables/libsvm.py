"""Read LIBSVM's sparse text, ``label index:value ...``, in which an absent value is zero."""

import io
import re
from collections.abc import Sequence

import polars as pl

from evifuse.io.tables.table import Table, TableError

_PAIR = r"[ \t]++(?:qid|0|[1-9]\d*+):[-+.\w]++"
_FIRST = rf"[-+.,\de]++(?:{_PAIR})++[ \t]*+(?:#.*+)?(?:\n|\Z)"
START = re.compile(rf"(?:(?:#.*+|[-+.\d]*+[ \t]*+)\n)*+{_FIRST}")
_MOST_CELLS = 1 << 28


def libsvm_table(text: str, source: str, wanted: Sequence[str] = ()) -> Table:
    """The columns ``label``, ``feature1`` and so on, and ``group`` if the rows have a ``qid``.

    A `wanted` feature that no row mentions is there too, as zeros.
    """
    from sklearn.datasets import load_svmlight_file

    try:
        X, y, queries = load_svmlight_file(
            io.BytesIO(text.encode()), zero_based=True, query_id=True
        )
    except (ValueError, OverflowError) as error:
        raise TableError(f"{source} cannot be read as LIBSVM: {error}") from None
    known = [int(name[7:]) for name in wanted if re.fullmatch(r"feature\d+", name)]
    first, width = min(X.indices.min(initial=1), 1, *known), max([X.shape[1] - 1, *known]) + 1
    if max(len(y), 1 << 10) * width > _MOST_CELLS:
        raise TableError(f"{source} is too large as a table: {len(y):,} rows of {width:,} columns")
    X.resize(len(y), width)
    names = [f"feature{at}" for at in range(first, width)]
    columns = dict(zip(names, X[:, first:].toarray().T, strict=True))
    groups = {"group": queries} if len(queries) == len(y) else {}
    lines = [at for at, line in enumerate(text.split("\n"), 1) if line.partition("#")[0].strip()]
    return Table(source, pl.DataFrame({"label": y, **columns, **groups}), pl.Series(lines))
