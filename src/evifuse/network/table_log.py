"""A table as the messages that its sensors would have sent."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from evifuse.io.tables.roles import readings_for
from evifuse.io.tables.table import Table, TableError
from evifuse.models import text
from evifuse.models.base import SensorClassifier
from evifuse.models.part import SensorPart
from evifuse.network.messages import LONGEST_NAME, RefusalError, seconds
from evifuse.network.sensor_node import Node, node_parts

_BLOCK_CELLS = 500_000


def table_log(
    model: SensorClassifier,
    table: Table,
    *,
    entity: str | None = None,
    time: str | None = None,
    masses: bool = False,
) -> tuple[Iterator[bytes], list[str]]:
    """Blocks of JSON lines, a line for each row and sensor, and notes on what was left out.

    An absent sensor says that it is unavailable, so that no row inherits an earlier row's reading.

    Parameters
    ----------
    entity : str, optional
        The column of entities. By default each row is its own, numbered from 1.
    time : str, optional
        The column of times. By default an entity's rows are a second apart, from 0.
    masses : bool
        Write what each sensor's node would send, and not its readings.
    """
    parts = SensorPart.all_of(model)  # It refuses a timeline model, whose rows are not entities.
    parts = node_parts(model) if masses else parts
    found, notes = readings_for(model, table)
    readings = (
        found
        if isinstance(found, pl.DataFrame)
        else pl.DataFrame(found.tolist(), orient="row", infer_schema_length=None)
    )
    if readings.height < table.cells.height:
        table = table.without_empty_rows()
    entities = _entities(table, entity)
    times = _times(table, time, entities)
    nodes = [Node(part) for part in parts]
    write = _reports if masses else _readings

    def blocks() -> Iterator[bytes]:
        step = _BLOCK_CELLS // readings.width + 1
        for start in range(0, readings.height, step):
            rows = slice(start, start + step)
            when, who = times[rows].to_list(), entities[rows].to_list()
            by_sensor = [
                write(node, readings[rows][:, own], when, who)
                for node, own in zip(nodes, model.sensors_.values(), strict=True)
            ]
            yield b"\n".join(chain.from_iterable(zip(*by_sensor, strict=True))) + b"\n"

    return blocks(), notes


def _readings(
    node: Node, readings: pl.DataFrame, times: Sequence[float], entities: Sequence[Any]
) -> list[bytes]:
    absent = readings.fill_nan(None).select(pl.all_horizontal(pl.all().is_null())).to_series()
    sensor, encode = node.part.sensor, msgspec.json.encode
    numeric = node.part.levels is None  # "unavailable" may be one of a categorical sensor's states.
    return [
        encode(
            {
                "entity": name,
                "sensor": sensor,
                "time": time,
                "values": "unavailable" if gap and numeric else row,
            }
        )
        for name, time, gap, row in zip(entities, times, absent, readings.rows(), strict=True)
    ]


def _reports(
    node: Node, readings: pl.DataFrame, times: Sequence[float], entities: Sequence[Any]
) -> list[bytes]:
    if (levels := node.part.levels) is not None:
        return node.messages(text.encode(readings.to_series().to_list(), levels), times, entities)
    return node.messages(readings.to_numpy(), times, entities)


def _entities(table: Table, column: str | None) -> pl.Series:
    if column is None:
        return pl.int_range(1, table.cells.height + 1, eager=True)
    names = table.text(table.find(column), "entity")
    if len(long := (names.str.len_chars() > LONGEST_NAME).arg_true()):
        raise _cell_error(table, names, long[0], f"an entity has at most {LONGEST_NAME} characters")
    return names


def _times(table: Table, column: str | None, entities: pl.Series) -> pl.Series:
    if column is None:
        return entities.to_frame("name").select(pl.int_range(pl.len()).over("name")).to_series()
    typed = table.text(table.find(column), "time")
    if not table.non_numeric([typed.name]):
        numbers = table.numbers([typed.name]).to_series()
        if len(missing := numbers.is_null().arg_true()):
            raise _cell_error(table, typed, missing[0], "the time is missing")
        return numbers
    times: list[float] = []
    try:
        for cell in typed:
            times.append(seconds(cell))
    except RefusalError as refusal:
        raise _cell_error(table, typed, len(times), refusal.detail) from None
    return pl.Series(times)


def _cell_error(table: Table, column: pl.Series, row: int, cause: str) -> TableError:
    return TableError(
        f"{table.source}, row {table.row_numbers[row]}, column {column.name!r}: {cause}"
    )
