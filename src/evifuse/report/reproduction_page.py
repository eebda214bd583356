"""The report of `evifuse reproduce`."""

import numpy as np
from matplotlib.axes import Axes

from evifuse.belief import Frame, Mass
from evifuse.evaluation.papers import Cell, Figure, Paper, Reproduction
from evifuse.report.page import picture, render
from evifuse.report.paper_plots import plot_curves, plot_masses
from evifuse.report.style import BLUE

CLOSE_POINTS = 2


def reproduction_html(reproduction: Reproduction) -> str:
    """Both papers' printed and measured results, as one HTML page that needs no other file."""
    return render(
        "reproduction.html",
        reproduction=reproduction,
        gaps={paper.method: _accuracy_gaps(paper) for paper in reproduction.papers},
        gap=_gap,
        close=CLOSE_POINTS,
        draw=lambda figure, panel: picture(_plot_panel, figure, panel, height=2.6),
    )


def _gap(cell: Cell) -> float | None:
    """Measured less printed, for an accuracy. Only accuracies vary over trials."""
    if cell.sd is None or cell.printed is None:
        return None
    return float(cell.measured) - float(cell.printed)


def _accuracy_gaps(paper: Paper) -> list[float]:
    cells = (cell for table in paper.tables for row in table.rows.values() for cell in row.values())
    return [gap for gap in map(_gap, cells) if gap is not None]


def _plot_panel(ax: Axes, figure: Figure, panel: str) -> None:
    curves = figure.panels[panel]
    values = np.array(list(curves.values()))
    if figure.kind == "masses":
        plot_masses(ax, Mass.from_singletons(Frame(list(curves)[:-1]), values.T))
        return
    plot_curves(ax, figure.x, curves, figure.x_label, figure.y_label)
    if figure.kind == "band":
        ax.fill_between(figure.x, values[0], values[-1], color=BLUE, alpha=0.15, linewidth=0)
    for name, line in zip(curves, list(ax.lines), strict=True):
        if name in figure.printed:
            ax.axhline(figure.printed[name], color=line.get_color(), linestyle=":", linewidth=1)
