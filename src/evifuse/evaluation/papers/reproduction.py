"""What a reproduction returns: plain tables and curves, ready for JSON or a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Cell:
    """A paper's value, if it prints one, beside ours and its standard deviation over trials."""

    printed: float | str | None
    measured: float | str
    sd: float | None = None

    @classmethod
    def from_trials(cls, printed: float | None, trials: ArrayLike) -> "Cell":
        """Summarise repeated measurements by their mean and sample standard deviation."""
        values = np.asarray(trials, dtype=float)
        return cls(printed, float(values.mean()), float(values.std(ddof=1)))


@dataclass(frozen=True)
class ResultTable:
    """One of a paper's tables, as `rows[row][column]`. A row need not fill every column."""

    name: str
    title: str
    method: str
    rows: dict[str, dict[str, Cell]]
    decimals: int = 2

    @property
    def columns(self) -> list[str]:
        """Column names, in order of first use."""
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))


@dataclass(frozen=True)
class Figure:
    """One of a paper's plots, as `panels[panel][curve]`, each curve holding one value per `x`.

    `printed` gives the level of those curves for which the paper's text states one. Of the kinds,
    "masses" are stacked, with the whole frame last, and a "band" spans the first and last curve.
    """

    name: str
    title: str
    method: str
    x_label: str
    y_label: str
    x: list[float]
    panels: dict[str, dict[str, list[float]]]
    printed: dict[str, float] = field(default_factory=dict)
    kind: Literal["curves", "masses", "band"] = "curves"


Result = ResultTable | Figure


@dataclass(frozen=True)
class Paper:
    """The tables and figures recomputed for one paper."""

    method: str
    title: str
    tables: list[ResultTable]
    figures: list[Figure]


@dataclass(frozen=True)
class Reproduction:
    """Both papers' results. `missing` maps each absent data file to the results that need it."""

    papers: list[Paper]
    missing: dict[str, str]


def tabulate(
    printed: Mapping[str, Sequence[float | None]], columns: Sequence[str], trials: ArrayLike
) -> dict[str, dict[str, Cell]]:
    """Set printed rows beside `trials` of shape (n_trials, n_rows, n_columns)."""
    by_row = np.moveaxis(np.asarray(trials), 0, -1)
    return {
        row: {
            column: Cell.from_trials(value, measured)
            for column, value, measured in zip(columns, values, by_column, strict=True)
        }
        for (row, values), by_column in zip(printed.items(), by_row, strict=True)
    }
