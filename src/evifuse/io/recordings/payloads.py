"""What devices' MQTT messages say. A log's reader and a live centre both follow these rules.

A sensor's name is its topic. Its columns are ``TOPIC.FIELD``, or ``TOPIC`` for a bare value, and
a model that was fitted on a log has ``layout["format"] == FORMAT``.

A message is one row, at its arrival time, if it gives a value to any of the model's columns:

- on a sensor's topic, it gives each of its `fields` that the model has, as a `number`;
- if it `is_offline`, on one of a sensor's `availability_topics`, it withdraws all that sensor's
  columns. One such message may withdraw several sensors, in one row.

Any other message is no row, and so does not move the model's clock. That covers the label's topic,
``online``, and a payload with only a battery level. Housekeeping is left out when a model is
fitted, so nothing after that needs to know of it.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

FORMAT = "mqtt"
UNAVAILABLE = "unavailable"
Value = float | str

_NO_READING = frozenset({"nan", "unavailable", "unknown", "none", "null", "offline"})
EVENTS = ("action", "click")  # Zigbee2MQTT clears these after a press, which is no fault.
_DEEPEST, _LONGEST_LIST = 8, 16
_decode = msgspec.json.Decoder().decode


def parse(payload: bytes) -> Any:
    """A payload as JSON, or else as text. A binary one is a ValueError."""
    try:
        return _decode(payload)
    except (ValueError, RecursionError):
        text = payload.decode()
    if not "".join(text.split()).isprintable():
        raise ValueError("the payload is binary")
    try:
        # Python and some firmware write NaN, which JSON lacks.
        return json.loads(text, parse_constant=str) if text.startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text


def fields(payload: Any) -> dict[str, Value]:
    """A parsed payload's values, by their paths joined with dots. A bare value's path is "".

    A value is a finite float or a state, such as "ON" or "true". Text that is a number is one.
    Null, ``nan`` and the like are `UNAVAILABLE`, and empty text says nothing.
    """
    found: dict[str, Value] = {}
    _collect(found, "", payload, _DEEPEST)
    return found


def _collect(found: dict[str, Value], path: str, value: Any, depth: int) -> None:
    kind = type(value)
    if kind is float or kind is int:
        found[path] = float(value) if -1e100 < value < 1e100 else UNAVAILABLE
    elif kind is dict or kind is list:
        if depth and (kind is dict or len(value) <= _LONGEST_LIST):
            for key, inner in value.items() if kind is dict else enumerate(value):
                _collect(found, f"{path}.{key}" if path else str(key), inner, depth - 1)
    elif kind is bool:
        found[path] = "true" if value else "false"
    elif value is None:
        if not path.startswith(EVENTS):
            found[path] = UNAVAILABLE
    elif (text := value.strip()) and text[0] not in "{[":  # That would be JSON, cut short.
        try:
            _collect(found, path, float(text), depth)
        except ValueError:
            found[path] = UNAVAILABLE if text.lower() in _NO_READING else text


def state(value: Value) -> str:
    """A field's value in a column of states."""
    return value if isinstance(value, str) else repr(value).removesuffix(".0")


def number(value: Value, codes: Mapping[str, int] | None = None) -> float:
    """A field's value as a model takes it. `codes` number the levels of a column of states.

    A state that training never showed, or a word in a column of numbers, withdraws the reading.
    """
    if codes is not None:
        return codes.get(state(value), math.inf)
    return math.inf if isinstance(value, str) else value


def column_of(topic: str, field: str) -> str:
    return f"{topic}.{field}" if field else topic


def field_of(sensor: str, column: str) -> str:
    """The field that fills a sensor's column. It also suits a model that was fitted from files."""
    return "" if column == sensor else column.removeprefix(f"{sensor}.")


def availability_topics(topic: str) -> list[str]:
    """Where the device that publishes on `topic` may be said to be offline, `topic` included."""
    levels = topic.split("/")
    above = ["/".join(levels[:end]) for end in range(1, len(levels) + 1)]
    found = [topic, *(f"{base}/{end}" for base in above for end in ("availability", "status"))]
    found += [f"{base}/bridge/state" for base in above[:-1]]  # Zigbee2MQTT itself has gone.
    # Tasmota answers under stat/, but leaves its will under tele/.
    device = "/".join("tele" if level == "stat" else level for level in levels[:-1])
    return list(dict.fromkeys([*found, f"{device or topic}/LWT"]))


def is_offline(payload: Any) -> bool:
    """Whether a parsed payload is ``offline`` or ``{"state": "offline"}``, in any letter case."""
    return _presence(payload) == "offline"


def is_online(payload: Any) -> bool:
    """As `is_offline`. It restores nothing: a sensor is back with its next reading."""
    return _presence(payload) == "online"


def _presence(payload: Any) -> str:
    word = payload.get("state") if type(payload) is dict else payload
    return word.strip().lower() if type(word) is str else ""
