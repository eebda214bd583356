"""Check a message against a timeline model, and reduce it to the cells of one row."""

from collections.abc import Iterable
from math import inf, nan
from typing import Any, NamedTuple

from evifuse.io.recordings import payloads
from evifuse.io.tables.cells import MISSING_MARKS
from evifuse.models.timeline.columns import Columns
from evifuse.network.decoder import spellings
from evifuse.network.messages import Message, RefusalError
from evifuse.runtime.arrays import Floats

# The readings of a row, by the column's position. An infinity withdraws the last one.
Cells = dict[int, float]
_TRUTHS = spellings(["0", "1"])


class _Column(NamedTuple):
    """`words` are what else a column from a file takes, such as ``ON`` for 1."""

    at: int
    codes: dict[str, int] | None
    words: dict[str, float]

    def number(self, value: payloads.Value) -> float:
        number = payloads.number(value, self.codes)
        return self.words.get(payloads.state(value).casefold(), inf) if number == inf else number


class RowDecoder:
    """`usual` is a likely reading of each column, for the examples in refusals."""

    def __init__(self, columns: Columns, usual: Floats) -> None:
        self._columns, self._usual = columns, usual
        self.from_log = columns.layout.get("format") == payloads.FORMAT
        made = {name: self._column(at, name) for at, name in enumerate(columns.names)}
        self._fields = {
            sensor: {payloads.field_of(sensor, name): made[name] for name in own}
            for sensor, own in columns.sensors.items()
        }
        self._names = {sensor: dict(own) for sensor, own in self._fields.items()}
        for sensor, own in columns.sensors.items():
            self._names[sensor] |= {name: made[name] for name in own}
            if len(own) == 1:
                self._names[sensor][""] = made[own[0]]
        self._heard = self._fields if self.from_log else self._names

    def device(self, sensors: Iterable[str], payload: Any) -> Cells:
        """What a device's payload gives these sensors, which may be nothing."""
        cells, found = {}, payloads.fields(payload)
        for sensor in sensors:
            own = self._heard[sensor]
            for field, value in found.items():
                if (column := own.get(field)) is not None:
                    plain = column.codes is None and type(value) is float
                    cells[column.at] = value if plain else column.number(value)
        return cells  # type: ignore[return-value]

    def withdrawal(self, sensors: Iterable[str]) -> Cells:
        return {column.at: inf for sensor in sensors for column in self._fields[sensor].values()}

    def message(self, sensor: str, message: Message) -> Cells:
        """The readings in one of evifuse's own messages. Null says nothing, as in a table."""
        values, own = message.values, self._fields[sensor]
        if values is None and len(own) == 1 and next(iter(own.values())).codes is not None:
            values = message.label
        if values is None or message.says is not None or message.mass is not None:
            raise self.refusal("needs readings", "a timeline model takes `values`", sensor)
        pairs: Iterable[tuple[_Column, Any]]
        if isinstance(values, dict):
            names = self._names[sensor]
            pairs = [(names[name], value) for name, value in values.items() if name in names]
            if not pairs:
                raise self.refusal("bad readings", "it names no column of the sensor", sensor)
        elif isinstance(values, str) and payloads.fields(values).get("") == payloads.UNAVAILABLE:
            return self.withdrawal([sensor])
        else:
            values = values if isinstance(values, list) else [values]
            if len(values) != len(own):
                trouble = f"expected {len(own)} values, got {len(values)}"
                raise self.refusal("bad readings", trouble, sensor)
            pairs = zip(own.values(), values, strict=True)
        return {
            column.at: value
            if type(value) is float and column.codes is None
            else self._number(sensor, column, value)
            for column, value in pairs
            if value is not None
        }

    def refusal(self, kind: str, trouble: str, sensor: str, *, bare: bool = False) -> RefusalError:
        """A refusal that shows a message of this sensor, or its device's `bare` payload."""
        names, levels = self._columns.names, self._columns.levels
        shown: Any = {
            field: levels[name][0] if (name := names[at]) in levels else round(usual, 3)
            for field, (at, _, _) in list(self._fields[sensor].items())[:4]
            for usual in [float(self._usual[at])]
        }
        shown = shown[""] if list(shown) == [""] else shown
        return RefusalError(kind, trouble).showing(shown if bare else {"values": shown})

    def _number(self, sensor: str, column: _Column, value: Any) -> float:
        if isinstance(value, list | dict):
            raise self.refusal("bad readings", "a column takes one value", sensor)
        if (found := payloads.fields(value).get("")) is None:
            return nan
        number = column.number(found)
        if number == inf and column.codes is None and found != payloads.UNAVAILABLE:
            raise self.refusal("bad readings", f"{value!r} is not a finite number", sensor)
        return number

    def _column(self, at: int, name: str) -> _Column:
        levels, words = self._columns.levels.get(name), dict[str, float]()
        if not self.from_log:
            marks = [*(() if levels else MISSING_MARKS), *self._columns.missing.get(name, ())]
            words |= {mark.casefold(): nan for mark in marks if isinstance(mark, str)}
            words |= spellings(levels) if levels else _TRUTHS
            words.pop(payloads.UNAVAILABLE, None)
        return _Column(at, {level: k for k, level in enumerate(levels)} if levels else None, words)
