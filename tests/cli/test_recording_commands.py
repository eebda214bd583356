"""`fit`, `predict` and `inspect` on recordings."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.io.recordings import unlabelled
from evifuse.io.tables.read import read_table

EPOCH_MS = 1_741_068_000_000


def invoke(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def recording(seed):
    busy = np.arange(600) // 60 % 2
    a, b = (3 * busy + np.random.default_rng(seed).normal(size=(2, 600))).round(3)
    label = np.array(["idle", "busy"])[busy]
    return pl.DataFrame({"at": EPOCH_MS + 1000 * np.arange(600), "a": a, "b": b, "label": label})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    recording(0).write_csv(folder / "train.csv")
    path = folder / "model.evifuse"
    invoke("fit", folder / "train.csv", "--time", "at", "--method", "rdsrc", "-o", path)
    return path


def predicted(model, data, *flags):
    return pl.read_csv(invoke("predict", model, data, *flags).stdout.encode())


def test_batches_give_what_the_library_gives_on_the_whole(model, tmp_path, monkeypatch):
    def small_batches(path, *_):
        whole = read_table(path)
        for rows in (slice(at, at + 70) for at in range(0, 600, 70)):
            yield replace(whole, cells=whole.cells[rows], row_numbers=whole.row_numbers[rows])

    monkeypatch.setattr(unlabelled, "file_batches", small_batches)
    table = recording(1).with_columns(b=pl.when(pl.int_range(600) < 400).then("b").otherwise(1.5))
    table.write_csv(data := tmp_path / "new.csv")
    timeline, incidents = tmp_path / "timeline.csv", tmp_path / "incidents.csv"
    found = predicted(
        model, data, "--timeline", timeline, "--incidents", incidents, "--keep", "label"
    )
    library, X = evifuse.load(model), table.rename({"at": "time"})
    assert found.select("at", "label").equals(table.select("at", "label"))
    np.testing.assert_allclose(found["confidence"], library.assess(X).confidence, atol=1e-6)
    assert pl.read_csv(timeline)["start"].to_list() == library.timeline(X)["start"].to_list()
    assert ("b", "frozen") in pl.read_csv(incidents).select("sensor", "kind").rows()


def test_long_and_newest_first_files_are_predicted_alike(model, tmp_path):
    table = recording(1).drop("label")
    shapes = [table, table.reverse(), table.unpivot(index="at", variable_name="sensor")]
    found = []
    for shape in shapes:
        shape.write_csv(tmp_path / "new.csv")
        found.append(predicted(model, tmp_path / "new.csv", "--coverage", 0.9))
    assert found[0].equals(found[1])
    assert found[0].equals(found[2])


def test_workers_give_the_same_as_one_process(model, tmp_path, forked_workers):
    pytest.importorskip("distributed")
    (runs := tmp_path / "runs").mkdir()
    for seed in (1, 2):
        recording(seed).write_csv(runs / f"run{seed}.csv")
    alone = predicted(model, runs, "--timeline", tmp_path / "a.csv")
    assert alone["recording"].unique().sort().to_list() == ["run1.csv", "run2.csv"]
    assert predicted(model, runs, "--timeline", tmp_path / "b.csv", "--workers", 1).equals(alone)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


def test_inspect_tells_the_habits(model):
    assert "a: reports about every 1 s" in invoke("inspect", model).stdout
    assert (
        json.loads(invoke("inspect", model, "--json").stdout)["habits"]["b"]["reports_every"] == 1
    )


def test_without_time_a_table_is_judged_by_rows_and_the_user_is_told(tmp_path):
    recording(0).write_csv(data := tmp_path / "a.csv")
    told = invoke("fit", data, "--method", "rdsrc", "-o", model := tmp_path / "m.evifuse").stderr
    assert "--time at" in " ".join(told.split())
    refused = CliRunner().invoke(app, ["predict", str(model), str(data), "--rate", "1"])
    assert "fit it with --time" in " ".join(refused.stderr.split())
