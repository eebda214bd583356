"""The program: its commands, and how it ends when something goes wrong."""

import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import evifuse
from evifuse.cli.combine import combine
from evifuse.cli.console import notice
from evifuse.cli.evaluate import evaluate
from evifuse.cli.export import export
from evifuse.cli.fit import fit
from evifuse.cli.inspect import inspect
from evifuse.cli.node import node
from evifuse.cli.predict import predict
from evifuse.cli.record import record
from evifuse.cli.replay import log, replay
from evifuse.cli.reproduce import reproduce
from evifuse.cli.serve import serve


class _Commands(TyperGroup):
    """Ends a command that met bad input with one line, not a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has all it wants. Python flushes once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit from None
        except (ValueError, OSError, MemoryError) as error:
            notice(f"Error: {_one_line(error)}")
            raise typer.Exit(1) from None
        return result


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    evaluate,
    fit,
    predict,
    inspect,
    export,
    combine,
    reproduce,
    record,
    log,
    replay,
    node,
    serve,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evifuse {evifuse.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Multisensor data fusion with belief functions."""
