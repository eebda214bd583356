"""Timeline models in C give what Python does, on a computer and on an emulated Cortex-M4."""

import json

import numpy as np
import polars as pl
import pytest
from export import emulator
from export.harness import CPP, TOLERANCE, build, model_errors, needs_compiler, run
from export.recorded import damaged, message_errors, node_errors, python_messages
from signals.recordings import activity, during, untidy
from typer.testing import CliRunner

import evifuse
from evifuse import DSETClassifier, FusionClassifier, RDSRCClassifier, TimelineClassifier
from evifuse.cli.app import app
from evifuse.export import to_c
from evifuse.network.sensor_node import part_for

pytestmark = [needs_compiler, pytest.mark.usefixtures("one_thread")]
CLASSIFIERS = {
    "default": FusionClassifier(joint=False),
    "rdsrc": RDSRCClassifier(),
    "dset": DSETClassifier(),
}


def fitted(X, y, kind="rdsrc", **options):
    return TimelineClassifier(classifier=CLASSIFIERS[kind], random_state=0, **options).fit(X, y)


def agree(errors):
    return np.mean(errors <= TOLERANCE) >= 0.999


@pytest.fixture(scope="module", params=CLASSIFIERS)
def model(request):
    return fitted(*activity(), request.param)


def test_a_node_and_a_whole_board_agree_with_python_under_faults(model, tmp_path):
    rows = damaged(activity(seed=1)[0], model.sensors_)
    assert agree(node_errors(model, "acc", rows, tmp_path / "node"))
    assert agree(model_errors(model, rows, tmp_path / "board"))


def test_a_slow_sensor_that_comes_back_recovers_as_in_python(tmp_path):
    X, y = activity(120, lasts=10)
    X = X.with_columns((pl.col("time") * 1200).round())
    rows = during(X, 36_000, 37_200, gyro=None)
    assert agree(model_errors(fitted(X, y, window=3_600, step=120), rows, tmp_path))


def test_late_rows_long_gaps_and_interleaved_recordings(tmp_path):
    model, rows = fitted(*activity()), untidy(activity()[0], 0, rows=2_000)
    rows = rows.with_columns(
        pl.col("time").round(2), pl.exclude("time", "recording").replace(np.inf, np.nan)
    )
    assert agree(node_errors(model, "acc", rows, tmp_path / "node", CPP))
    assert agree(model_errors(model, rows, tmp_path / "board", CPP))


def test_states_and_a_small_spread_beside_a_large_level(tmp_path):
    def rows(seed):
        X, y = activity(seed=seed)
        door = pl.Series(np.where(y == "rest", "shut", "open"))
        changes = pl.when(pl.lit(door).ne_missing(pl.lit(door).shift())).then(door)
        level = 101_325 + pl.col("gyro") / 100
        return X.with_columns(door=changes, gyro=level, time=pl.col("time") + 1.8e9), y

    model, X = fitted(*rows(0), "default"), rows(1)[0]
    X = X.with_columns(X["door"].scatter(5_000, "ajar"))
    for sensor in ("door", "gyro"):
        assert agree(node_errors(model, sensor, X, tmp_path / sensor))
    assert agree(model_errors(model, X, tmp_path / "board"))


def test_the_host_program_prints_what_the_command_does(tmp_path):
    model, table = fitted(*activity()), tmp_path / "rows.csv"
    damaged(activity(60, seed=1)[0], model.sensors_).write_csv(table)
    evifuse.save(part_for(model, "acc"), tmp_path / "part")
    program = build(to_c(evifuse.load(tmp_path / "part")), tmp_path / "c")
    printed = CliRunner().invoke(app, ["node", str(tmp_path / "part"), str(table), "--print"])
    lines = run(program, given=table.read_text()).splitlines()
    assert len(lines) < 2 * 60 / model.step_
    assert agree(message_errors(lines, printed.stdout.splitlines()))


def test_a_saved_part_can_be_inspected(model, tmp_path):
    evifuse.save(part_for(model, "acc"), tmp_path / "part")
    shown = CliRunner().invoke(app, ["inspect", str(tmp_path / "part"), "--json"]).stdout
    assert json.loads(shown)["settings"]["windows"] == list(model.windows_)
    assert json.loads(shown)["sensors"]["acc"]["columns"] == model.sensors_["acc"]


def test_the_host_program_keeps_apart_the_recordings_of_a_column_named_in_training(tmp_path):
    X, y = activity(200)
    both = pl.concat(X.with_columns(state=pl.Series(y), run=pl.lit(run)) for run in "ab")
    both.write_csv(tmp_path / "rows.csv")
    options = "--time time --recording run --label state --method rdsrc -o"
    command = ["fit", str(tmp_path / "rows.csv"), *options.split(), str(tmp_path / "m")]
    assert CliRunner().invoke(app, command).exit_code == 0
    program = build(to_c(evifuse.load(tmp_path / "m")), tmp_path / "c", CPP)
    _, *lines = run(program, given=both.write_csv()).splitlines()
    assert np.array_equal(lines[: len(X)], lines[len(X) :])


@pytest.mark.usefixtures("small_models")
def test_what_the_c_cannot_follow_is_refused():
    X, y = activity(200)
    with pytest.raises(ValueError, match=r"whole microseconds.*--step 0\.333333"):
        to_c(fitted(X, y, step=1 / 3))
    with pytest.raises(ValueError, match="larger or smaller unit"):
        to_c(fitted(X.with_columns(pl.col("gyro") * 1e-14), y), "gyro")
    with pytest.raises(ValueError, match="--decision-level"):
        to_c(TimelineClassifier(random_state=0).fit(X, y), "acc")


@pytest.mark.parametrize(("name", "sensor"), [("hapt", "acc"), ("daphnet", "ankle")])
@pytest.mark.usefixtures("small_models")  # They differ only in the stack, which no node holds.
def test_a_three_axis_node_on_a_cortex_m4(name, sensor, shared, require, tmp_path):
    require(emulator.TOOLS, "gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm")
    table = pl.read_parquet(shared / f"data/recordings/{name}.parquet")
    last = pl.col("recording") == table["recording"][-1]
    train = table.filter(~last)
    model = fitted(train.drop("label", "group"), train["label"], "default")
    rows = table.filter(last).drop("label", "group", "recording").cast(pl.Float64)
    rows = damaged(rows, {sensor: model.sensors_[sensor]})
    sources, readings = to_c(model, sensor), rows[model.sensors_[sensor]].to_numpy()
    ran = emulator.emulate_node(sources, tmp_path, rows["time"].to_numpy(), readings)
    assert agree(message_errors(ran.lines, python_messages(model, sensor, rows)))
    assert ran.flash <= 64 * 1024
    assert ran.ram <= 16 * 1024
    assert (sources.flash, sources.ram) == pytest.approx((ran.flash, ran.ram), rel=0.2)


def test_coarse_readings_whose_features_tie_but_for_rounding(shared, tmp_path):
    table = pl.read_parquet(shared / "data/recordings/occupancy.parquet")
    rows = table.drop("label", "group").cast({pl.Float32: pl.Float64})
    model = fitted(rows[:13_000], table["label"][:13_000], "default")
    assert agree(model_errors(model, damaged(rows[13_000:], model.sensors_), tmp_path))
