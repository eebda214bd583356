"""The look that the plots share, and how users' names get into them."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes

BLUE, ORANGE, GREY, PALE = "#1f66ad", "#d9662b", "#66707c", "#dde2e8"
_DISTINCT = [BLUE, ORANGE, "#2a9d78", "#9a62b3", "#c9a227", "#56b4e9", "#7a4b32"]
_LONGEST_NAME = 22


def colours(count: int) -> list[Any]:
    """As many different colours."""
    if count <= len(_DISTINCT):
        return _DISTINCT[:count]
    palette = colormaps["tab20"] if count <= 20 else colormaps["turbo"].resampled(count)
    return [palette(at) for at in range(count)]


def literal(name: object, longest: int = _LONGEST_NAME) -> str:
    """A name on one short line, which Matplotlib will not read as mathematics."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) > longest:  # Similar names tend to differ at one end or the other.
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def tidy(ax: Axes, x_label: str, y_label: str = "", grid: Literal["x", "y"] = "y") -> None:
    """Label the axes, and leave only a base line and a faint grid."""
    ax.set_xlabel(literal(x_label, 60), color=GREY)
    ax.set_ylabel(literal(y_label, 60), color=GREY)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(PALE)
    ax.tick_params(length=0)
    ax.grid(axis=grid, color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Give each name a row, from the top down."""
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)


def legend(ax: Axes, handles: Sequence[Artist], names: Iterable[object]) -> None:
    """Put a legend above the plot. Names are passed, as a label starting with _ would be hidden."""
    labels = [literal(name) for name in names]
    ax.legend(
        handles,
        labels,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=4 if max(map(len, labels)) <= 10 else 2,
        frameon=False,
        borderaxespad=0.1,
        columnspacing=1,
        handlelength=1.1,
        handletextpad=0.4,
    )
