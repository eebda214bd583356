"""Masses as dicts, JSON and data frames."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from evifuse.belief.container import MassContainer
from evifuse.belief.frame import Frame
from evifuse.runtime.arrays import Floats

Pairs = list[tuple[Any, Any]]
_SCALARS = str | int | float | None


def focal_sets(mass: MassContainer) -> list[tuple[tuple[Any, ...], Floats]]:
    """The labels and masses of each set that has mass in some row."""
    used = np.asarray(mass.values.any(axis=tuple(range(len(mass.shape)))))
    used[-1] |= not mass.values.size  # An empty batch still needs a column to have a length.
    return [
        (mass.frame.decode(int(mass.layout.masks[column])), mass.values[..., column])
        for column in np.flatnonzero(used)
    ]


def to_json(mass: MassContainer) -> str:
    """The frame, and a list of sets with their masses."""
    if others := [label for label in mass.frame if not isinstance(label, _SCALARS)]:
        raise ValueError(f"JSON cannot hold the label {others[0]!r}; use text or numbers")
    focal = [{"set": labels, "mass": values.tolist()} for labels, values in focal_sets(mass)]
    return json.dumps({"frame": mass.frame.labels, "focal": focal}, allow_nan=False)


def from_json(text: str | bytes) -> tuple[Frame, Pairs]:
    """Undo `to_json`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the text is not JSON that can be read: {error}") from None
    match document:
        case {"frame": list(labels), "focal": list(focal)} if all(
            isinstance(label, _SCALARS) for label in labels
        ):
            return Frame(labels), [_json_pair(at, entry) for at, entry in enumerate(focal)]
    raise ValueError('expected {"frame": [labels], "focal": [{"set": [labels], "mass": ...}, ...]}')


def to_dataframe(mass: MassContainer) -> Any:
    """A row for each mass and a column for each focal set."""
    import polars

    if len(mass.shape) > 1:
        raise ValueError(f"a data frame has one axis of rows, but the batch has shape {mass.shape}")
    columns, read = {}, _name_reader(mass.frame)
    for labels, values in focal_sets(mass):
        name = "*" if len(labels) == len(mass.frame) else "|".join(map(str, labels)) or "{}"
        if read(name) != labels:
            raise ValueError(f"the column name {name!r} would be ambiguous; use as_json")
        columns[name] = np.atleast_1d(values)
    return polars.DataFrame(columns)


def from_dataframe(frame: Frame, table: Any) -> Pairs:
    """Undo `to_dataframe`, for a table of any library that Narwhals knows."""
    import narwhals

    columns = narwhals.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(columns, narwhals.DataFrame):
        raise ValueError(f"expected a data frame, not a {type(table).__name__}")
    read, pairs = _name_reader(frame), []
    for column in columns.iter_columns():
        if (labels := read(str(column.name))) is None:
            raise ValueError(
                f"the column {column.name!r} does not name a set of {frame!r}; join classes with "
                "'|', and write '*' for the frame"
            )
        pairs.append((list(labels), column.to_numpy()))
    return pairs


def _json_pair(place: int, entry: Any) -> tuple[Any, Any]:
    match entry:
        case {"set": list(labels), "mass": int() | float() | list() as mass}:
            with suppress(TypeError, ValueError, OverflowError):
                return labels, np.array(mass, dtype=np.float64)
    raise ValueError(f'focal set {place} must be {{"set": [labels], "mass": number or list}}')


def _name_reader(frame: Frame) -> Callable[[str], tuple[Any, ...] | None]:
    """From a column's name to its labels, or None. A class's own name comes first."""
    by_name = {str(label): label for label in frame}
    if len(by_name) < len(frame):
        raise ValueError(f"two classes of {frame!r} read alike as text, so cannot name columns")

    def read(name: str) -> tuple[Any, ...] | None:
        if name in by_name:
            return (by_name[name],)
        if name in ("*", "{}"):
            return frame.labels if name == "*" else ()
        parts = [part if part in by_name else part.strip() for part in name.split("|")]
        return tuple(map(by_name.get, parts)) if by_name.keys() >= set(parts) else None

    return read
