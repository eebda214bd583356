"""`evaluate` and `fit` keep neighbours in time together, and say so."""

import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.io.tables import parquet
from evifuse.methods.baselines import BestSensor, SensorStacking

QUICK = ["--method", "rdsrc", "--folds", 3]


def run(*arguments):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture
def runs():
    """Sixty runs of near-copies, whose labels have nothing to do with the readings."""
    rng = np.random.default_rng(0)
    readings = rng.normal(size=(60, 3)).repeat(10, 0) + rng.normal(0, 0.01, (600, 3))
    labels = rng.permutation(["on", "off"] * 30).repeat(10)
    table = pl.DataFrame(readings, schema=["a.x", "a.y", "b"], orient="row")
    return table.with_columns(time=np.arange(600) / 2, label=labels)


@pytest.mark.parametrize("by", ["order", "time"])
def test_evaluate_finds_nothing_in_unrelated_runs(runs, tmp_path, by):
    table = runs.drop("time") if by == "order" else runs.sample(fraction=1, shuffle=True, seed=0)
    table.write_csv(tmp_path / "runs.csv")
    found = json.loads(run("evaluate", tmp_path / "runs.csv", *QUICK, "--json").stdout)
    assert found["split"]["by"] == by
    assert max(method["accuracy"] for method in found["methods"]) < 0.7


@pytest.mark.usefixtures("small_models")
def test_the_text_and_the_report_say_how_rows_were_split(runs, tmp_path):
    runs.sort("label").drop("time", "b").write_csv(tmp_path / "sorted.csv")
    text = run("evaluate", tmp_path / "sorted.csv", *QUICK, "--report", tmp_path / "r.html").stdout
    for said in (text, (tmp_path / "r.html").read_text()):
        assert "split into long stretches" in said
        assert "mostly in one run each" in said


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_fit_follows_the_time_column(runs, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(parquet, "_PARTITION_CELLS", 1000)
    getattr(runs.sample(fraction=1, shuffle=True, seed=0), f"write_{kind}")(tmp_path / f"t.{kind}")
    result = run("fit", tmp_path / f"t.{kind}", "--method", "dset", "-o", tmp_path / "m", "--json")
    assert "long stretches by 'time'" in result.stderr
    assert json.loads(result.stdout)["split"]["time_columns"] == ["time"]
    X = runs.drop("time", "label")
    expected = evifuse.DSETClassifier(random_state=0).fit(X, runs["label"])
    np.testing.assert_allclose(evifuse.load(tmp_path / "m").accuracy_, expected.accuracy_)


def test_baselines_do_not_trust_a_sensor_that_only_recognises_the_run(runs):
    y = runs["label"].to_numpy()
    X = runs.with_columns(b=np.random.default_rng(1).normal(1.5 * (y == "on")))
    sensors = {"a": ["a.x", "a.y"], "b": ["b"]}
    assert BestSensor(sensors).fit(X, y).sensor_ == "b"
    weights = SensorStacking(sensors).fit(X, y).judge_.coef_[0]
    assert weights[3] > 2 * weights[1]
