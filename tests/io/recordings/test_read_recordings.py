"""The same readings, laid out as different people have them, give the same rows."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from evifuse.io.recordings.layout import Layout
from evifuse.io.recordings.read import read_recordings
from evifuse.io.tables.table import TableError

START = datetime(2025, 3, 4, 23, 58, tzinfo=UTC)
EPOCH, ROWS = START.timestamp(), 40
SECONDS = np.arange(ROWS) * 10.0
LABELS = ["idle"] * 20 + ["busy"] * 20


def run(seed=0):
    a, b = np.random.default_rng(seed).normal(size=(2, ROWS)).round(3)
    return pl.DataFrame({"time": SECONDS, "a": a, "b": b, "label": LABELS})


def write(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.write_csv(path, **options)
    return path


def dated(form, zone=UTC):
    return [(START + timedelta(seconds=s)).astimezone(zone).strftime(form) for s in SECONDS]


@pytest.mark.parametrize(
    ("name", "times", "first"),
    [
        ("time", SECONDS + 0.5, 0.5),
        ("Time (ms)", (SECONDS * 1000).astype(int), 0),
        *(("ts", (EPOCH + SECONDS).astype(int) * 1000**k, EPOCH) for k in range(4)),
        ("when", dated("%Y-%m-%dT%H:%M:%SZ"), EPOCH),
        ("time", dated("%Y-%m-%d %H:%M:%S%z", timezone(timedelta(hours=-5.5))), EPOCH),
        ("time", dated("%d.%m.%Y %H:%M:%S"), EPOCH),
        ("time", dated("%m/%d/%Y %I:%M:%S %p"), EPOCH),
        ("time", dated("%H:%M:%S"), EPOCH % 86_400),
    ],
)
def test_times_become_seconds_and_are_written_back_alike(tmp_path, name, times, first):
    table = run().drop("time").with_columns(pl.Series(name, times))
    found = read_recordings([write(tmp_path / "a.csv", table)])
    np.testing.assert_allclose(found.X["time"], first + SECONDS, rtol=0, atol=1e-6)
    assert found.clock.write(found.X["time"].to_numpy()).to_list() == list(times)


def test_a_date_and_a_time_of_day_make_one_clock(tmp_path):
    clock = {"Date": pl.Series(dated("%d/%m/%Y")), "Time": pl.Series(dated("%H:%M:%S"))}
    found = read_recordings([write(tmp_path / "a.csv", run().drop("time").with_columns(**clock))])
    assert found.X["time"].to_list() == list(EPOCH + SECONDS)


def test_a_file_with_no_clock_takes_a_rate(tmp_path):
    path = write(tmp_path / "a.csv", run().drop("time"))
    assert read_recordings([path], Layout(rate=0.1)).X["time"].to_list() == list(SECONDS)
    with pytest.raises(TableError, match="--rate"):
        read_recordings([path])


def test_a_bad_time_is_named(tmp_path):
    times = pl.Series("time", dated("%F %T")).scatter(7, "soon")
    with pytest.raises(TableError, match="row 9, column 'time': 'soon'"):
        read_recordings([write(tmp_path / "a.csv", run().with_columns(times))])


@pytest.mark.parametrize("shape", ["newest first", "shuffled", "long", "long and newest first"])
def test_other_orders_and_shapes_give_the_same_rows(tmp_path, shape):
    table = run().sample(fraction=1, shuffle=True, seed=0) if shape == "shuffled" else run()
    if "long" in shape:
        table = table.unpivot(index=["time", "label"], variable_name="sensor")
    table = table.reverse() if "newest" in shape else table
    found = read_recordings([write(tmp_path / "a.csv", table)])
    assert found.X.drop("recording").equals(run().drop("label"))
    assert found.labels.tolist() == LABELS


def test_repeats_and_small_steps_back_are_passed_on(tmp_path):
    times = pl.Series("time", SECONDS).scatter([5, 9], [40.0, 75.0])
    found = read_recordings([write(tmp_path / "a.csv", run().with_columns(times))])
    assert found.X["time"].to_list() == times.to_list()


@pytest.mark.parametrize("entity", ["entity_id", "Entity ID"])
def test_a_history_withdraws_readings_and_its_label_holds(tmp_path, entity):
    rows = [
        *(("sensor.co2", state, t) for t, state in [(0, "400"), (4, "unavailable"), (9, "700")]),
        *(("sensor.bolt", state, t) for t, state in [(2, "open"), (6, "unknown"), (7, "shut")]),
        *(("input.used", state, t) for t, state in [(1, "no"), (5, "yes")]),
    ]
    table = pl.DataFrame(rows, [entity, "state", "last_changed"], orient="row")
    found = read_recordings([write(tmp_path / "a.csv", table)], label="input.used")
    assert found.X.drop("recording").rows() == [
        (0, None, 400),
        (2, "open", None),
        (4, None, np.inf),
        (6, "unavailable", None),
        (7, "shut", None),
        (9, None, 700),
    ]
    assert found.labels.tolist() == [None, "no", "no", "yes", "yes", "yes"]
    assert list(found.sensors) == ["sensor.bolt", "sensor.co2"]


def test_a_label_at_each_tick_keeps_its_rows_and_does_not_spread(tmp_path):
    fired = pl.int_range(ROWS) % 10 == 5
    table = run().with_columns(pl.when(fired).then(pl.col("a", "b")), pl.when(~fired).then("label"))
    found = read_recordings([write(tmp_path / "a.csv", table)])
    assert found.labels.tolist() == table["label"].to_list()


def test_folders_of_sensor_files_are_recordings(tmp_path):
    for seed, name in enumerate(["ann", "bob"]):
        table = run(seed)
        write(tmp_path / name / "acc.csv", table.select("time", "label", x="a"))
        late = table.select(pl.col("time") + 1, x="b")
        write(tmp_path / name / "gyro.csv", late, separator=";", decimal_comma=True)
    found = read_recordings([tmp_path])
    assert found.sensors == {"acc": ["acc.x"], "gyro": ["gyro.x"]}
    bob = found.X["recording"] == "bob"
    assert found.X.filter(bob)["gyro.x"].drop_nulls().to_list() == run(1)["b"].to_list()
    assert found.labels[bob].tolist() == [*np.repeat(LABELS, 2)[:-1], None]


def test_numbered_files_are_runs_and_intervals_label_part_of_each(tmp_path):
    for seed in (1, 2):
        write(tmp_path / f"run{seed}.csv", run(seed).drop("label"))
    labels = tmp_path / "labels.csv"
    labels.write_text("recording,start,end,activity\nrun1,0,20,idle\nrun2,380,1000,busy\n")
    found = read_recordings([tmp_path], Layout(labels=labels))
    assert found.labels.tolist() == ["idle"] * 2 + [None] * 76 + ["busy"] * 2
    labels.write_text("start,end,activity\n0,20,idle\n20,40,busy\n")
    with pytest.raises(TableError, match="needs a column 'recording'"):
        read_recordings([tmp_path], Layout(labels=labels))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,50,a\n40,90,b", "row 3.*overlaps row 2"),
        ("50,0,a", "ends before it starts"),
        ("900,950,a", "no interval"),
    ],
)
def test_bad_intervals_are_refused(tmp_path, rows, cause):
    (labels := tmp_path / "labels.csv").write_text(f"start,end,label\n{rows}\n")
    with pytest.raises(TableError, match=cause):
        read_recordings([write(tmp_path / "a.csv", run())], Layout(labels=labels))


def test_files_on_unrelated_clocks_are_refused(tmp_path):
    write(tmp_path / "a.csv", run().drop("b"))
    write(tmp_path / "b.csv", run().select(pl.col("time") + EPOCH, "b"))
    with pytest.raises(TableError, match="not on one time line"):
        read_recordings([tmp_path])


def test_counters_and_sentinels_are_found_as_in_any_table(tmp_path):
    table = run().with_columns(run()["a"].scatter([3, 12, 25, 33], -9999), sample=np.arange(ROWS))
    found = read_recordings([write(tmp_path / "a.csv", table)])
    assert list(found.sensors) == ["a", "b"]
    assert (found.missing["a"], found.X["a"].null_count()) == ([-9999], 4)


def test_influx_blocks_have_their_own_tags_and_types(tmp_path):
    times, header = dated("%FT%TZ"), ",result,table,_time,_value,_field,_measurement"
    air = [f",,0,{t},{x},t,air,{c}" for c in "ab" for t, x in zip(times, run()[c], strict=True)]
    modes = [f",,1,{times[0]},idle,mode,pump", f",,1,{times[20]},busy,mode,pump"]
    lines = ["#group,false", f"{header},room", *air, "", "#group,false", header, *modes]
    (path := tmp_path / "a.csv").write_text("\r\n".join(lines))
    found = read_recordings([path], label="pump.mode")
    assert found.X.select(a="air.a.t", b="air.b.t").equals(run().select("a", "b"))
    assert found.labels.tolist() == LABELS
