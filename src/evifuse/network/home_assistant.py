"""Home Assistant's MQTT discovery. Users' names go in plain fields, and never in a template."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any

import msgspec

from evifuse.io.recordings.long import is_entity_id
from evifuse.network.topics import Topics

_ROOT = "homeassistant"
_COMPONENTS = ("sensor", "binary_sensor")


def statestream_topics(sensors: Iterable[str], mapped: Mapping[str, str]) -> dict[str, str]:
    """`mapped`, and where MQTT Statestream publishes the other sensors that are its entities."""
    if any("+" in topic for topic in mapped.values()):  # One room must not speak for all.
        return dict(mapped)
    own = {
        name: f"{_ROOT}/{name.replace('.', '/')}/state" for name in filter(is_entity_id, sensors)
    }
    return own | dict(mapped)


class Discovery:
    """Each entity is a device, with its decision and a problem entity for each sensor."""

    def __init__(self, topics: Topics, sensors: Iterable[str], *, refit: bool) -> None:
        self._topics, self._sensors, self._refit = topics, list(sensors), refit
        self._node = f"evifuse_{_digest(topics.prefix)}"
        self.roots = [f"{_ROOT}/{component}/{self._node}/" for component in _COMPONENTS]

    def of_entity(self, entity: str) -> dict[str, bytes]:
        """The configurations that announce an entity, by topic."""
        topics = self._topics
        # Home Assistant reads the text None as "unknown".
        decision = self._config(
            "sensor", entity, "Decision", topics.standing(entity), "{{ value_json.label }}"
        )
        configs = dict([decision])
        for sensor in self._sensors:
            state = topics.status(entity, sensor)
            configs.update([self._problem(entity, sensor, state, "value_json.status != 'ok'")])
        return configs

    def of_centre(self) -> dict[str, bytes]:
        if not self._refit:
            return {}
        state = self._topics.refit
        return dict([self._problem(self._topics.name, "Model", state, "value_json.refit")])

    @staticmethod
    def state_topic(config: bytes) -> str:
        """That of a configuration which was found on the broker."""
        return msgspec.json.decode(config, type=_Config).state_topic

    def _problem(self, device: str, name: str, state: str, test: str) -> tuple[str, bytes]:
        template = "{{ 'ON' if " + test + " else 'OFF' }}"
        kind = {"device_class": "problem", "entity_category": "diagnostic"}
        return self._config("binary_sensor", device, name, state, template, **kind)

    def _config(
        self, component: str, device: str, name: str, state: str, template: str, **more: Any
    ) -> tuple[str, bytes]:
        # An id allows few characters, and a digest keeps apart names that differ in the others.
        own = _digest(state)
        config = {
            "name": name,
            "unique_id": f"evifuse_{own}",
            "state_topic": state,
            "value_template": template,
            "json_attributes_topic": state,
            "availability_topic": self._topics.presence,
            "qos": 1,
            "device": {
                "identifiers": [f"{self._node}_{_digest(device)}"],
                "name": f"{self._topics.prefix} {device}",
            },
            "origin": {"name": "evifuse"},
        }
        return f"{_ROOT}/{component}/{self._node}/{own}/config", msgspec.json.encode(config | more)


class _Config(msgspec.Struct):
    state_topic: str


def _digest(name: str) -> str:
    return blake2b(name.encode(), digest_size=8).hexdigest()
