"""``evifuse serve``."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from time import monotonic, time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evifuse.cli import options
from evifuse.cli.broker_options import BrokerOptions, RefusalLog, printable, stop_on_signals
from evifuse.cli.centre_options import CentreOptions, print_counts
from evifuse.cli.console import notice
from evifuse.cli.option_groups import option_group

if TYPE_CHECKING:
    from evifuse.network import Decision
    from evifuse.network.protocol import Centre


@option_group("mqtt", BrokerOptions)
@option_group("rounds", CentreOptions)
def serve(
    model: options.Model,
    mqtt: BrokerOptions,
    entities: Annotated[
        list[str] | None,
        Option("--entity", metavar="NAME", help="Hear only this entity; repeat for each."),
    ] = None,
    journal_path: Annotated[
        Path | None,
        Option("--journal", metavar="FILE", help="Where to keep state. Default: beside MODEL."),
    ] = None,
    client_id: Annotated[
        str | None,
        Option(metavar="ID", help="Names the session. Default: made from the topics."),
    ] = None,
    home_assistant: Annotated[
        bool, Option("--home-assistant", help="Announce the entities by MQTT discovery.")
    ] = False,
    *,
    rounds: CentreOptions,
    trust: options.Trust = "",
) -> None:
    """Fuse evidence from an MQTT broker, and publish the decisions."""
    import msgspec

    from evifuse.cli.live_table import show_live
    from evifuse.cli.outlet import standard_outlets
    from evifuse.cli.reading import read_model
    from evifuse.network.announcer import Announcer
    from evifuse.network.centres import centre_for
    from evifuse.network.connection import Connection, Session
    from evifuse.network.home_assistant import statestream_topics
    from evifuse.network.journal import Journal
    from evifuse.network.model_watch import ModelWatch
    from evifuse.network.server import Server
    from evifuse.network.topics import Topics

    broker, prefix, settings = mqtt.broker(), mqtt.prefix, rounds.settings()
    topics = Topics(prefix, frozenset(entities or ()))
    session = Session(client_id or topics.session, topics.subscriptions, settings.max_message_bytes)
    connection = Connection(broker, notice, session)

    def new_centre() -> "Centre":
        fitted, mapped = read_model(model, trust), settings.topics
        if home_assistant:
            mapped = statestream_topics(fitted.sensors_, mapped)
        centre = centre_for(fitted, replace(settings, topics=mapped))
        centre.mapping.subscriptions(topics.entities)  # It refuses what it cannot hear.
        rounds.note_unused(centre)
        return centre

    def swapping(batches: Iterable[list["Decision"]]) -> Iterator[list["Decision"]]:
        for decisions in batches:
            yield decisions
            if not watch.replaced(monotonic()):
                continue
            try:
                centre = new_centre()
            except Exception as error:  # No file may stop the model that is running.
                notice(printable(f"Still serving model {server.centre.fingerprint}: {error}"))
                continue
            server.hand_to(centre)
            announcer.hand_to(centre, time())
            notice(f"Model {centre.fingerprint} has taken over, from the new {model}.")

    watch, centre = ModelWatch(model), new_centre()
    if journal_path is None:
        tag = blake2b(f"{broker} {session.client_id}".encode(), digest_size=4).hexdigest()
        journal_path = model.with_name(f"{model.name}.{tag}.journal")

    def status() -> str:
        return f"{prefix} at {broker}: {'connected' if connection.ready else 'waiting'}"

    with (
        closing(Journal(journal_path, centre, time())) as journal,
        stop_on_signals() as signalled,
        standard_outlets() as out,
        closing(connection),
    ):
        notice(f"Fusing {prefix}/evidence/SENSOR/ENTITY, with the journal {journal_path}.")
        if heard := list(dict.fromkeys(centre.mapping.topics.values())):
            notice(printable(f"Hearing devices on {', '.join(heard)}."))
        server = Server(centre, journal, connection, topics, RefusalLog())
        announcer = Announcer(centre, connection, topics, notice, home_assistant=home_assistant)
        del centre  # Its memory must not outlast a swap.
        gc.freeze()  # A full collection would walk every loaded library, and delay decisions.
        gc.set_threshold(2_000)  # Many short pauses, not a few long ones.
        batches = server.run(lambda: signalled() or out.failure is not None)
        batches = swapping(announcer.following(batches))
        if out.isatty():
            show_live(batches, announcer, status)
        else:
            encode = msgspec.json.Encoder().encode_lines
            for decisions in filter(None, batches):
                whole = not out.skipped
                out.write(encode(decisions))
                if whole and out.skipped and not out.failure:
                    notice("Standard output is not being read. Decisions still go to the broker.")
        print_counts(server.centre)
        if connection.oversized:
            notice(f"Decisions too large for the broker: {connection.oversized:,}.")
