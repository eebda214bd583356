"""Where messages travel. A sensor's identity is its topic, so a broker's access rules apply."""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import blake2b
from urllib.parse import quote, unquote

from evifuse.network.messages import RefusalError

_MOST_LEVELS = 16


@dataclass(frozen=True)
class Topics:
    """``PREFIX/evidence/SENSOR/ENTITY`` and ``PREFIX/decisions/ENTITY``.

    A centre with `entities` hears those alone.
    """

    prefix: str = "evifuse"
    entities: Collection[str] = ()

    def __post_init__(self) -> None:
        levels = self.prefix.split("/")
        if self.prefix.startswith("$") or not all(x and _level(x) == x for x in levels):
            raise ValueError(
                f"the topic prefix {self.prefix!r} must be names joined by /, "
                "without + # % or a leading $"
            )

    def evidence(self, sensor: str, entity: str) -> str:
        return f"{self.prefix}/evidence/{_level(sensor)}/{_level(entity)}"

    def decision(self, entity: str) -> str:
        return f"{self.prefix}/decisions/{_level(entity)}"

    def status(self, entity: str, sensor: str) -> str:
        return f"{self.prefix}/status/{_level(entity)}/{_level(sensor)}"

    def standing(self, entity: str) -> str:
        return f"{self.prefix}/class/{_level(entity)}"

    @property
    def name(self) -> str:
        """What tells this centre from others under the prefix. A new model leaves it the same."""
        entities = "\n".join(sorted(set(self.entities)))
        return blake2b(entities.encode(), digest_size=4).hexdigest() if entities else "main"

    @property
    def presence(self) -> str:
        return f"{self.prefix}/centres/{self.name}"

    @property
    def refit(self) -> str:
        return f"{self.presence}/refit"

    @property
    def retained(self) -> tuple[str, ...]:
        """How the topics begin on which centres keep retained messages."""
        return tuple(f"{self.prefix}/{kind}/" for kind in ("status", "class", "centres"))

    def subject(self, topic: str) -> tuple[str, str | None]:
        """The entity, and any sensor, that a `status` or `standing` topic is about."""
        match topic.removeprefix(f"{self.prefix}/").split("/"):
            case ["status", entity, sensor]:
                return unquote(entity), unquote(sensor)
            case ["class", entity]:
                return unquote(entity), None
        raise ValueError(f"{topic!r} is about no entity")

    @property
    def subscriptions(self) -> list[str]:
        chosen = [f"+/{_level(entity)}" for entity in sorted(set(self.entities))]
        return [f"{self.prefix}/evidence/{rest}" for rest in chosen or ["#"]]

    @property
    def session(self) -> str:
        """A client id that is the same whenever a centre hears the same topics."""
        digest = blake2b("\n".join(self.subscriptions).encode(), digest_size=8)
        return f"evifuse{digest.hexdigest()}"

    def origin(self, topic: str) -> tuple[str, str]:
        """The entity and the sensor that an evidence topic names."""
        try:
            if not topic.startswith(start := f"{self.prefix}/evidence/"):
                raise ValueError
            sensor, entity = topic[len(start) :].split("/")
            entity, sensor = unquote(entity, errors="strict"), unquote(sensor, errors="strict")
        except ValueError:
            raise RefusalError(
                "wrong topic", f"expected {self.prefix}/evidence/SENSOR/ENTITY"
            ) from None
        self.check_heard(entity)
        return entity, sensor

    def check_heard(self, entity: str) -> None:
        if self.entities and entity not in self.entities:
            raise RefusalError("wrong topic", f"this centre does not hear the entity {entity!r}")


def subscriptions_to(topic: str) -> list[str]:
    """The subscriptions by which any centre, whatever its options, could hear a topic."""
    levels = topic.split("/")
    wild = ["/".join([*levels[:at], "+", *levels[at + 1 :]]) for at in range(len(levels))]
    return [topic, *wild[:_MOST_LEVELS], *(["/".join([*levels[:-2], "#"])] if levels[2:] else [])]


def _level(name: str) -> str:
    """Percent-encode what MQTT would read as syntax, or forbids."""
    return "".join(c if c.isprintable() and c not in "%/+#" else quote(c, safe="") for c in name)
