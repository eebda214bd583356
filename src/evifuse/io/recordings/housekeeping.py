"""What devices say about themselves and their network, which is no evidence about the world."""

import re
from typing import Any

from evifuse.io.recordings.payloads import Value, fields

_TOPICS = re.compile(
    r"""
    (^|/)(bridge|cmnd)/ | ^(\$|(tasmota|esphome)/discover) | ^homeassistant/(.*/config|status)$
    | /(availability|LWT|debug|command|set|get|UPTIME|INFO\d|STATUS\d*|LOGGING|HASS_STATE)$
    | /(set|get)/
    """,
    re.VERBOSE,
)
# Each is some whole words of a field's name, or of the topic's level that names a bare value.
_WORDS = re.compile(
    r"""(^|_)(
    batt(ery)?(_?(level|percent(age)?|low|state|voltage))? | link_?quality | lqi | rssi | wi_?fi
    | b?ssid | uptime(_?sec)? | last_?seen | timestamp | firmware | version | heap | ip_?address
    | mac_?address | power_outage | (restart|reset)_?reason | calibration | sensitivity
    )($|_)""",
    re.VERBOSE,
)
# Each is the whole of one part of a field's path.
_PARTS = frozenset(
    {"time", "ts", "date", "datetime", "elapsed", "id", "ip", "mac", "hostname", "seq", "sequence"}
    | {"update", "update_available", "device_temperature", "power_on_behavior", "trigger_count"}
    | {"sleep", "sleepmode", "loadavg", "mqttcount", "vcc", "berry", "tempunit", "pressureunit"}
    | {"esp32"}  # Tasmota gives the chip's own temperature there.
    # A meter's totals only grow, so they tell the date and not what is happening.
    | {"totalstarttime", "total", "today", "yesterday"}
)
_MILLIVOLTS = 1000  # Zigbee2MQTT's `voltage` is a battery's in millivolts, or the mains' in volts.


def is_housekeeping_topic(topic: str) -> bool:
    """Whether a topic is for a bridge, discovery, availability, commands or logs."""
    return bool(_TOPICS.search(topic))


def is_housekeeping(topic: str, field: str, example: Value) -> bool:
    """Whether a field, of which `example` is one value, is such as a battery's level."""
    name = (field or topic.removesuffix("/state").rpartition("/")[2]).lower()
    return (
        is_housekeeping_topic(topic)
        or bool(_WORDS.search(re.sub(r"[.\s-]", "_", name)))
        or not _PARTS.isdisjoint(name.split("."))
        or field == "energy"
        or field.startswith("device.")
        or (field == "voltage" and isinstance(example, float) and example > _MILLIVOLTS)
    )


def is_routine(topic: str, payload: Any, understood: bool) -> bool:
    """Whether a payload that gave no reading is one that a sound device sends.

    Once a device has been `understood`, its settings may come beside its housekeeping. Before
    that, they may be its readings under other names.
    """
    if not (found := fields(payload)):  # A button clears its action, but text may be torn JSON.
        return payload == "" or (isinstance(payload, dict) and bool(payload))
    return (any if understood else all)(is_housekeeping(topic, *field) for field in found.items())
