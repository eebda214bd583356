"""``evifuse node``."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evifuse.cli import options
from evifuse.cli.broker_options import BrokerOptions, RefusalLog, stop_on_signals
from evifuse.cli.console import notice
from evifuse.cli.option_groups import option_group


@option_group("mqtt", BrokerOptions)
def node(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A decision-level model, or a part from --export.")
    ],
    source: Annotated[
        Path | None,
        Argument(metavar="[INPUT]", help="JSON lines or a table. Default: standard input."),
    ] = None,
    sensor: Annotated[
        str | None, Option(metavar="NAME", help="The sensor that this node speaks for.")
    ] = None,
    entity: Annotated[
        str | None, Option(metavar="NAME", help="The entity of readings that name none.")
    ] = None,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Tells apart several nodes of one sensor."),
    ] = None,
    rate: Annotated[
        float | None, Option(metavar="N", help="Send at most this many messages a second.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Only save this sensor's part of the model.")
    ] = None,
    print_only: Annotated[
        bool, Option("--print", help="Write lines for replay, and use no broker.")
    ] = False,
    *,
    mqtt: BrokerOptions,
    trust: options.Trust = "",
) -> None:
    """Turn one sensor's readings into evidence, and publish it over MQTT."""
    import evifuse
    from evifuse.cli.reading import read_model
    from evifuse.io.tables.output import check_destination
    from evifuse.network.connection import Connection
    from evifuse.network.feed import Feed
    from evifuse.network.publisher import publish_all
    from evifuse.network.sensor_node import node_for, part_for
    from evifuse.network.topics import Topics
    from evifuse.runtime.checks import check_positive

    part = part_for(read_model(model, trust), sensor)
    if export is not None:
        check_destination(export, [model])
        evifuse.save(part, export)
        notice(f"Wrote the part for {part.sensor} to {export}.")
        return
    if rate is not None:
        check_positive("rate", rate, most=1e9)

    piped = source in (None, Path("-"))
    place, refusals = "standard input" if piped else str(source), RefusalLog()
    # Left open: closing it would wait for the thread that may be blocked in reading it.
    stream = open(sys.stdin.fileno() if piped else str(source), "rb", closefd=not piped)  # noqa: SIM115
    speaker = node_for(part, name)
    feed = Feed(speaker, entity, lambda line, why: refusals(f"{place}, line {line}", why))
    batches, sent = feed.messages(feed.read(stream, place), rate, named=print_only), 0
    if print_only:
        for batch in batches:
            sys.stdout.buffer.writelines(payload + b"\n" for _, payload in batch)
            sys.stdout.buffer.flush()
            sent += len(batch)
    else:
        broker, topics = mqtt.broker(), Topics(mqtt.prefix)
        addressed = (
            [(topics.evidence(part.sensor, about), payload) for about, payload in batch]
            for batch in batches
        )
        with closing(Connection(broker, notice)) as connection, stop_on_signals() as stop:
            sent = publish_all(connection, addressed, stop)
        if connection.unheard:
            notice(
                f"The broker had no subscriber for {connection.unheard:,} of the messages, and "
                "discarded them. Start serve first, with the same --prefix."
            )
    notice(f"Messages sent for {part.sensor}: {sent:,}. Lines refused: {refusals.total:,}.")
    if refusals.total and not sent:
        raise ValueError(f"{place} has no usable readings")
