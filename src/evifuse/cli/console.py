"""Where text goes: results to standard output, notices and progress to standard error."""

import json
import logging
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit with a failure; the program treats a closed pipe as a normal end.
        self.quiet = True
        raise BrokenPipeError


# Class and column names come from users' files, so no string is read as markup or as an emoji code.
stdout = _Console(markup=False, emoji=False, highlight=False)
stderr = _Console(markup=False, emoji=False, highlight=False, stderr=True)


def notice(message: str) -> None:
    """Print one unwrapped line on standard error."""
    stderr.print(message, soft_wrap=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


def show_log() -> None:
    """Print what the library logs or warns of as notices."""
    logger = logging.getLogger("evifuse")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_, **__: notice(str(message))


def plain_table(*headers: str, title: str | None = None) -> Table:
    """Start a table whose first column holds names and whose other columns hold figures."""
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(header, justify="right" if position else "left", overflow="fold")
    return table


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on a terminal, and yield ``report(done, total)`` to move it."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=False,
        disable=not stderr.is_terminal,
    ) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def print_json(document: object) -> None:
    """Print strict JSON: NumPy values become plain ones, and NaN and infinity become null."""
    print(json.dumps(_plain(document), indent=2, allow_nan=False))


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say(*lines: str) -> None:
    """Print sentences, which only a terminal wraps."""
    for line in lines:
        stdout.print(line, soft_wrap=not stdout.is_terminal)
