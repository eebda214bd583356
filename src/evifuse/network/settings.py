"""When a fusion centre decides, and what it refuses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf

from evifuse.runtime.checks import check_count, check_positive


@dataclass(frozen=True)
class Settings:
    """Times are in seconds.

    Attributes
    ----------
    deadline : float
        How long after an entity's first new evidence to wait for the other sensors.
    max_age : float
        Evidence counts fully for half this long after its measurement, then fades, and expires.
    max_ages : mapping of str to float
        The sensors that have a `max_age` of their own.
    max_skew : float
        A message dated further than this past its arrival is refused.
    expected : tuple of str, optional
        The sensors to wait for; by default, all.
    on_change : tuple of str
        Sensors that report only on change. Their evidence never ages, and is not waited for twice.
    hysteresis : int
        How many decisions in a row a new class must win to replace the current one.
    max_entities : int
        Past this many, the longest silent entity is forgotten.
    max_message_bytes : int
    topics : mapping of str to str
        The device's topic on which to hear each of these sensors. A `+` level names the entity.
    """

    deadline: float = 1.0
    max_age: float = 60.0
    max_skew: float = 30.0
    expected: tuple[str, ...] | None = None
    on_change: tuple[str, ...] = ()
    hysteresis: int = 1
    max_entities: int = 100_000
    max_message_bytes: int = 65_536
    topics: Mapping[str, str] = field(default_factory=dict, hash=False)
    max_ages: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name in ("deadline", "max_age", "max_skew"):
            check_positive(name, getattr(self, name), most=1e12)
        for name in ("hysteresis", "max_entities", "max_message_bytes"):
            check_count(name, getattr(self, name))
        for sensor, age in self.max_ages.items():
            check_positive(f"the max_age of {sensor!r}", age, most=1e12)
            if sensor in self.on_change:
                raise ValueError(f"sensor {sensor!r} reports on change, so it can have no max_age")
        if self.deadline >= min([self.max_age, *self.max_ages.values()]):
            raise ValueError(
                "deadline must be less than max_age, or evidence expires while it waits"
            )

    def age_of(self, sensor: str) -> float:
        """How long a sensor's evidence lasts, which is for ever if it reports on change."""
        return inf if sensor in self.on_change else self.max_ages.get(sensor, self.max_age)

    @property
    def leap(self) -> float:
        """The longest step of a log's clock that is believed without a look at the next lines."""
        return min(self.max_skew, min([self.max_age, *self.max_ages.values()]) / 2)
