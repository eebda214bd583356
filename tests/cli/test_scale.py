"""Streaming, partitions and a real two-worker cluster give what one table in memory does."""

import io
import json
import socket
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.io.tables import parquet, partitioned
from evifuse.prediction.predictor import Predictor
from evifuse.runtime import cluster

ROWS, PARTS = 1200, 12
READINGS = ["a.x", "a.y", "b"]


def invoke(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def run(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, (result.stderr, result.exception)
    return result


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(3, size=ROWS))  # Most partitions hold one class.
    X = rng.normal(y[:, None], size=(ROWS, 3)).round(3)
    X[::7, 2] = X[500] = np.nan
    return pl.DataFrame(X, schema=READINGS, nan_to_null=True).with_columns(
        id=pl.Series([f"{row:05}" for row in range(ROWS)]),
        door=pl.Series(["open", "shut"]).gather((y + (rng.random(ROWS) < 0.2)) % 2),
        group=np.arange(ROWS) % 10,
        label=pl.Series(["01", "=A1", "NA"]).gather(y),
    )


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scale")
    table.write_csv(folder / "all.csv")
    (folder / "parts").mkdir()
    (folder / "parts" / "_SUCCESS").touch()
    for at, part in enumerate([*table.iter_slices(ROWS // PARTS), table[:0]]):
        part.write_parquet(folder / "parts" / f"part.{at}.parquet")  # part.10 follows part.9.
    run("fit", folder / "all.csv", "--method", "rdsrc", "-o", folder / "rdsrc")
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return run("predict", folder / "rdsrc", folder / "all.csv", "--keep", "id").stdout


def assert_same_model(path, other, table):
    one, two = evifuse.load(path), evifuse.load(other)
    assert (one.sensors_, one.categories_) == (two.sensors_, two.categories_)
    assert one.classes_.tolist() == two.classes_.tolist()
    X = table[list(one.feature_names_in_)]
    np.testing.assert_allclose(one.predict_proba(X), two.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("method", ["rdsrc", "dset", "decision-level"])
@pytest.mark.usefixtures("small_models")
def test_a_folder_fits_as_one_table_does_without_dask(table, folder, tmp_path, method, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    whole, parts = (
        run("fit", folder / name, "--method", method, "-o", tmp_path / name, "--json")
        for name in ("all.csv", "parts")
    )
    assert json.loads(parts.stdout)["data"] == json.loads(whole.stdout)["data"]
    assert_same_model(tmp_path / "parts", tmp_path / "all.csv", table)
    refused = invoke("fit", folder / "parts", "--workers", 2, "-o", tmp_path / "parts")
    assert "needs the dask extra" in refused.stderr


def test_roles_from_a_sample_still_fit_every_row(table, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(partitioned, "_SAMPLE_CELLS", 2_000)
    monkeypatch.setattr(parquet, "_PARTITION_CELLS", 300)
    fitted = run("fit", folder / "parts", "--method", "rdsrc", "-o", tmp_path / "model")
    assert "1,200 rows" in fitted.stderr
    assert_same_model(tmp_path / "model", folder / "rdsrc", table)


@pytest.mark.parametrize("data", ["all.csv", "parts"])
@pytest.mark.usefixtures("small_models")
def test_a_sample_is_announced(folder, tmp_path, monkeypatch, data):
    monkeypatch.setattr(evifuse.FusionClassifier, "_sample_size", lambda *_: 300)
    fitted = run("fit", folder / data, "--decision-level", "-o", tmp_path / "model")
    used = evifuse.load(tmp_path / "model").n_rows_used_
    assert f"a sample of {used} of the 1,200 rows" in fitted.stderr


def test_a_sample_for_tuning_is_announced(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(evifuse.RDSRCClassifier, "_sample_size", lambda *_: 300)
    fitted = run("fit", folder / "parts", "--method", "rdsrc", "-o", tmp_path / "model")
    assert "a sample of about 300" in fitted.stderr


def test_a_counter_stays_out_though_a_sample_has_gaps(table, tmp_path, monkeypatch):
    monkeypatch.setattr(partitioned, "_SAMPLE_CELLS", 2_000)
    table.with_row_index("zz").write_parquet(tmp_path / "parts", partition_by="label")
    run("fit", tmp_path / "parts", "--method", "rdsrc", "-o", tmp_path / "model")
    model = evifuse.load(tmp_path / "model")
    assert list(model.feature_names_in_) == READINGS
    assert model.classes_.tolist() == ["01", "=A1", "NA"]


def test_every_output_holds_the_same_rows(table, folder, expected, tmp_path):
    command = ["predict", folder / "rdsrc", folder / "parts", "--keep", "id"]
    assert run(*command).stdout == expected
    run(*command, "-o", tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    direct = Predictor(evifuse.load(folder / "rdsrc"))(table[READINGS])
    assert_frame_equal(written, table[["id"]].hstack(direct))
    assert written["reason"][500] == "no usable sensor"
    assert json.loads(run(*command, "--json").stdout) == written.to_dicts()
    lines = run(*command, "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == written.to_dicts()


def test_a_kept_column_is_as_typed_and_hides_no_result(folder, tmp_path):
    (tmp_path / "new.csv").write_text("a.x,a.y,b,conflict\n1.50,0,?,007\n+2,1e0,1,=B2\n")
    printed = run("predict", folder / "rdsrc", tmp_path / "new.csv", "--keep", "a.x,b,conflict")
    rows = pl.read_csv(io.StringIO(printed.stdout), infer_schema=False)
    assert rows.columns[:4] == ["a.x", "b", "input.conflict", "prediction"]
    assert rows[:, :3].rows() == [("1.50", "?", "007"), ("+2", "1", "'=B2")]


def test_one_file_per_sensor(table, folder, expected, tmp_path):
    table[["id", "a.x", "a.y"]].write_csv(tmp_path / "a.csv")
    table[["id", "b"]].drop_nulls().reverse().write_csv(tmp_path / "b.csv")
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    assert run("predict", folder / "rdsrc", *files, "--id", "id").stdout == expected


def test_the_output_cannot_join_its_input(folder):
    output = folder / "parts" / "out.parquet"
    for command in (["predict", folder / "rdsrc"], ["fit"]):
        assert "inside the input" in invoke(*command, folder / "parts", "-o", output).stderr
    assert not output.exists()


@pytest.fixture(scope="module")
def client(forked_workers):
    """Two worker processes, reached by address as another machine's would be."""
    from distributed import Client, LocalCluster

    settings = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **settings) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


def kill_a_worker(client, marker, at_task):
    """The first worker to start its `at_task`-th task dies on the spot, with all that it holds."""
    from distributed import WorkerPlugin

    class Crash(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            import os

            self.started += finish == "executing"
            if self.started == at_task and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), 9)

    client.wait_for_workers(2, timeout=120)
    client.register_plugin(Crash(), name="crash")


def test_fit_on_a_cluster_survives_a_killed_worker(table, folder, client, tmp_path):
    kill_a_worker(client, tmp_path / "killed", at_task=PARTS + 2)
    on_cluster = ["--scheduler", client.scheduler.address]
    run("fit", folder / "parts", "--method", "rdsrc", "-o", tmp_path / "model", *on_cluster)
    assert (tmp_path / "killed").exists()
    assert_same_model(tmp_path / "model", folder / "rdsrc", table)


def test_predict_on_a_cluster_survives_a_killed_worker(folder, expected, client, tmp_path):
    kill_a_worker(client, tmp_path / "killed", at_task=3)
    on_cluster = ["--scheduler", client.scheduler.address]
    printed = run("predict", folder / "rdsrc", folder / "parts", "--keep", "id", *on_cluster)
    assert (tmp_path / "killed").exists()
    assert printed.stdout == expected


def test_a_bad_cell_on_a_worker_is_named_and_nothing_is_written(table, folder, client, tmp_path):
    (tmp_path / "parts").mkdir()
    table[:50].write_parquet(tmp_path / "parts" / "0.parquet")
    bad = table[:50].with_columns(pl.col("b").cast(pl.String))
    bad[8, "b"] = "broken"
    bad.write_parquet(tmp_path / "parts" / "1.parquet")
    output = ["-o", tmp_path / "out.csv", "--scheduler", client.scheduler.address]
    result = invoke("predict", folder / "rdsrc", tmp_path / "parts", *output)
    assert "1.parquet, row 9, column 'b'" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]


def test_dask_data_frames(table, client):
    import dask
    import dask.dataframe as dd

    import evifuse.dask

    frame = table.to_pandas().set_index("id")
    lazy = dd.from_pandas(frame, npartitions=6)
    frame, lazy = (rows[(rows.index < "00200") | (rows.index > "00399")] for rows in (frame, lazy))
    model = evifuse.RDSRCClassifier(random_state=0)
    whole = clone(model).fit(frame[READINGS], frame["label"], frame["group"])
    with dask.config.set(scheduler=client):
        evifuse.dask.fit(model, lazy[READINGS], lazy["label"], lazy["group"])
        found = evifuse.dask.predict(model, lazy).compute()
    assert model.spread_scores_ == whole.spread_scores_
    wanted = Predictor(whole)(frame[READINGS]).to_pandas().set_axis(frame.index)
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, check_index_type=False)


def test_a_local_cluster_is_private(folder, expected, monkeypatch, forked_workers):
    addresses, map_on = [], cluster.map_on

    def watched(client, work, items):
        addresses.extend([client.scheduler.address, *client.nthreads()])
        return map_on(client, work, items)

    monkeypatch.setattr(cluster, "map_on", watched)
    printed = run("predict", folder / "rdsrc", folder / "parts", "--keep", "id", "--workers", 2)
    assert printed.stdout == expected
    assert [address.rpartition(":")[0] for address in addresses] == ["tls://127.0.0.1"] * 3


def test_a_cluster_that_cannot_help_is_refused(folder, monkeypatch):
    command = ["predict", folder / "rdsrc"]
    assert "needs Parquet" in invoke(*command, folder / "all.csv", "--workers", 2).stderr
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        result = invoke(*command, folder / "parts", "--scheduler", address)
    assert (result.exit_code, address in result.stderr) == (1, True)
