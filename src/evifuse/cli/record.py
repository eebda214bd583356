"""``evifuse record``."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import BadParameter, Option

from evifuse.cli.broker_options import BrokerOptions, printable, stop_on_signals
from evifuse.cli.console import notice, plain_table, stderr
from evifuse.cli.option_groups import option_group

if TYPE_CHECKING:
    from evifuse.network.recorder import Recorder


@option_group("mqtt", BrokerOptions)
def record(
    topics: Annotated[
        list[str],
        Option("--topic", metavar="FILTER", help="What to hear, such as 'home/#'. Repeatable."),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="LOG", help="The file to append to.")],
    *,
    mqtt: BrokerOptions,
) -> None:
    """Append devices' MQTT messages to a log, from which `fit` learns."""
    from rich.live import Live

    from evifuse.network import recorder
    from evifuse.network.connection import Connection

    if output == Path("-") or output.suffix == ".gz":
        raise BadParameter("a log is a plain file, such as week.jsonl")
    connection = Connection(mqtt.broker(), notice, recorder.session_for(output, topics))
    with (
        closing(recorder.Recorder(output, mqtt.prefix)) as log,
        closing(connection),
        stop_on_signals() as stop,
        Live(
            get_renderable=lambda: _rates(log, stderr.height - 7),
            console=stderr,
            refresh_per_second=1,
            transient=True,
        ),
    ):
        recorder.record(connection, log, stop)
    stderr.print(_rates(log))
    count = sum(heard.count for heard in log.heard.values())
    skipped = ", ".join(f"{n:,} {reason}" for reason, n in log.skipped.items() if n)
    notice(f"Messages written to {output}: {count:,}. Skipped: {skipped or 'none'}.")


def _rates(log: "Recorder", most: int | None = None) -> Table:
    """The topics, or the `most` that were heard last."""
    heard = log.heard.copy()  # The display has a thread of its own.
    table = plain_table("Topic", "Messages", "A minute")
    for topic in sorted(sorted(heard, key=lambda topic: -heard[topic].last)[:most]):
        rate = f"{60 / interval:,.2f}" if (interval := heard[topic].interval) else ""
        table.add_row(printable(topic), f"{heard[topic].count:,}", rate)
    return table
