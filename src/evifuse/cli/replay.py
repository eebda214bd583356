"""``evifuse replay`` and ``evifuse log``."""

import gc
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from evifuse.cli import options
from evifuse.cli.broker_options import printable
from evifuse.cli.centre_options import CentreOptions, print_counts
from evifuse.cli.console import notice
from evifuse.cli.option_groups import option_group

_STANDARD_STREAM = Path("-")
_REFUSALS_SHOWN = 3
Output = Annotated[
    Path, Option("--output", "-o", metavar="FILE", help="Write here.", show_default=False)
]


@option_group("rounds", CentreOptions)
def replay(
    model: options.Model,
    log: Annotated[
        Path, Argument(metavar="LOG", help="Messages as JSON lines, or - for standard input.")
    ],
    output: Output = _STANDARD_STREAM,
    *,
    rounds: CentreOptions,
    trust: options.Trust = "",
) -> None:
    """Run a fusion centre on a log of messages, with no broker."""
    from msgspec.json import Encoder

    from evifuse import network
    from evifuse.cli.reading import read_model
    from evifuse.io.recordings.message_log import is_message_log

    settings = rounds.settings()
    piped = log == _STANDARD_STREAM
    _check(output, [model] if piped else [model, log])
    fusion = network.centre_for(read_model(model, trust), settings)
    rounds.note_unused(fusion)
    gc.set_threshold(1_000_000)  # Searching the held evidence for cycles took a third of the time.

    def report(line: int, refusal: Any) -> None:
        if fusion.refused[refusal.kind] <= _REFUSALS_SHOWN:
            notice(printable(f"Line {line}: {refusal}"))

    def lines(source: Any) -> Iterable[bytes]:
        yield from map(Encoder().encode_lines, network.replay(fusion, source, report))
        print_counts(fusion)
        if not fusion.accepted and (fusion.refused or (not piped and is_message_log(log))):
            if not fusion.refused:
                notice("No topic in the log is a sensor's. Say which is with --map SENSOR=TOPIC.")
            raise Exit(1)  # Before an earlier output is replaced.

    with nullcontext(sys.stdin.buffer) if piped else log.open("rb") as source:
        _write(lines(source), output)


@options.reads_tables
def log(
    model: options.Model,
    data: options.Files,
    output: Output = _STANDARD_STREAM,
    entity: Annotated[
        str | None, Option(metavar="COL", help="The entity column. Default: the row's number.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="The time column: epoch seconds or ISO 8601.")
    ] = None,
    masses: Annotated[
        bool, Option("--masses", help="Write what nodes would send, not the raw readings.")
    ] = False,
    trust: options.Trust = "",
    key: options.Id = None,
    reading: options.ReadOptions = options.AUTOMATIC,
) -> None:
    """Turn a table into a log of messages for replay."""
    from evifuse.cli.reading import read_model, read_table
    from evifuse.network.table_log import table_log

    _check(output, [model, *data])
    table = read_table(data, reading, key, [time] if time else [])
    blocks, notes = table_log(
        read_model(model, trust), table, entity=entity, time=time, masses=masses
    )
    for note in notes:
        notice(note)
    _write(blocks, output)


def _check(output: Path, inputs: list[Path]) -> None:
    from evifuse.io.tables.output import check_destination

    if output != _STANDARD_STREAM:
        check_destination(output, inputs)


def _write(blocks: Iterable[bytes], output: Path) -> None:
    from evifuse.io.atomic import replacing

    if output == _STANDARD_STREAM:
        for block in blocks:
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
        return
    with replacing(output) as temporary, temporary.open("wb") as file:
        file.writelines(blocks)
