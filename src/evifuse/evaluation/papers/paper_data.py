"""The papers' data sets: three that are always at hand, and four read from files."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris, load_wine

from evifuse.datasets import make_air_targets
from evifuse.evaluation.papers.experiment import PaperData
from evifuse.io.tables.read import read_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.models.sensors import resolve_sensors


def _as_rdsrc_uses(cancer: PaperData) -> PaperData:
    """The complete rows, with the sixth column, bare nuclei, moved last."""
    complete = ~np.isnan(cancer.X).any(axis=1)
    return PaperData(cancer.X[complete][:, [0, 1, 2, 3, 4, 6, 7, 8, 5]], cancer.y[complete])


@dataclass(frozen=True)
class DataFile:
    """A table that is not shipped, what it must hold, and the results that depend on it."""

    name: str
    needed_for: str
    columns: int
    classes: tuple[str, ...] | None = None
    group: str | None = None
    prepare: Callable[[PaperData], PaperData] = lambda data: data


FILES = {
    "Pima": DataFile("pima.csv", "DSET-E's Table 2 and Figures 4 and 5", 8),
    "Vehicles": DataFile("sensit_vehicle.csv", "DSET-E's Table 3", 100, ("AAV", "DW")),
    "Nodes": DataFile("sensit_nodes.csv", "DSET-E's Tables 4 and 5", 2300, ("AAV", "DW"), "group"),
    "Breast Cancer": DataFile(
        "breast_cancer_wisconsin.csv",
        "RDSRC's Figure 11 and its Breast Cancer rows",
        9,
        prepare=_as_rdsrc_uses,
    ),
}


def load(folder: str | PathLike[str] | None = None) -> dict[str, PaperData]:
    """Iris, Wine, the air targets, and whichever of `FILES` the folder holds."""
    iris, wine = load_iris(), load_wine()
    datasets = {
        "Iris": PaperData(iris.data, iris.target_names[iris.target]),
        "Wine": PaperData(wine.data, wine.target),
        "Artificial": PaperData(*make_air_targets(random_state=0)),
    }
    if folder is None:
        return datasets
    found = [name for name, file in FILES.items() if Path(folder, file.name).exists()]
    if not found:
        raise ValueError(f"{folder} holds none of {', '.join(f.name for f in FILES.values())}")
    return datasets | {name: read(name, folder) for name in found}


def read(name: str, folder: str | PathLike[str]) -> PaperData:
    """Read one of `FILES`, and check that it can be the paper's data."""
    file = FILES[name]
    path = Path(folder, file.name)
    table, _ = labelled_dataset(read_table(path), "label", file.group)
    columns, classes = table.readings.columns, tuple(np.unique(table.labels).tolist())
    if len(columns) != file.columns:
        raise ValueError(f"{path} must have {file.columns} columns of readings, not {len(columns)}")
    if file.classes and classes != file.classes:
        raise ValueError(f"{path} must have the classes {file.classes}, not {classes}")
    sensors = resolve_sensors(table.sensors, len(columns), columns)
    return file.prepare(PaperData(table.readings.to_numpy(), table.labels, sensors, table.groups))
