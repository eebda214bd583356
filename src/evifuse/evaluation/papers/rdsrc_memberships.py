"""The RDSRC paper's sketches of membership functions, drawn for the petal length of Iris."""

from dataclasses import replace

import numpy as np

from evifuse.evaluation.papers.experiment import PaperData
from evifuse.evaluation.papers.reproduction import Figure
from evifuse.models.rdsrc.membership import Memberships

PETAL_LENGTH = 2
LENGTHS = np.linspace(1, 7, 121)


def run(iris: PaperData) -> list[Figure]:
    """Compute the curves of Figures 3, 5 and 6. Figures 1 and 2 sketch the band of Figure 6."""
    species = np.unique(iris.y).tolist()
    pair = {name: _membership(iris, name, "gaussian", 2) for name in species[1:]}
    pair["both"] = np.min(list(pair.values()), axis=0).tolist()
    triangles = {name: _membership(iris, name, "triangular", 2) for name in species}
    spreads = {
        f"gamma {spread}": _membership(iris, "versicolor", "triangular", spread)
        for spread in (1.5, 2.0, 2.5)
    }
    return [
        _figure("Figure 3", "Two Gaussian memberships and their overlap", {"Iris": pair}),
        _figure("Figure 5", "Triangular memberships at gamma 2", {"Iris": triangles}),
        replace(
            _figure("Figure 6", "One class's triangle at three spreads", {"versicolor": spreads}),
            kind="band",
        ),
    ]


def _membership(iris: PaperData, species: str, shape: str, spread: float) -> list[float]:
    lengths = iris.X[iris.y == species, PETAL_LENGTH]
    centre, width = np.full((1, 1), lengths.mean()), np.full((1, 1), spread * lengths.std(ddof=1))
    # With no other class to share with, the mass on a class is its membership.
    masses, _ = Memberships(shape, centre, width, np.ones(1)).average(LENGTHS[:, None])
    degrees: list[float] = masses[:, 0].tolist()
    return degrees


def _figure(name: str, title: str, panels: dict[str, dict[str, list[float]]]) -> Figure:
    method = "The paper's sketch, drawn for the petal length of all Iris rows."
    return Figure(name, title, method, "length (cm)", "membership", LENGTHS.tolist(), panels)
