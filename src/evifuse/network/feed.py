"""A node's input: one sensor's readings, from JSON lines or from a table."""

import time
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from evifuse.io.tables.read import read_stream
from evifuse.io.tables.table import Table, TableError, list_names
from evifuse.network.log_replay import line_batches
from evifuse.network.messages import LONGEST_NAME, RefusalError, parse, seconds
from evifuse.network.sensor_node import Node, TimelineNode
from evifuse.network.settings import Settings

_BATCH_ROWS = 1024


class NodeInput(NamedTuple):
    """Without a `time`, it is dated when it is sent."""

    entity: str
    time: float | None
    values: list[float | None]


class Feed:
    """Reads for `node`. `entity` serves input that names none; `on_refusal` gets a line number."""

    def __init__(
        self, node: Node, entity: str | None, on_refusal: Callable[[int, RefusalError], None]
    ) -> None:
        self._node, self._entity, self._on_refusal = node, entity, on_refusal

    def read(self, stream: BufferedReader, source: str) -> Iterator[list[NodeInput]]:
        """Batches of JSON lines as soon as they are written, or of a table once it has ended."""
        start = stream.peek().removeprefix(b"\xef\xbb\xbf")
        if not start.strip() or any(line.lstrip().startswith(b"{") for line in start.splitlines()):
            yield from self._lines(stream)
            return
        yield from self._rows(read_stream(stream, source).without_empty_rows())

    def messages(
        self, batches: Iterable[list[NodeInput]], rate: float | None = None, named: bool = False
    ) -> Iterator[list[tuple[str, bytes]]]:
        """Entities and their messages, at most `rate` a second; `named` as a log needs them."""
        size = _BATCH_ROWS if rate is None else int(min(rate / 100 + 1, _BATCH_ROWS))
        due = time.monotonic()
        for batch in batches:
            due = max(due, time.monotonic() - 0.1)
            for start in range(0, len(batch), size):
                entities, times, rows = zip(*batch[start : start + size], strict=True)
                if rate is not None:
                    time.sleep(max(due - time.monotonic(), 0))
                    due += len(rows) / rate
                dated = [time.time() if moment is None else moment for moment in times]
                table = np.array(rows, float)
                yield self._node.addressed(table, dated, entities, named)

    def _lines(self, stream: BufferedReader) -> Iterator[list[NodeInput]]:
        numbers, longest = count(1), Settings.max_message_bytes
        for lines in line_batches(stream, longest):
            readings = []
            for line, number in zip(lines, numbers, strict=False):
                try:
                    message = parse(line, longest) if line.strip() else None
                    if message is None or message.sensor not in (None, self._node.part.sensor):
                        continue
                    if message.values is None:
                        raise RefusalError("malformed", "it has no values")
                    entity = self._entity if message.entity is None else message.entity
                    readings.append(self._reading(entity, message.time, message.values))
                except RefusalError as refusal:
                    self._on_refusal(number, refusal)
            yield readings

    def _rows(self, table: Table) -> Iterator[list[NodeInput]]:
        part = self._node.part
        found = {
            name: table.named(name) or table.named(name.removeprefix(f"{part.sensor}."))
            for name in part.columns
        }
        if absent := [name for name, column in found.items() if column is None]:
            raise TableError(f"{table.source} lacks the sensor's {list_names(absent)}")
        columns = [column for column in found.values() if column]
        table = table.without({columns[at]: own for at, own in part.missing_values.items()})
        cells = (
            table.numbers(columns, units={columns[at]: unit for at, unit in part.units.items()})
            if part.levels is None
            else table.states(columns[0], part.levels).to_frame()
        )
        entity, clock = table.named("entity"), table.named("time")
        # A timeline's rows follow one another, so they are not an entity each.
        over_time = isinstance(self._node, TimelineNode)
        if isinstance(self._node, TimelineNode):
            entity = entity or (None if self._entity else table.named("recording"))
            if not (clock := table.named(self._node.clock) or clock):
                raise TableError(f"{table.source} lacks the column 'time', which a timeline needs")
        entities = table.text(entity, "entity") if entity else None
        times = table.text(clock, "time") if clock else None
        for start in range(0, cells.height, _BATCH_ROWS):
            readings = []
            for row, values in enumerate(cells.slice(start, _BATCH_ROWS).rows(), start):
                try:
                    unnamed = self._entity or (1 if over_time else row + 1)
                    name = unnamed if entities is None else entities[row]
                    moment = None if times is None else _number_or_text(times[row])
                    readings.append(self._reading(name, moment, list(values)))
                except RefusalError as refusal:
                    self._on_refusal(table.row_numbers[row], refusal)
            yield readings

    def _reading(
        self, entity: str | int | None, moment: float | str | None, values: Any
    ) -> NodeInput:
        if entity is None:
            raise RefusalError("malformed", "it has no entity; add one, or give --entity")
        if len(str(entity)) > LONGEST_NAME:
            raise RefusalError("malformed", f"an entity has at most {LONGEST_NAME} characters")
        numbers = self._node.decoder.readings(values) or [None] * len(self._node.part.columns)
        return NodeInput(str(entity), None if moment is None else seconds(moment), numbers)


def _number_or_text(cell: str) -> float | str:
    try:
        return float(cell) if np.isfinite(float(cell)) else cell
    except ValueError:
        return cell
