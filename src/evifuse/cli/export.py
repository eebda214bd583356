"""``evifuse export``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evifuse.cli import options
from evifuse.cli.console import stdout


def export(
    model: options.Model,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the C files.")
    ],
    sensor: Annotated[
        str | None,
        Option(metavar="NAME", help="Export this sensor's node. Default: the whole model."),
    ] = None,
    prefix: Annotated[
        str | None,
        Option(metavar="NAME", help="Starts the C names. Default: the model's file and sensor."),
    ] = None,
    no_gaps: Annotated[
        bool,
        Option("--no-gaps", help="Save memory: a sensor that lacks some columns counts as absent."),
    ] = False,
    trust: options.Trust = "",
) -> None:
    """Write a model, or one sensor's node, as C for a microcontroller."""
    from evifuse.cli.reading import read_model
    from evifuse.export import to_c
    from evifuse.export.literals import default_prefix

    prefix = prefix or default_prefix(model.stem, sensor)
    sources = to_c(read_model(model, trust), sensor, prefix=prefix, gaps=not no_gaps)
    sources.write(output)
    stdout.print(f"Wrote {', '.join(sources.files)} to {output}.")
    stdout.print(
        f"Flash: about {sources.flash / 1024:.1f} kB, of which {sources.data / 1024:.1f} kB are "
        f"the model's numbers. RAM: about {sources.ram / 1024:.1f} kB."
    )
