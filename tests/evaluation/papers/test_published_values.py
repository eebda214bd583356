"""The accuracy floors, under the protocols that `evifuse reproduce` uses."""

import numpy as np
import pytest

from evifuse import RDSRCClassifier
from evifuse.evaluation.papers import (
    dset_pima,
    dset_vehicles,
    paper_data,
    rdsrc_accuracy,
    rdsrc_features,
    rdsrc_memberships,
)


@pytest.fixture
def dataset(request):
    def load(name):
        if name not in paper_data.FILES:
            return paper_data.load()[name]
        return paper_data.read(name, request.getfixturevalue("shared") / "data")

    return load


def feature_tables(name, data):
    return {table.name: table for table in rdsrc_features.run({**paper_data.load(), name: data})}


@pytest.mark.parametrize("name", ["Iris", "Wine", "Breast Cancer"])
def test_apdi_equals_table_6_to_four_decimals(dataset, name):
    data = dataset(name)
    cells = [
        row[name] for row in feature_tables(name, data)["Table 6"].rows.values() if name in row
    ]
    assert len(cells) == data.X.shape[1]
    assert [round(cell.measured, 4) for cell in cells] == [cell.printed for cell in cells]


@pytest.mark.parametrize(("name", "omitted"), [("Iris", ""), ("Wine", " 3"), ("Breast Cancer", "")])
def test_ranking_and_selection_equal_table_5(dataset, name, omitted):
    row = feature_tables(name, dataset(name))["Table 5"].rows[name]
    assert row["Ranking"].measured == row["Ranking"].printed + omitted
    assert row["Selected"].measured == row["Selected"].printed


@pytest.mark.parametrize(("name", "floor"), [("Iris", 94.8), ("Wine", 94.5), ("Breast Cancer", 97)])
def test_rdsrc_accuracy(dataset, name, floor):
    data = dataset(name)
    splits = rdsrc_accuracy.folds(data)
    assert len(splits) == 50
    assert (
        rdsrc_accuracy.cross_validate(RDSRCClassifier(random_state=0), data, splits).mean() >= floor
    )


def test_dset_e_on_pima(dataset):
    pima = dataset("Pima")
    scores = [
        dset_pima.score(pima, dset_pima.models(pima, seed)["DSET-E"], *split)
        for seed, split in enumerate(dset_pima.splits(pima))
    ]
    assert len(scores) == 100
    assert np.mean(scores, axis=0)[1] >= 75


def test_fusing_eleven_nodes_gains_eight_points(dataset, monkeypatch):
    monkeypatch.setattr(dset_vehicles, "REPEATS", 2)
    local, fused = dset_vehicles.run_nodes(dataset("Nodes"))
    assert list(local.rows)[:-1] == [f"n{n:02}" for n in (1, *range(51, 57), *range(58, 62))]
    for method in ("DSET-P", "DSET-E"):
        assert fused.rows[method]["Average"].measured >= local.rows["Mean"]["Average"].measured + 8


def test_the_drawn_triangles_stand_on_the_class_mean(dataset):
    iris = dataset("Iris")
    figure = rdsrc_memberships.run(iris)[-1]
    lengths = iris.X[iris.y == "versicolor", 2]
    corners = np.array([-1, 0, 1]) * lengths.std(ddof=1)
    for spread in (1.5, 2.0, 2.5):
        expected = np.interp(figure.x, lengths.mean() + spread * corners, [0, 1, 0])
        assert figure.panels["versicolor"][f"gamma {spread}"] == pytest.approx(expected)
