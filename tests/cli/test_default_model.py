import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(run("predict", *arguments).stdout)))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    heard = y ^ (rng.random(200) < 0.15)
    a = rng.normal(y)
    columns = {"=a": a, "twin": a, "b": rng.normal(y), "door": np.array(["open", "shut"])[heard]}
    path = tmp_path_factory.mktemp("default") / "data.csv"
    labels = np.array(["car", 'v,"an'])[y]
    pl.DataFrame(columns | {"mode": rng.integers(3, size=200), "label": labels}).write_csv(path)
    return path


@pytest.fixture(scope="module")
def model(data):
    result = run("fit", data, "--categorical", "mode", "-o", data.with_name("model"))
    assert "Categorical sensors: 'mode', 'door'" in result.stderr
    return data.with_name("model")


def test_sets_abstention_and_explanations_agree_with_python(data, model):
    found = rows(model, data, "--explain", "--coverage", 0.97, "--error-rate", 0.08)
    fitted = evifuse.load(model)
    X = pl.read_csv(data, schema_overrides={"mode": pl.String}).drop("label")
    decisions, sets = fitted.decide(X, error_rate=0.08), fitted.predict_set(X, 0.97)
    assert [row["prediction"] or None for row in found] == decisions.label.tolist()
    assert {row["reason"] for row in found} == {"", "not sure enough"}
    assert [json.loads(row["set"]) for row in found] == [fitted.classes_[s].tolist() for s in sets]
    health = fitted.explain(X).as_columns()["=a.health"]
    assert [float(row["'=a.health"]) for row in found] == pytest.approx(health, abs=1e-6)


@pytest.mark.parametrize("method", ["fusion", "dset", "rdsrc"])
def test_a_row_with_no_sensor_is_undecided(data, tmp_path, method):
    fitted = run("fit", data, "--method", method, "-o", tmp_path / "model")
    assert ("leaves out 'door'" in fitted.stderr) == (method != "fusion")
    (tmp_path / "new.csv").write_text("id,=a,twin,b,door,mode\n1,,,,,\n2,0,0,0,open,1\n")
    empty, full = rows(tmp_path / "model", tmp_path / "new.csv")
    assert (empty["prediction"], empty["reason"]) == ("", "no usable sensor")
    assert (full["prediction"], full["reason"]) == ("car", "")
    explained = run("predict", tmp_path / "model", tmp_path / "new.csv", "--explain")
    assert ("cannot explain" in explained.stderr) == (method != "fusion")


def test_inspect_shows_members_and_duplicates(model):
    shown = run("inspect", model).stdout
    assert "Duplicates, counted once: =a, twin" in shown
    assert "stack's members: vote" in shown


def test_decision_level_on_a_sample(data, tmp_path, monkeypatch):
    monkeypatch.setattr("evifuse.models.fusion.tuning.MOST_ROWS", 100)
    result = run("fit", data, "--decision-level", "-o", tmp_path / "model")
    assert "of the 200 rows" in result.stderr
    assert evifuse.load(tmp_path / "model").joint is False


@pytest.mark.parametrize(("ignore", "fate"), [("twin", "numeric sensors only"), ("1-3", "not run")])
@pytest.mark.usefixtures("small_models")
def test_evaluate_says_how_each_method_took_categories(data, ignore, fate):
    result = run(
        "evaluate", data, "--folds", 2, "--ignore", ignore, "--categorical", "mode", "--json"
    )
    found = json.loads(result.stdout)
    assert fate in " ".join(found["caveats"])
    assert found["methods"][0]["name"] == "fusion"
    assert next(iter(found["sensors"]["loss_costs"])) == "door"


def test_wrapped_estimators_need_trust(data, tmp_path):
    pytest.importorskip("skops")
    table, path = pl.read_csv(data), tmp_path / "model"
    model = evifuse.FusionClassifier(joint=False, evidence={"b": GaussianNB()})
    evifuse.save(model.fit(table["=a", "b"], table["label"]), path)
    for command in (["inspect", path], ["predict", path, data]):
        refused = run(*command)
        assert refused.exit_code == 1
        assert run(*command, "--trust", refused.stderr.split()[-1]).exit_code == 0
