"""The fusion centre's options and its summary, which `replay` and `serve` share."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evifuse.cli.console import notice

if TYPE_CHECKING:
    from evifuse.network import Settings
    from evifuse.network.protocol import Centre


def _option(flag: str, metavar: str, meaning: str) -> Any:
    return Option(flag, metavar=metavar, help=meaning, show_default=False)


@dataclass(frozen=True)
class CentreOptions:
    """Each is named as in `Settings`, and None leaves the value to it."""

    topics: Annotated[
        list[str] | None,
        _option("--map", "SENSOR=TOPIC", "Hear a sensor on this topic; a + level is the entity."),
    ] = None
    deadline: Annotated[
        float | None,
        _option("--deadline", "SECONDS", "How long to wait for the other sensors. Default: 1."),
    ] = None
    max_age: Annotated[
        list[str] | None,
        _option("--max-age", "[SENSOR=]SECONDS", "When evidence expires. Default: 60."),
    ] = None
    max_skew: Annotated[
        float | None,
        _option("--max-skew", "SECONDS", "Refuse a time this far past its arrival. Default: 30."),
    ] = None
    expected: Annotated[
        list[str] | None,
        _option("--expect", "SENSOR", "A sensor to wait for; repeat for each. Default: all."),
    ] = None
    on_change: Annotated[
        list[str] | None,
        _option("--on-change", "SENSOR", "A sensor that reports only on change, so never expires."),
    ] = None
    hysteresis: Annotated[
        int | None,
        _option("--hysteresis", "N", "Decisions in a row that a new class must win. Default: 1."),
    ] = None
    max_entities: Annotated[
        int | None,
        _option("--max-entities", "N", "Past this, forget the longest silent. Default: 100000."),
    ] = None
    max_message_bytes: Annotated[
        int | None,
        _option("--max-message-bytes", "N", "Refuse a longer message. Default: 65536."),
    ] = None

    def settings(self) -> "Settings":
        from evifuse.network import Settings
        from evifuse.network.mapping import parse_pairs

        given: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in vars(self).items()
            if value not in (None, [])
        }
        given |= _ages(given.pop("max_age", ()))
        given["topics"] = parse_pairs(self.topics or ())
        return Settings(**given)

    def note_unused(self, centre: "Centre") -> None:
        """They are no error, since a model of the other kind may take over."""
        from evifuse.network import TimelineCentre

        flags = {
            "--deadline": self.deadline,
            "--max-age": self.max_age,
            "--expect": self.expected,
            "--on-change": self.on_change,
            "--hysteresis": self.hysteresis,
        }
        if isinstance(centre, TimelineCentre) and (given := [f for f in flags if flags[f]]):
            notice(f"A timeline model has learned its timing, and ignores {', '.join(given)}.")


def _ages(texts: tuple[str, ...]) -> dict[str, Any]:
    """The settings that each `--max-age` gives, for one sensor or for the rest."""
    ages: dict[str, float] = {}
    for text in texts:
        sensor, _, seconds = text.rpartition("=")
        try:
            ages[sensor] = float(seconds)
        except ValueError:
            raise ValueError(
                f"--max-age takes SECONDS or SENSOR=SECONDS, such as co2=600; got {text!r}"
            ) from None
    return ({"max_age": ages.pop("")} if "" in ages else {}) | {"max_ages": ages}


def print_counts(centre: "Centre") -> None:
    """Say on standard error what became of the messages."""
    accepted, refused = centre.accepted, centre.refused
    notice(_tally("Accepted", accepted) if accepted else "No message was accepted.")
    if refused:
        notice(_tally("Refused", refused))
    if accepted and (unheard := [name for name in centre.model.sensors_ if name not in accepted]):
        notice(f"Nothing accepted from: {', '.join(unheard)}.")
    if lost := centre.numbering.lost:
        notice(f"Lost on the way, by the gaps in the senders' numbers: {lost:,}.")
    if forgotten := centre.forgotten:
        notice(f"Entities forgotten, to keep to {centre.max_entities:,}: {forgotten:,}.")


def _tally(verb: str, counts: Counter[str]) -> str:
    parts = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    return f"{verb} {counts.total():,} message{'s' * (counts.total() != 1)}: {parts}."
