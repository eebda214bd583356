"""Which device's topic speaks for which sensor, and of which entity."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from evifuse.io.recordings.payloads import availability_topics
from evifuse.network.messages import LONGEST_NAME, RefusalError

ONLY_ENTITY = "default"  # The entity of topics that name none.
EVERY_ENTITY = ""  # That of a topic, such as a bridge's, that is above the level which names one.
_ROUTES_KEPT = 1 << 16


class Route(NamedTuple):
    """The `sensors` whose readings a topic carries, and those that its ``offline`` `withdraws`."""

    entity: str
    sensors: tuple[str, ...]
    withdraws: tuple[str, ...]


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
        self._wild = len(plain) < len(topics)
        self._routes: dict[str, Route] = {}
        for sensor, topic in topics.items():
            for pattern in availability_topics(topic):
                entity = EVERY_ENTITY if self._wild else ONLY_ENTITY
                _, own, withdraws = self._routes.get(pattern, (entity, (), ()))
                own = (*own, sensor) if pattern == topic else own
                self._routes[pattern] = Route(entity, own, (*withdraws, sensor))
        self._places = sorted({t.split("/").index("+") for t in self._routes if "+" in t})
        self.route = lru_cache(_ROUTES_KEPT)(self._route)

    def subscriptions(self, entities: Collection[str] = ()) -> list[str]:
        """What to subscribe to, in order to hear these entities, or else all."""
        if entities and self.topics and not self._wild and ONLY_ENTITY not in entities:
            raise ValueError(
                "--entity chooses among the names at a + level, and the sensors' topics have none; "
                "give them one with --map"
            )
        levels = [name for name in entities if not set(name) & set("/+#")] if entities else ["+"]
        return sorted({topic.replace("+", level) for topic in self._routes for level in levels})

    def _route(self, topic: str) -> Route | None:
        """None for a topic that is no sensor's."""
        if "+" not in topic and (route := self._routes.get(topic)):
            return route
        levels = topic.split("/")
        for at in self._places:
            pattern = "/".join([*levels[:at], "+", *levels[at + 1 :]])
            if at < len(levels) and (route := self._routes.get(pattern)):
                if not 0 < len(levels[at]) <= LONGEST_NAME:
                    limit = f"an entity's name has 1 to {LONGEST_NAME} characters"
                    raise RefusalError("wrong topic", limit)
                return route._replace(entity=levels[at])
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
