"""Plots of what `compare` found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from evifuse.evaluation.redundancy import Redundancy
from evifuse.evaluation.scores import Score, abstention_curve, calibration_curve
from evifuse.report.style import BLUE, GREY, ORANGE, PALE, colours, legend, literal, name_rows, tidy
from evifuse.runtime.arrays import Floats

_LETTERS_ACROSS, _LONGEST_TURNED_NAME, _MOST_NUMBERED_CELLS = 36, 8, 20
_MOST_ABSTENTION = 0.8  # Past it, few rows are left and the error rate is noise.


def plot_methods(ax: Axes, scores: Sequence[Score]) -> None:
    """Each method's accuracy with healthy and with faulty sensors, best on average first."""
    scores = sorted(scores, key=lambda score: -score.accuracy - score.faulty_accuracy)
    healthy, faulty = 100 * np.array([(s.accuracy, s.faulty_accuracy) for s in scores]).T
    rows = np.arange(len(scores))
    ax.hlines(rows, faulty, healthy, color=PALE, linewidth=3)
    dots = [
        ax.plot(faulty, rows, "D", color=ORANGE, markersize=5)[0],
        ax.plot(healthy, rows, "o", color=BLUE, markersize=6)[0],
    ]
    for row, pair in enumerate(zip(faulty, healthy, strict=True)):
        low, high = sorted(zip(pair, (ORANGE, BLUE), strict=True))
        _beside(ax, f"{low[0]:.1f}", low[0], row, low[1], side=-1)
        _beside(ax, f"{high[0]:.1f}", high[0], row, high[1])
    ax.margins(x=0.22)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*ax.get_xlim())
    ax.set_xticks([t for t in ticks if max(ax.get_xlim()[0], 0) <= t <= min(ax.get_xlim()[1], 100)])
    name_rows(ax, [score.method.title for score in scores])
    tidy(ax, "Accuracy (%)", grid="x")
    legend(ax, dots, ["Faulty sensors", "Healthy sensors"])


def plot_sensors(ax: Axes, shares: Mapping[str, float], label: str) -> None:
    """A bar for each sensor, in per cent, such as `SensorStudy.loss_costs`."""
    values = 100 * np.array(list(shares.values()))
    ax.barh(range(len(values)), values, 0.62, color=np.where(values < 0, ORANGE, BLUE))
    for row, value in enumerate(values):
        text = "no readings" if np.isnan(value) else f"{value:z.1f}".replace("-", "\N{MINUS SIGN}")
        _beside(ax, text, float(np.fmax(value, 0)), row, GREY)
    ax.margins(x=0.16)
    name_rows(ax, list(shares))
    tidy(ax, label, grid="x")


def plot_redundancy(ax: Axes, redundancy: Redundancy) -> None:
    """How strongly each pair of sensors errs on the same rows, as a correlation."""
    pairs = np.where(np.eye(len(redundancy.sensors)), np.nan, redundancy.shared_errors)
    _matrix(ax, pairs, redundancy.sensors, "Purples")
    if len(pairs) <= _MOST_NUMBERED_CELLS // 2:
        _number_cells(ax, pairs, np.isfinite(pairs), "{:z.2f}")
    else:
        bar = ax.figure.colorbar(ax.images[-1], ax=ax, location="bottom", aspect=50, pad=0.01)
        bar.ax.set_frame_on(False)
        bar.ax.tick_params(length=0, labelsize="small")
    ax.set_xlabel("Correlation of errors", color=GREY)


def plot_confusion(
    ax: Axes, score: Score, classes: ArrayLike, only: Sequence[int] | None = None
) -> None:
    """Where each class's rows went, in per cent. `only` picks some classes, by index."""
    counts, names = score.confusion, np.asarray(classes)
    shown = np.arange(len(names)) if only is None else np.asarray(only)
    shares = (counts / np.maximum(counts.sum(1, keepdims=True), 1))[np.ix_(shown, shown)]
    _matrix(ax, shares, names[shown].tolist(), "Blues")
    if len(shown) <= _MOST_NUMBERED_CELLS:
        _number_cells(ax, shares, shares > 0.005, "{:.0%}")
    ax.set_xlabel("Predicted class", color=GREY)


def plot_calibration(ax: Axes, scores: Sequence[Score]) -> None:
    """Accuracy against confidence, for rows binned by confidence."""
    lines = [
        ax.plot(*calibration_curve(score)[:2], "o-", color=colour, markersize=3.5, zorder=9 - at)[0]
        for at, (score, colour) in enumerate(zip(scores, colours(len(scores)), strict=True))
    ]
    limits = (min(*ax.get_xlim(), *ax.get_ylim(), 0.9), 1.02)
    ax.set(xlim=limits, ylim=limits)
    ideal = ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=0.8)
    _in_per_cent(ax)
    tidy(ax, "Confidence", "Share right")
    legend(ax, lines + ideal, [*(score.method.title for score in scores), "Ideal"])


def plot_abstention(ax: Axes, scores: Sequence[Score]) -> None:
    """The error rate on the rows that remain when the least confident are left undecided."""
    lines = []
    for at, (score, colour) in enumerate(zip(scores, colours(len(scores)), strict=True)):
        abstained, error = abstention_curve(score)
        grid = np.linspace(0, _MOST_ABSTENTION, 161)
        reached = np.searchsorted(abstained, grid, "right") - 1
        lines += ax.plot(grid, error[reached], color=colour, zorder=9 - at, clip_on=False)
    ax.set(xlim=(0, _MOST_ABSTENTION), ylim=(0, max(ax.get_ylim()[1], 0.01)))
    _in_per_cent(ax)
    tidy(ax, "Rows left undecided", "Errors among the rest")
    legend(ax, lines, [score.method.title for score in scores])


def _beside(ax: Axes, text: str, x: float, y: float, colour: str, side: int = 1) -> None:
    align = "left" if side > 0 else "right"
    ax.annotate(
        text, (x, y), (6 * side, 0), textcoords="offset points", ha=align, va="center", color=colour
    )


def _in_per_cent(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def _matrix(ax: Axes, values: Floats, names: Sequence[Any], palette: str) -> None:
    """Cells from 0 to 1. Names that cannot head a column are numbered."""
    ax.imshow(values, palette, vmin=0, vmax=1, aspect="auto", interpolation="none")
    rows = columns = [literal(name, 20) for name in names]
    longest, step = max(map(len, rows)), 1
    upright = len(names) * longest <= _LETTERS_ACROSS
    if numbered := not upright and longest > _LONGEST_TURNED_NAME:
        columns = [str(number) for number in range(1, len(names) + 1)]
        rows = [f"{name} ({number})" for name, number in zip(rows, columns, strict=True)]
        step = -(-len(names) // _MOST_NUMBERED_CELLS)
    ax.set_xticks(
        range(0, len(names), step), columns[::step], rotation=0 if upright or numbered else 90
    )
    ax.set_yticks(range(len(names)), rows)
    ax.tick_params(length=0, labelsize="medium" if len(names) <= 12 else "small")
    ax.spines[:].set_color(PALE)


def _number_cells(ax: Axes, values: Floats, where: Any, form: str) -> None:
    size = "medium" if len(values) <= 8 else "small" if len(values) <= 12 else "x-small"
    for row, column in np.argwhere(where):
        value = values[row, column]
        text, colour = form.format(value).rstrip("%"), "white" if value > 0.55 else "#1c2530"
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)
