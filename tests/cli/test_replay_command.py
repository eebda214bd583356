import json
import select
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.models.eknn.eknn_classifier import EvidentialKNNClassifier


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], input=stdin)


def objects(result):
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng, rows = np.random.default_rng(0), np.arange(150)
    values = rng.normal(2 * (rows[:, None] % 3), size=(150, 3))
    values[rng.random(values.shape) < 0.2] = np.nan
    table = pl.DataFrame(values, schema=["a.x", "a.y", "b"], orient="row").with_columns(
        door=pl.Series(
            [["open", "none", "unavailable", None][n] for n in rng.integers(4, size=150)]
        ),
        label=pl.Series(rows % 3),
        track=pl.Series([f"t/{n % 2}" for n in rows]),
        at=pl.Series([f"2027-01-01T01:{n // 60:02}:{n % 60:02}+01:00" for n in rows]),
    )
    table.write_csv(path := tmp_path_factory.mktemp("replay") / "data.csv")
    return path


def fit(data, name, *options):
    path = data.with_name(name)
    assert run("fit", data, "--ignore", "track,at", "-o", path, *options).exit_code == 0
    return path


@pytest.fixture(scope="module")
def models(data):
    table = pl.read_csv(data)
    knn = EvidentialKNNClassifier().fit(table["a.x", "a.y", "b"], table["label"])
    evifuse.save(knn, data.with_name("knn"))
    return {
        "joint": fit(data, "joint"),
        "nodes": fit(data, "nodes", "--decision-level"),
        "dset": fit(data, "dset", "--method", "dset"),
        "rdsrc": fit(data, "rdsrc", "--method", "rdsrc"),
        "knn": data.with_name("knn"),
    }


@pytest.mark.parametrize("columns", [[], ["--entity", "track"], ["--entity", "6", "--time", "at"]])
@pytest.mark.parametrize(
    ("name", "masses"),
    [("joint", False)] + [(n, m) for n in ("nodes", "dset", "rdsrc", "knn") for m in (False, True)],
)
def test_replay_equals_predict(models, data, name, masses, columns):
    log = run("log", models[name], data, *columns, *["--masses"] * masses)
    decisions = objects(run("replay", models[name], "-", stdin=log.stdout))
    predicted = json.loads(run("predict", models[name], data, "--json").stdout)
    assert len(decisions) == len(predicted) == 150
    for decision, row in zip(decisions, predicted, strict=True):
        assert str(decision["label"]) == str(row["prediction"])
        if row["prediction"] is not None:
            assert decision["confidence"] == pytest.approx(
                row["confidence"], abs=0.01 if masses else 2e-6
            )


def test_a_log_takes_its_entities_and_times_from_columns(models, data):
    last = objects(run("log", models["dset"], data, "--entity", "track", "--time", "at"))[-1]
    assert (last["entity"], last["time"]) == ("t/1", 1798761600 + 149)


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--masses"], "--decision-level"), (["--time", "track"], "row 2, column 'track'")],
)
def test_a_log_that_cannot_be_made_says_why(models, data, options, cause):
    result = run("log", models["joint"], data, *options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_bad_lines_are_shown_briefly_and_stop_nothing(models, tmp_path):
    good = '{"entity":1,"sensor":"b","time":0,"values":4}'
    (tmp_path / "log").write_text("oops\n" * 9 + good + "\n" + good)
    result = run("replay", models["dset"], tmp_path / "log", "-o", tmp_path / "out")
    assert (result.exit_code, result.stdout) == (0, "")
    assert json.loads((tmp_path / "out").read_text())["missing"] == ["a"]
    shown = [line.split(":")[0] for line in result.stderr.splitlines() if line.startswith("Line")]
    assert shown == ["Line 1", "Line 2", "Line 3", "Line 11"]
    assert "Refused 10 messages: malformed 9, duplicate 1." in result.stderr
    assert "Nothing accepted from: a." in result.stderr


def test_a_log_with_nothing_usable_fails_and_keeps_the_old_output(models, data, tmp_path):
    (out := tmp_path / "out").write_text("earlier")
    result = run("replay", models["dset"], data, "-o", out)
    assert (result.exit_code, [p.read_text() for p in tmp_path.iterdir()]) == (1, ["earlier"])
    assert "No message was accepted" in result.stderr
    assert "is an input" in run("replay", models["dset"], out, "-o", out).stderr


def test_a_decision_leaves_while_the_pipe_is_still_open(models):
    command = [sys.executable, "-m", "evifuse", "replay", models["dset"], "-", "--expect", "b"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"entity":"e","sensor":"b","time":0,"values":4}\n')
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 120)[0]
        assert json.loads(process.stdout.readline())["sensors"] == ["b"]
