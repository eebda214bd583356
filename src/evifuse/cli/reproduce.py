"""``evifuse reproduce``: the two papers' results, printed beside measured."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from evifuse.cli.console import notice, plain_table, print_json, progress_bar, stdout
from evifuse.cli.report_file import Report, report_draft

if TYPE_CHECKING:
    from evifuse.evaluation.papers import Cell, Figure, ResultTable

Item = TypeVar("Item")
POINTS_SHOWN = 7  # What fits in 80 columns; --json has every point.


def reproduce(
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Folder with the Pima, Breast Cancer and SensIT tables. Without it, only the "
            "experiments on Iris, Wine and generated data run.",
        ),
    ] = None,
    report: Report = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, with every point of every curve.")
    ] = False,
) -> None:
    """Recompute the tables and figures of the DSET-E and RDSRC papers."""
    from evifuse.evaluation import papers
    from evifuse.evaluation.papers.paper_data import FILES

    tables = [data / file.name for file in FILES.values()] if data else []
    with report_draft(report, tables) as draft:
        reproduction = papers.reproduce(data, _track)
        if draft:
            from evifuse.report import reproduction_html

            draft.write_text(reproduction_html(reproduction), "utf-8")
    if as_json:
        print_json(asdict(reproduction))
    else:
        stdout.print("Cells read printed/measured ±s.d. over trials; - is a value not printed.")
        for paper in reproduction.papers:
            stdout.print(f'\n{paper.method}: "{paper.title}"\n', style="bold underline")
            for table in paper.tables:
                _print_table(table)
            for figure in paper.figures:
                _print_figure(figure)
    for name, needed_for in reproduction.missing.items():
        notice(f"Not run: {needed_for}. Needs {name} in {data or 'a folder given as --data'}.")


def _track(steps: Sequence[Item], description: str) -> Iterator[Item]:
    with progress_bar(description) as report:
        for done, step in enumerate(steps):
            report(done, len(steps))
            yield step


def _print_heading(result: "ResultTable | Figure") -> None:
    stdout.print(f"{result.name}. {result.title}", style="bold")
    stdout.print(result.method, style="dim")


def _print_table(table: "ResultTable") -> None:
    grid = plain_table("", *table.columns)
    for name, row in table.rows.items():
        grid.add_row(name, *(_text(row.get(column), table.decimals) for column in table.columns))
    _print_heading(table)
    stdout.print(grid)


def _text(cell: "Cell | None", decimals: int) -> str:
    if cell is None:
        return ""
    if isinstance(cell.measured, str):
        return f"{cell.printed} / {cell.measured}"
    printed = "-" if cell.printed is None else f"{cell.printed:.{decimals}f}"
    spread = "" if cell.sd is None else f" ±{cell.sd:.1f}"
    return f"{printed}/{cell.measured:.{decimals}f}{spread}"


def _print_figure(figure: "Figure") -> None:
    last = len(figure.x) - 1
    shown = [round(point * last / (POINTS_SHOWN - 1)) for point in range(POINTS_SHOWN)]
    grid = plain_table(figure.x_label, *(f"{figure.x[at]:.3g}" for at in shown))
    for panel, curves in figure.panels.items():
        for name, values in curves.items():
            label = f"{panel}: {name}" if len(figure.panels) > 1 else name
            if name in figure.printed:
                label += f" (printed {figure.printed[name]:g})"
            grid.add_row(label, *(f"{values[at]:.2f}" for at in shown))
        grid.add_section()
    _print_heading(figure)
    stdout.print(grid)
