"""Which device's topic speaks for which sensor, and of which entity."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from evifuse.network.messages import LONGEST_NAME, RefusalError

ONLY_ENTITY = "default"  # The entity of topics that name none.
_ROUTES_KEPT = 1 << 16


class Route(NamedTuple):
    """Where a topic's messages go. With `availability`, they only say if the device is online."""

    entity: str
    sensors: tuple[str, ...]
    availability: bool = False


class TopicMap:
    """Each sensor's topic, in which a `+` level names the entity. Sensors may share a topic.

    Parameters
    ----------
    sensors : collection of str
        All that the model has.
    topics : mapping
        The topics of some of them.
    """

    def __init__(self, sensors: Collection[str], topics: Mapping[str, str]) -> None:
        if unknown := topics.keys() - set(sensors):
            known = ", ".join(sensors)
            raise ValueError(f"the model has no sensor {min(unknown)!r}; it has {known}")
        for topic in topics.values():
            _check(topic)
        plain = [sensor for sensor, topic in topics.items() if "+" not in topic]
        if 0 < len(plain) < len(topics):  # One room's device must not speak for another room.
            raise ValueError(
                f"the topic {topics[plain[0]]!r} of sensor {plain[0]!r} names no entity, as the "
                "others do; map it to a topic with a + level too"
            )
        self.topics = dict(topics)
        self._sensors: dict[str, tuple[str, ...]] = {}
        for sensor, topic in topics.items():
            self._sensors[topic] = (*self._sensors.get(topic, ()), sensor)
        self._places = sorted({t.split("/").index("+") for t in topics.values() if "+" in t})
        self.route = lru_cache(_ROUTES_KEPT)(self._route)

    def subscriptions(self, entities: Iterable[str] = ()) -> list[str]:
        """What to subscribe to, in order to hear these entities, or else all."""
        levels = [name for name in entities if not set(name) & set("/+#")] if entities else ["+"]
        return sorted({topic.replace("+", level) for topic in self._sensors for level in levels})

    def _route(self, topic: str) -> Route | None:
        """None for a topic that is no sensor's."""
        if not self._places:
            return Route(ONLY_ENTITY, found) if (found := self._sensors.get(topic)) else None
        levels = topic.split("/")
        for at in self._places:
            pattern = "/".join([*levels[:at], "+", *levels[at + 1 :]])
            if at < len(levels) and (found := self._sensors.get(pattern)):
                if not 0 < len(levels[at]) <= LONGEST_NAME:
                    limit = f"an entity's name has 1 to {LONGEST_NAME} characters"
                    raise RefusalError("wrong topic", limit)
                return Route(levels[at], found)
        return None


def parse_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """The topics that `--map SENSOR=TOPIC` gives."""
    topics: dict[str, str] = {}
    for pair in pairs:
        sensor, _, topic = pair.partition("=")
        if not sensor or not topic:
            raise ValueError(f"--map takes SENSOR=TOPIC, such as co2=home/+/air; got {pair!r}")
        if topics.setdefault(sensor, topic) != topic:
            raise ValueError(f"--map gives the sensor {sensor!r} two topics")
    return topics


def _check(topic: str) -> None:
    wild = [level for level in topic.split("/") if "+" in level or "#" in level]
    if wild not in ([], ["+"]) or not topic or "\0" in topic or topic.startswith("$share/"):
        raise ValueError(
            f"{topic!r} is no device's topic: it may have one + as a whole level, "
            "which names the entity, and no #"
        )
