from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from evifuse import RDSRCClassifier, TimelineClassifier, report
from evifuse.cli.app import app
from evifuse.models.timeline.columns import Columns
from evifuse.report.times import Times
from evifuse.report.trace import BINS, Trace


def texts(trace):
    ax = Figure().add_subplot()
    report.plot_timeline(ax, trace)
    return [own.get_text() for own in (*ax.texts, *ax.get_xticklabels(), *ax.get_yticklabels())]


@pytest.mark.parametrize("chunks", [1, 37])
def test_a_trace_keeps_each_bins_extremes(chunks):
    rng = np.random.default_rng(0)
    time, values = rng.random(20_000).cumsum(), rng.normal(size=(20_000, 1))
    trace = Trace(Columns({"a": ["a"]}, {}), ["x"], Times())
    for rows in np.array_split(np.arange(len(time)), chunks):
        trace.add(time[rows], values[rows], np.ones((len(rows), 1)), {"Class": 0 * rows})
    table = pl.DataFrame({"bin": (time - time[0]) // trace.width, "a": values[:, 0]})
    bins = table.group_by("bin", maintain_order=True).agg(pl.len(), high=pl.max("a"))
    assert BINS / 2 <= len(bins) <= BINS
    assert trace.high[: len(bins), 0].tolist() == bins["high"].to_list()
    assert trace.lanes["Class"][: len(bins), 0].tolist() == bins["len"].to_list()


def test_a_wide_picture_keeps_the_faulty_sensor_and_the_users_zone():
    start = datetime(2024, 6, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
    columns = Columns({f"s{n}": [f"s{n}"] for n in range(40)}, {})
    trace = Trace(columns, ["x"], Times.of(pl.DataFrame({"time": [start]})))
    time = start.timestamp() + np.arange(0, 6 * 3600, 60.0)
    trace.add(time, np.ones((360, 40)), np.ones((360, 40)), {"Class": np.zeros(360, int)})
    trace.incidents = [{"sensor": "s39", "kind": "noisy", "start": time[9], "end": time[99]}]
    shown = texts(trace)
    assert {"s39: noisy", "14:00"} <= set(shown)
    assert len(set(shown) & set(columns.sensors)) == 8


def test_the_page_names_a_frozen_sensor_whatever_the_chunks():
    rng, y = np.random.default_rng(0), np.arange(1500) // 50 % 2
    readings = {name: 3 * y + rng.normal(size=1500) for name in ("a", "<i>b", "c")}
    X = pl.DataFrame({"time": np.arange(1500.0), **readings})
    model = TimelineClassifier(classifier=RDSRCClassifier(), random_state=0).fit(X, y)
    X = X.with_columns(pl.when(pl.col("time") < 700).then("<i>b").otherwise(1.0))
    whole, chunked = report.TimelinePage(model), report.TimelinePage(model)
    whole.add(X)
    for chunk in [X.clear(), *X.iter_slices(333)]:
        chunked.add(chunk)
    assert "<i>b: frozen" in texts(chunked.traces()[None])
    assert (page := chunked.html()) == whole.html()
    assert "<i>" not in page
    assert "No sensor incident" in report.TimelinePage(model).html()


def test_predict_writes_the_page(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(900) // 50 % 2
    readings = {name: 3 * y + rng.normal(size=900) for name in "abc"}
    log = pl.DataFrame({"time": np.arange(900.0), **readings, "label": y})
    old, new, model, page = (str(tmp_path / n) for n in ("a.csv", "b.csv", "m.evi", "p.html"))
    log.write_csv(old)
    log.with_columns(pl.when(pl.col("time") < 400).then("b")).write_csv(new)
    for command in (
        ["fit", old, "--time", "time", "-o", model],
        ["predict", model, new, "--report", page],
    ):
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    assert "found fault with <b><bdi>b</bdi></b>" in (tmp_path / "p.html").read_text()
