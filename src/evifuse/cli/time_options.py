"""The options that say that the data are recordings in time."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evifuse.cli.broker_options import printable
from evifuse.cli.console import notice
from evifuse.cli.option_groups import option_group
from evifuse.io.recordings.layout import Layout
from evifuse.io.tables.read_options import ReadOptions

if TYPE_CHECKING:
    from evifuse.io.recordings.read import Recordings

Time = Annotated[
    str | None,
    Option("--time", metavar="COL", help="The column of times, which makes the data recordings."),
]
Recording = Annotated[
    str | None,
    Option(
        "--recording",
        metavar="COL|file|folder",
        help="What tells recordings apart. A column named 'recording' is the default.",
    ),
]
Rate = Annotated[
    float | None, Option("--rate", metavar="HZ", help="The rows in a second, if there is no clock.")
]


@dataclass(frozen=True)
class Timing:
    """How the recordings are laid out, and the window and the step in seconds."""

    layout: Layout
    window: float | None = None
    step: float | None = None

    def applies(self, data: Sequence[Path], reading: ReadOptions) -> bool:
        """Whether the data are recordings: an option says so, or they are a log or a long table."""
        from evifuse.io.recordings.folders import starts_long, starts_with_messages

        return self != UNTIMED or starts_with_messages(data) or starts_long(data, reading)


UNTIMED = Timing(Layout())


def _timing(
    time: Time = None,
    recording: Recording = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A table of intervals: start, end and label.")
    ] = None,
    rate: Rate = None,
    window: Annotated[
        float | None, Option(metavar="SECONDS", help="The middle window; chosen by default.")
    ] = None,
    step: Annotated[
        float | None, Option(metavar="SECONDS", help="Between decisions; chosen by default.")
    ] = None,
) -> Timing:
    return Timing(Layout(time, recording, labels, rate), window, step)


# Turns a command's parameter ``timing: Timing = UNTIMED`` into the flags above.
reads_recordings = option_group("timing", _timing)


def read_labelled(
    data: Sequence[Path],
    timing: Timing,
    label: str,
    group: str | None,
    sensors: list[str] | None,
    ignore: list[str] | None,
    categorical: list[str] | None,
    missing: list[str] | None,
    reading: ReadOptions,
) -> "Recordings":
    """The labelled recordings in `data`, given the options as typed. The user is told of them."""
    from functools import partial

    from evifuse.cli.reading import parse_sensors
    from evifuse.io.recordings.folders import starts_with_messages
    from evifuse.io.recordings.from_messages import read_message_logs
    from evifuse.io.recordings.read import read_recordings

    chosen = partial(parse_sensors, sensors) if sensors else None
    lists = ignore or [], categorical or [], missing or []
    if not starts_with_messages(data, timing.layout.labels):
        recordings = read_recordings(data, timing.layout, label, group, chosen, *lists, reading)
    elif group:
        raise ValueError("a log has no column for --group; give --recording file instead")
    else:
        recordings = read_message_logs(data, timing.layout, label, sensors or [], *lists)
    for line in recordings.notices:
        notice(printable(line))
    return recordings


def suggest_time(columns: Sequence[str]) -> None:
    """Say what --time would give, if a table that is read row by row has these columns of times."""
    if columns:
        notice(
            f"Each row is judged alone. With --time {shlex.quote(','.join(columns))}, evifuse also "
            "uses the recent past, gives a steady timeline, and names silent or frozen sensors."
        )
