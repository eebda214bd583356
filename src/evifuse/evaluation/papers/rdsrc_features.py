"""The RDSRC paper's account of its data and features: Tables 2, 3, 5 and 6."""

from collections.abc import Iterable

import numpy as np

from evifuse.datasets import AIR_TARGET_FEATURES, AIR_TARGET_INTERVALS
from evifuse.evaluation.papers.experiment import PaperData
from evifuse.evaluation.papers.reproduction import Cell, Result, ResultTable
from evifuse.models.rdsrc.selection import APDISelector

TABLE_2 = {
    "Iris": (4, 150, 3),
    "Wine": (13, 178, 3),
    "Breast Cancer": (9, 699, 2),
    "Artificial": (3, 300, 3),
}
TABLE_5 = {
    "Iris": (4, 3, 1, 2),
    "Wine": (7, 12, 13, 11, 10, 6, 1, 4, 9, 2, 8, 5),
    "Breast Cancer": (2, 9, 3, 6, 7, 4, 1, 5, 8),
    "Artificial": (3, 2, 1),
}
TABLE_6 = {
    "Iris": (0.8882, 0.8501, 0.4355, 0.2007),
    "Wine": (
        *(0.6161, 0.5562, 0.4788, 0.4135, 0.3961, 0.3775, 0.3687),
        *(0.1663, 0.1593, 0.1474, 0.1351, 0.0522, 0.0483),
    ),
    "Breast Cancer": (0.6618, 0.6568, 0.6553, 0.4918, 0.4347, 0.4119, 0.4102, 0.3749, 0.1175),
    "Artificial": (0.7275, 0.6168, 0.5053),
}
TABLE_7_SIZES = {"Iris": 2, "Wine": 7, "Breast Cancer": 4, "Artificial": 2}


def run(datasets: dict[str, PaperData]) -> list[Result]:
    """Recompute the tables for each of the paper's data sets that is given."""
    selectors = {name: APDISelector().fit(data.X, data.y) for name, data in datasets.items()}
    return [
        _sizes(datasets),
        _intervals(datasets["Artificial"]),
        _rankings(selectors),
        _scores(selectors),
    ]


def _sizes(datasets: dict[str, PaperData]) -> ResultTable:
    rows = {}
    for name, data in datasets.items():
        sizes = {"Features": data.X.shape[1], "Rows": len(data.y), "Classes": len(set(data.y))}
        rows[name] = {
            column: Cell(printed, size)
            for (column, size), printed in zip(sizes.items(), TABLE_2[name], strict=True)
        }
    return ResultTable("Table 2", "The data sets", "Rows with an empty cell are left out.", rows, 0)


def _intervals(targets: PaperData) -> ResultTable:
    rows = {
        name: {
            feature: Cell(f"[{low}, {high}]", f"[{drawn.min():.1f}, {drawn.max():.1f}]")
            for feature, (low, high), drawn in zip(
                AIR_TARGET_FEATURES, intervals, targets.X[targets.y == name].T, strict=True
            )
        }
        for name, intervals in AIR_TARGET_INTERVALS.items()
    }
    method = "The range of one draw of make_air_targets. The paper's own draw is unknown."
    return ResultTable("Table 3", "Intervals of the air targets", method, rows)


def _rankings(selectors: dict[str, APDISelector]) -> ResultTable:
    rows = {}
    for name, selector in selectors.items():
        order, size = np.argsort(-selector.scores_), TABLE_7_SIZES[name]
        selected = order[selector.get_support()[order]]
        rows[name] = {
            "Ranking": Cell(_spaced(TABLE_5[name]), _spaced(order + 1)),
            "Selected": Cell(_spaced(TABLE_5[name][:size]), _spaced(selected + 1)),
            "Size": Cell(size, len(selected)),
        }
    return ResultTable(
        "Table 5",
        "Features ranked by APDI, and those that Algorithm 1 selects",
        "On all rows. The printed selection is the head of the printed ranking, at the size that "
        "Table 7 gives. As in the paper, bare nuclei is the last Breast Cancer feature.",
        rows,
        0,
    )


def _scores(selectors: dict[str, APDISelector]) -> ResultTable:
    rows: dict[str, dict[str, Cell]] = {}
    for name, selector in selectors.items():
        scores = sorted(selector.scores_.tolist(), reverse=True)
        for rank, pair in enumerate(zip(TABLE_6[name], scores, strict=True), start=1):
            rows.setdefault(f"rank {rank}", {})[name] = Cell(*pair)
    method = "On all rows, from the overlap of Gaussian memberships."
    return ResultTable("Table 6", "APDI of the ranked features", method, rows, 4)


def _spaced(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))
