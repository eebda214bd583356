import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.methods.catalogue import FUSION_METHODS

CLASSES = ["-1", "01", "NA", "[/bold]:smile:"]


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = np.arange(120)
    values = np.random.default_rng(0).normal(10 * (rows[:, None] % 4), size=(120, 3))
    table = pl.DataFrame(values, schema=["[red]a.x", "[red]a.y", "b"], orient="row")
    table[5, "b"] = None
    path = tmp_path_factory.mktemp("cli") / "data.csv"
    table.with_columns(label=pl.Series(CLASSES * 30), group=rows // 40).write_csv(path)
    return path


@pytest.fixture(scope="module")
def model(data):
    path = data.with_name("model.evf")
    assert run("fit", data, "--label", "4", "--method", "rdsrc", "-o", path).exit_code == 0
    return path


@pytest.mark.parametrize("method", FUSION_METHODS)
def test_fit_then_predict_gives_the_labels_as_typed(data, tmp_path, method):
    path, output = tmp_path / "model", tmp_path / "out.csv"
    fitted = run("fit", data, "--method", method, "-o", path, "--json")
    assert json.loads(fitted.stdout)["data"]["groups"] == 3
    printed = run("predict", path, data).stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert list(rows[0]) == [
        "prediction",
        "confidence",
        "belief",
        "plausibility",
        "conflict",
        "reason",
    ]
    assert [row["prediction"] for row in rows] == CLASSES * 30
    assert run("predict", path, data, "-o", output).stdout == ""
    assert output.read_text() == printed


def test_predict_agrees_with_python_whatever_the_column_order(data, model, tmp_path):
    table = pl.read_csv(data)
    table[table.columns[::-1]].rename(str.upper).write_csv(tmp_path / "new.tsv", separator="\t")
    rows = json.loads(run("predict", model, tmp_path / "new.tsv", "--json").stdout)
    expected = evifuse.load(model).predict_proba(table.drop("label", "group")).max(axis=1)
    assert [row["confidence"] for row in rows] == pytest.approx(expected, abs=1e-6)


def test_models_saved_from_python_without_column_names(tmp_path):
    X, y = [[0.0], [1.0], [10.0], [11.0]], [7, 7, 9, 9]
    evifuse.save(evifuse.RDSRCClassifier(spread=3).fit(X, y), tmp_path / "fusion")
    evifuse.save(evifuse.ELMClassifier().fit(X, y), tmp_path / "elm")
    (tmp_path / "new.csv").write_text("0.5\n10.5\n")
    rows = json.loads(run("predict", tmp_path / "fusion", tmp_path / "new.csv", "--json").stdout)
    assert [row["prediction"] for row in rows] == ["7", "9"]
    assert "not a fusion model" in run("predict", tmp_path / "elm", tmp_path / "new.csv").stderr
    assert "ELMClassifier" in run("inspect", tmp_path / "elm").stdout


def test_a_dash_is_standard_output(data, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("predict", model, data, "-o", "-").stdout == run("predict", model, data).stdout
    assert not list(tmp_path.iterdir())


def test_inspect_shows_the_chosen_spread(model):
    spread = evifuse.load(model).spread_
    assert f"spread={spread}" in run("inspect", model).stdout
    assert json.loads(run("inspect", model, "--json").stdout)["tuned"] == {"spread": spread}


def test_evaluate(data):
    result = run("evaluate", data, "--label", "LABEL")
    for phrase in [
        "Joint fusion",
        "Decision-level",
        "Faulty",
        "Smallest set",
        "Use ",
        "DSET-E",
        "DSET-P",
        "RDSRC",
        "Random forest",
        "groups kept whole",
        "[red]a",
    ]:
        assert phrase in result.stdout
    assert "Fusion does not help here" in result.stdout
    assert "120 rows, 2 sensors" in result.stderr


@pytest.mark.usefixtures("small_models")
def test_evaluate_as_json(data):
    result = json.loads(run("evaluate", data, "--method", "rdsrc", "--folds", 2, "--json").stdout)
    assert result["verdict"]["best_fusion"] == "rdsrc"
    assert len(result["methods"][0]["fold_accuracies"]) == 2


def test_inspect_shows_names_as_typed(model):
    assert all(name in run("inspect", model).stdout for name in [*CLASSES, "[red]a"])
    sensors = json.loads(run("inspect", model, "--json").stdout)["sensors"]
    assert sensors["[red]a"]["columns"] == ["[red]a.x", "[red]a.y"]


@pytest.mark.parametrize(("name", "columns"), [("[red]a", ["[red]a.x", "[red]a.y"]), ("b", ["b"])])
def test_a_sensor_is_kept_by_its_name_alone(data, tmp_path, name, columns):
    path = tmp_path / "model"
    assert run("fit", data, "--method", "rdsrc", "--sensor", name, "-o", path).exit_code == 0
    sensors = json.loads(run("inspect", path, "--json").stdout)["sensors"]
    assert {sensor: found["columns"] for sensor, found in sensors.items()} == {name: columns}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate {data}.absent", "No such file"),
        ("evaluate {data} --label [/x]", "no column '[/x]'"),
        ("evaluate {data} --sensor absent", "NAME=COLUMNS"),
        ("fit {data} -o {data}", "is an input"),
        ("fit {data} -o {model} --method forest", "no method 'forest'"),
        ("predict {model} {data} -o {data}", "is an input"),
        ("predict {model} {data} -o {model}", "is an input"),
        ("predict {model} {model}", "model.evf"),
        ("inspect {data}", "data.csv"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(data, model, command, message):
    before = data.read_bytes(), model.read_bytes()
    result = run(*(word.format(data=data, model=model) for word in command.split()))
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert (data.read_bytes(), model.read_bytes()) == before


@pytest.mark.parametrize("command", ["predict", "inspect"])
def test_a_closed_pipe_is_a_clean_exit(data, model, command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [command, model, data] if command == "predict" else [command, model]
    result = subprocess.run(
        [sys.executable, "-m", "evifuse", *arguments], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
