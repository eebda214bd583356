"""Check a message against the model, and reduce it to the evidence that the centre holds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from math import inf
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evifuse.belief.layout import Layout
from evifuse.io.recordings import payloads
from evifuse.io.tables.cells import MISSING_MARKS
from evifuse.models import text
from evifuse.models.part import SensorPart
from evifuse.network.messages import Message, RefusalError, Value
from evifuse.runtime.lazy import cached_property

# The forms of evidence. These numbers are part of the journal's format.
UNAVAILABLE, READINGS, OWN_MASS, SINGLETONS = range(4)
_NO_READING = frozenset({"unavailable", "unknown", "none", "null", "nan", "na", ""})
# Not "open" and "closed": devices differ on which of them is true.
_SYNONYMS = ({"true", "on", "yes", "1", "1.0"}, {"false", "off", "no", "0", "0.0"})
_MOST_SHOWN = 4  # Columns in an example.
_USUAL_ACCURACY = 0.8  # For a model that does not measure its sensors alone.


class Evidence(Struct, array_like=True, gc=False):
    """`numbers` are readings, masses on the sensor's own sets, or on the singletons and frame.

    A reading may be a boolean, which counts as 0 or 1. `revision` counts the messages with the same
    time that this one follows. `times` date the readings, if they came in several messages.
    """

    time: float
    seq: int | None
    form: int
    numbers: list[float | bool | None]
    health: float = 1.0
    revision: int = 0
    times: list[float] | None = None

    def after(self, old: "Evidence | None", given: Sequence[bool]) -> "Evidence":
        """With the `old` readings in the columns that this message has not `given`."""
        if old is None or old.form != READINGS or all(given):
            return self
        numbers, times = list(old.numbers), list(old.times or [old.time] * len(given))
        for at in compress(range(len(given)), given):
            numbers[at], times[at] = self.numbers[at] if self.numbers else None, self.time
        return replace(self, form=READINGS, numbers=numbers, times=times).newer_than(-inf)

    def succeed(self, old: "Evidence", distinct: bool) -> None:
        """Follow `old`, which is dated no earlier, or be refused.

        Of two with one time, the later has the higher number or, lacking numbers, comes second. It
        is then a repeat if it says the same, unless it is known to be `distinct`.
        """
        if self.time < old.time:
            raise RefusalError("superseded", "the sensor has sent newer evidence")
        if self.seq is not None and old.seq is not None:
            later = self.seq > old.seq
        else:
            same = (self.form, self.numbers, self.health) == (old.form, old.numbers, old.health)
            later, self.revision = distinct or not same, old.revision + 1
        if not later:
            raise RefusalError("duplicate", "the sensor has already reported for this time")

    def newer_than(self, expiry: float) -> "Evidence":
        """Without the readings that expired while the other columns were being renewed."""
        if self.times is None or self.time <= expiry:
            return self
        numbers = [x if t > expiry else None for x, t in zip(self.numbers, self.times, strict=True)]
        if all(number is None for number in numbers):
            return replace(self, form=UNAVAILABLE, numbers=[], times=None)
        return replace(self, numbers=numbers)


class MessageDecoder:
    """Takes one sensor's messages.

    Parameters
    ----------
    accuracy : float, optional
        How often the sensor is right alone.
    categorical : bool
        Whether a message's `label` is this sensor's reading.
    needs_readings : bool
        Whether the model can do nothing with a node's report.
    """

    def __init__(
        self,
        part: SensorPart,
        accuracy: float | None = None,
        *,
        categorical: bool = False,
        needs_readings: bool = False,
    ) -> None:
        self.part, self._categorical, self._needs_readings = part, categorical, needs_readings
        self.accuracy = _USUAL_ACCURACY if accuracy is None else min(accuracy, 0.99)
        self._width = len(part.columns)
        self._classes = _positions(part.frame)
        self._numeric = part.levels is None
        self._levels = _positions(part.levels or ())
        self._spellings = spellings(part.levels or ())
        self._fields = [payloads.field_of(part.sensor, column) for column in part.columns]

    def example(self) -> dict[str, Value]:
        """A device's payload that would be accepted. It also serves as a message's `values`."""
        value = self.part.levels[0] if self.part.levels else 1.5
        return {field or self.part.sensor: value for field in self._fields[:_MOST_SHOWN]}

    def picked(self, fields: Mapping[str, payloads.Value]) -> list[Value]:
        """Each column's value among a device's `fields`, or None where the message has none."""
        values = [fields.get(field) for field in self._fields]
        if self._width == 1 and values[0] is None:  # It may come bare, or under the column's name.
            values = [fields.get("", fields.get(self.part.columns[0]))]
        if self._numeric:
            return list(values)
        return [None if value is None else payloads.state(value) for value in values]

    @cached_property
    def layout(self) -> Layout:
        """The sets on which this sensor's part of the model puts its masses."""
        return self.part.evidence.report(np.zeros((1, self._width)), self.part.frame)[0].layout

    def evidence(self, message: Message, time: float) -> Evidence:
        values, says, mass, label = message.values, message.says, message.mass, message.label
        if (values is None) + (says is None) + (mass is None) + (label is None) != 3:
            raise RefusalError("malformed", "it needs exactly one of values, says, mass and label")
        if values is not None or (label is not None and self._categorical):
            readings = self.readings(label if values is None else values)
            return Evidence(time, message.seq, READINGS if readings else UNAVAILABLE, readings)
        if label is not None and str(label) not in self._classes and _is_no_reading(label):
            return Evidence(time, message.seq, UNAVAILABLE, [])
        if self._needs_readings and says:
            raise RefusalError(
                "needs readings",
                "a joint model takes no node's report; send readings, or fit with --decision-level",
            )
        made_by, health, masses = says or (message.model, message.health, self._masses(message))
        if made_by != self.part.model and made_by is not None:
            raise RefusalError("other model", f"made by model {made_by}, not {self.part.model}")
        if health == 0:
            return Evidence(time, message.seq, UNAVAILABLE, [])
        size = self.layout.size if says else len(self.part.frame) + 1
        if len(masses) != size or abs(sum(masses) - 1) > 0.01:
            raise RefusalError("bad mass", f"expected {size} masses that sum to 1, got {masses}")
        # A model that needs readings cannot use even its own mass, so there it is plain.
        signed = made_by and label is None and not self._needs_readings
        own = says or (signed and self.layout.kind == "singletons")
        return Evidence(time, message.seq, OWN_MASS if own else SINGLETONS, masses, health)  # type: ignore[arg-type]

    def readings(self, values: Any) -> list[float | None]:
        """A number or None for each column, or an empty list if there is no reading at all."""
        if type(values) is list and len(values) == self._width and self._numeric:
            try:
                sum(values)  # The quickest way to learn that all are numbers.
            except TypeError:
                pass
            else:
                return values
        if isinstance(values, dict):
            values = self._in_order(values)
        elif not isinstance(values, list):
            if self._numeric and _is_no_reading(values):
                return []
            values = [values]
        if len(values) != self._width:
            raise RefusalError("bad readings", f"expected {self._width} values, got {len(values)}")
        numbers = [self._number(value) for value in self._without_marks(values)]
        return numbers if any(number is not None for number in numbers) else []

    def _in_order(self, by_name: dict[str, Any]) -> Sequence[Value]:
        """The sensor's own columns. Devices send other keys beside them, such as `battery`."""
        columns = self.part.columns
        full = {name.removeprefix(f"{self.part.sensor}."): name for name in columns}
        named = {full.get(name, name): value for name, value in by_name.items()}
        if named and named.keys().isdisjoint(columns):
            raise RefusalError("bad readings", f"the sensor has no column {min(named)!r}")
        values = [named.get(name) for name in columns]
        if any(isinstance(value, list | dict) for value in values):
            raise RefusalError("bad readings", "a column takes one value, not a list or an object")
        return values

    def _without_marks(self, values: Sequence[Value]) -> list[Value]:
        """With None for each word that stood for no reading in the model's training table."""
        kept = list(values)
        for at, marks in self.part.missing_values.items():
            if _folded(kept[at]) in {_folded(mark) for mark in marks}:
                kept[at] = None
        return kept

    def _number(self, value: Value) -> float | None:
        if not self._numeric:
            code = None if value is None else self._levels.get(str(value))
            if code is None and value is not None:
                code = self._spellings.get(_folded(value))
            return code if code is not None or _is_no_reading(value) else text.UNSEEN
        if value is None or value == payloads.UNAVAILABLE or _folded(value) in MISSING_MARKS:
            return None
        try:
            if np.isfinite(number := float(value)):
                return number
        except (ValueError, OverflowError):
            pass
        raise RefusalError("bad readings", f"{value!r} is not a finite number")

    def _masses(self, message: Message) -> list[float]:
        if isinstance(message.mass, list):
            return message.mass
        by_class = message.mass
        if by_class is None:
            stated = message.confidence
            by_class = {str(message.label): self.accuracy if stated is None else stated}
        if unknown := by_class.keys() - self._classes.keys():
            raise RefusalError("unknown class", repr(min(unknown)))
        masses = [0.0] * len(self.part.frame)
        for name, mass in by_class.items():
            masses[self._classes[name]] += mass
        return [*masses, max(1 - sum(masses), 0.0)]


def _positions(labels: Iterable[Any]) -> dict[str, int]:
    """Each label's position by name. JSON's writers mix 1 with 1.0, and true with True."""
    exact = {str(label): k for k, label in enumerate(labels)}
    others: dict[str, int] = {}
    for name, k in exact.items():
        if name.lower() in ("true", "false"):
            others |= {name.lower(): k, name.capitalize(): k}
        elif whole := re.fullmatch(r"(-?\d+)(\.0)?", name):
            others |= {whole[1]: k, f"{whole[1]}.0": k}
    return others | exact


def spellings(states: Sequence[Any]) -> dict[str, int]:
    """The position of the state that each folded word means, where it can mean only one."""
    meanings: dict[str, list[int]] = {}
    for k, state in enumerate(map(_folded, states)):
        # Among more states than two, 1 or "on" may be a level and not a truth.
        alike = [words for words in _SYNONYMS if state in words and len(states) <= 2]
        for word in {state}.union(*alike):
            meanings.setdefault(word, []).append(k)
    return {word: found[0] for word, found in meanings.items() if len(found) == 1}


def _folded(value: object) -> str:
    return str(value).strip().casefold()


def _is_no_reading(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NO_READING)
