"""What `serve` shows on a terminal."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import islice

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from evifuse.cli.broker_options import printable
from evifuse.cli.console import plain_table, stderr, stdout
from evifuse.network import Decision
from evifuse.network.announcer import Announcer, describe
from evifuse.network.protocol import Centre

_REFRESH_SECONDS = 0.25
_MOST_ENTITIES, _MOST_FAULTS = 50, 5


def show_live(
    batches: Iterable[list[Decision]],
    announcer: Announcer,
    status: Callable[[], str],
) -> None:
    """Keep a table of the latest decisions and the counts on the screen, until `batches` ends."""
    latest: OrderedDict[str | int, Decision] = OrderedDict()
    decided, due = 0, 0.0
    # Notices scroll above the table only if they go through the console that draws it.
    console = stderr if stderr.is_terminal else stdout
    with Live(console=console, auto_refresh=False, redirect_stderr=False) as live:
        for decisions in batches:
            decided += len(decisions)
            for decision in decisions[-_MOST_ENTITIES:]:
                latest[decision.entity] = decision
                latest.move_to_end(decision.entity, last=False)
            while len(latest) > _MOST_ENTITIES:
                latest.popitem()
            if time.monotonic() >= due:
                screen = _screen(
                    list(latest.values()), announcer.centre, announcer, decided, status()
                )
                live.update(screen, refresh=True)
                due = time.monotonic() + _REFRESH_SECONDS


def _screen(
    latest: list[Decision], centre: Centre, announcer: Announcer, decided: int, status: str
) -> Group:
    counts = {
        "entities": len(centre.entities),
        "decisions": decided,
        "accepted": centre.accepted.total(),
        "refused": centre.refused.total(),
    }
    counts |= dict(centre.refused) | ({"lost": lost} if (lost := centre.numbering.lost) else {})
    summary = "   ".join(f"{name} {count:,}" for name, count in counts.items())
    warnings = _warnings(announcer)
    room = max(stdout.height - 11 - len(warnings), 2)
    sensors = _sensors(latest, centre, room // 2)
    entities = _entities(latest[: room - sensors.row_count])
    return Group(Text(printable(status), "bold"), Text(summary), *warnings, sensors, entities)


def _warnings(announcer: Announcer) -> list[Text]:
    """The need to refit, and the latest faults."""
    faults = announcer.faults
    lines = [announcer.advice] if announcer.advice else []
    lines += [f"{f.entity}: {describe(f)}" for f in islice(reversed(faults.values()), _MOST_FAULTS)]
    if len(faults) > _MOST_FAULTS:
        lines.append(f"and {len(faults) - _MOST_FAULTS:,} more")
    return [Text(printable(line), "yellow") for line in lines]


def _sensors(latest: list[Decision], centre: Centre, room: int) -> Table:
    rows = [
        (
            name,
            centre.accepted[name],
            sum(name in decision.missing for decision in latest),
            sum(name in decision.distrusted for decision in latest),
        )
        for name in centre.model.sensors_
    ]
    title = "sensor"
    if len(rows) > room:
        title = f"sensor (worst {room} of {len(rows)})"
        rows.sort(key=lambda row: -row[2] - row[3])
    table = plain_table(title, "accepted", f"missing in last {len(latest)}", "distrusted")
    for name, *counts in rows[:room]:
        style = "yellow" if 2 * sum(counts[1:]) > len(latest) else None
        table.add_row(printable(name), *(f"{count:,}" for count in counts), style=style)
    return table


def _entities(latest: list[Decision]) -> Table:
    table = plain_table("entity", "class", "confidence", "conflict", "sensors", "note")
    for decision in latest:
        absent = {"distrusted": decision.distrusted, "missing": decision.missing}
        notes = [f"{what} {', '.join(names)}" for what, names in absent.items() if names]
        table.add_row(
            _cell(decision.entity, 16),
            _cell("-" if decision.label is None else decision.label, 20),
            "" if decision.confidence is None else f"{decision.confidence:.2f}",
            f"{decision.conflict:.2f}",
            str(len(decision.sensors)),
            _cell(decision.reason or "; ".join(notes), max(stdout.width - 64, 10)),
        )
    return table


def _cell(value: object, width: int) -> Text:
    text = Text(printable(value), no_wrap=True, overflow="ellipsis")
    text.truncate(width)
    return text
