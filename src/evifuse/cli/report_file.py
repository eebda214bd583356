"""The ``--report`` option of the commands that have one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from evifuse.cli.console import notice

Report = Annotated[
    Path | None,
    Option("--report", metavar="FILE.html", help="Also write a self-contained HTML report."),
]


@contextmanager
def report_draft(path: Path | None, inputs: Iterable[Path]) -> Iterator[Path | None]:
    """Yield a file that becomes the report. A path that will not do is refused on entry."""
    from evifuse.io.atomic import replacing
    from evifuse.io.tables.output import check_destination

    if path is None:
        yield None
        return
    check_destination(path, inputs)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the report is a web page, so its name must end in .html, unlike {path}")
    with replacing(path) as draft:
        yield draft
    notice(f"Wrote the report to {path}.")
