import json

import numpy as np
import pytest
from typer.testing import CliRunner

from evifuse.cli.app import app
from evifuse.evaluation.papers import dset_iris, dset_pima, dset_vehicles, rdsrc_accuracy


@pytest.fixture
def reproduce(monkeypatch):
    """Run the command with two trials of everything."""
    for module, names in {
        dset_iris: ["SPLITS"],
        dset_pima: ["SPLITS"],
        dset_vehicles: ["SAMPLES", "REPEATS"],
        rdsrc_accuracy: ["REPEATS"],
    }.items():
        for name in names:
            monkeypatch.setattr(module, name, 2)
    monkeypatch.setattr(rdsrc_accuracy, "SPREADS", (1.5, 2.0, 2.5))
    return lambda *arguments: CliRunner().invoke(app, ["reproduce", *map(str, arguments)])


def test_without_data_it_prints_what_it_can_and_names_the_rest(reproduce):
    result = reproduce()
    assert result.exit_code == 0
    assert "0.8882/0.8882" in result.stdout
    assert "Pima" not in result.stdout
    for name in ("pima", "breast_cancer_wisconsin", "sensit_vehicle", "sensit_nodes"):
        assert f"{name}.csv" in result.stderr


def test_with_data_the_json_holds_every_table_and_figure(reproduce, shared):
    result = reproduce("--data", shared / "data", "--json")
    assert result.stderr == ""
    document = json.loads(result.stdout)
    assert document["missing"] == {}

    dset, rdsrc = (
        {each["name"].split(",")[0]: each for each in paper["tables"] + paper["figures"]}
        for paper in document["papers"]
    )
    assert list(dset) == names(range(1, 6), (3, 4, 5))
    assert list(rdsrc) == names(range(1, 8), (3, 5, 6, 9, 10, 11, 12))
    for figure in (figure for paper in document["papers"] for figure in paper["figures"]):
        lengths = {len(curve) for panel in figure["panels"].values() for curve in panel.values()}
        assert lengths == {len(figure["x"])}

    assert rdsrc["Table 2"]["rows"]["Breast Cancer"]["Rows"] == {
        "printed": 699,
        "measured": 683,
        "sd": None,
    }
    masses = dset["Figure 4"]["panels"]["Pima"]
    assert np.sum(list(masses.values()), axis=0) == pytest.approx(1)
    assert (np.diff(masses["either"]) < 0).all()


def test_a_wrong_folder_is_one_line(reproduce, tmp_path):
    result = reproduce("--data", tmp_path)
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert "pima.csv" in result.stderr


def names(tables, figures):
    return [*(f"Table {n}" for n in tables), *(f"Figure {n}" for n in figures)]
