import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import Table, TableError
from evifuse.models.part import SensorPart
from evifuse.network import FusionCentre
from evifuse.network.sensor_node import Node

CASES = Path(__file__).parent / "meanings"
ROWS = np.arange(300)
LABELS = np.where(ROWS // 50 % 2, "fire", "calm")
NOISE = np.random.default_rng(0).normal(size=(2, 300))
HEAT, GAS = (20 + 2 * NOISE[0]).round(1), np.exp(5 + NOISE[1] * 0.8).round()
SCATTERED = ROWS % 23 == 0


def read(missing=(), **columns):
    cells = pl.DataFrame({"label": LABELS, **columns})
    data, notes = labelled_dataset(Table("t", cells, pl.Series(ROWS)), "label", missing=missing)
    return data, " ".join(notes)


def gaps(data, column="x"):
    return data.readings[column].is_null().to_list()


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize(
    ("readings", "code", "where"),
    [
        *((HEAT, code, SCATTERED) for code in (-9999, -127, 85, 99.9, -999.25, 65535, 9.9e37)),
        (GAS, -200, SCATTERED),
        (GAS, -200, ROWS % 10 > 0),
        (HEAT, -7999, (ROWS >= 10) & (ROWS < 35)),
        (ROWS % 2, -9999, SCATTERED),
    ],
)
def test_a_far_repeated_number_is_no_reading(readings, code, where):
    data, notes = read(x=np.where(where, code, readings))
    assert gaps(data) == where.tolist()
    assert data.missing_values == {"x": [code]}
    assert f"as no reading in 'x': {where.sum()} cells" in notes


@pytest.mark.parametrize("readings", [HEAT, GAS, ROWS % 2], ids=["heat", "gas", "switch"])
@pytest.mark.parametrize("code", [-9999, -999, -999.25, np.float32(-999.9), -32768, 99999, 65535])
def test_a_customary_code_need_not_repeat(readings, code):
    data, notes = read(x=np.where(ROWS == 70, float(code), readings))
    assert gaps(data) == (ROWS == 70).tolist()
    assert data.missing_values == {"x": [code]}
    assert "as no reading in 'x': 1 cell." in notes


@pytest.mark.parametrize(
    ("readings", "once"),
    [
        (1013 + NOISE[0], 999.9),
        (-55 + NOISE[0].round(), -99),
        (HEAT, 99.9),
        (GAS, 999),
        (abs(70 * NOISE[0]).round(), 999),
        (np.full(300, 999), 999.9),
        (NOISE[0] * 500, -999),
        (NOISE[0] * 900, 32767),
        (np.zeros(300), 9999),
    ],
    ids=[
        "pressure",
        "signal",
        "humidity",
        "gas",
        "saturated",
        "still air",
        "depth",
        "shock",
        "switch",
    ],
)
def test_a_reading_that_looks_like_a_code_stays(readings, once):
    data, _ = read(x=np.where(ROWS == 70, once, readings))
    assert (data.readings["x"][70], data.missing_values) == (once, {})


@pytest.mark.parametrize("dead", [-9999, -127, 999.9, 65535, np.where(SCATTERED, -8888, -9999)])
def test_a_column_of_codes_alone_is_no_sensor(dead):
    dead = np.broadcast_to(dead, 300).astype(float)
    data, notes = read(**{"air.x": dead, "air.z": HEAT, "soil": dead})
    assert (data.sensors, data.readings.columns) == ({"air": ["air.z"]}, ["air.z"])
    assert "Ignored 'air.x', 'soil' (no readings)" in notes
    with pytest.raises(TableError, match="stands for no reading"):
        read(x=dead)
    assert read(["none"], x=dead)[0].readings["x"].to_list() == dead.tolist()


def test_a_gauge_that_only_read_zero_has_its_code_too():
    assert gaps(read(x=np.where(SCATTERED, -9999, 0))[0]) == SCATTERED.tolist()


def test_a_column_may_have_several_codes():
    data, _ = read(
        x=np.select([SCATTERED, ROWS % 29 == 1, ROWS % 31 == 2], [-9999, -8888, 999], HEAT)
    )
    assert sorted(data.missing_values["x"]) == [-9999, -8888, 999]


def test_a_code_holds_in_every_column_that_could_not_have_read_it():
    depth = (NOISE[1] * 150).round()
    data, _ = read(
        x=np.where(SCATTERED, -200, GAS), once=np.r_[-200, HEAT[1:]], z=HEAT, depth=depth
    )
    assert list(data.missing_values) == ["x", "once", "z"]


@pytest.mark.parametrize(
    "readings",
    [
        np.where(SCATTERED, 0, 230 + NOISE[0]),
        np.minimum(GAS, 400),
        np.where(SCATTERED, 1, abs(NOISE[0]) / 100),
        np.where(LABELS == "fire", 999, HEAT),
        np.where((LABELS == "fire") & (ROWS % 9 == 0), -999, HEAT),
        np.where((ROWS >= 60) & (ROWS < 72), 1023, HEAT),
        np.where(SCATTERED, 500 + ROWS % 3, HEAT),
        np.where(SCATTERED, 255, 0),
        np.array([-1, 0, 1, 2])[ROWS * ROWS % 7 % 4],
    ],
    ids=[
        "zero",
        "saturated",
        "full-scale",
        "alarm",
        "rare-alarm",
        "burst",
        "cluster",
        "switch",
        "states",
    ],
)
def test_real_readings_stay(readings):
    assert read(x=readings)[0].readings["x"].to_list() == readings.tolist()


def test_a_far_value_that_stays_is_reported():
    assert "Kept 999 in 'x'" in read(x=np.where(LABELS == "fire", 999, HEAT))[1]


def test_the_user_overrides_the_numbers_and_adds_words():
    x, z = np.where(SCATTERED, -200, HEAT), np.where(SCATTERED, 0, HEAT)
    assert not any(gaps(read(["none"], x=x)[0]))
    data, _ = read(["z=0"], x=x, z=z)
    assert (any(gaps(data)), gaps(data, "z")) == (False, SCATTERED.tolist())
    words = np.where(ROWS == 1, "Err", x.astype(str))
    with pytest.raises(TableError, match=r"'Err' is not a number.*--missing"):
        read(x=words)
    assert sum(gaps(read(["ERR"], x=words)[0])) == SCATTERED.sum() + 1


@pytest.mark.parametrize(
    "mark", ["-", "--", "Unavailable", "#VALUE!", "inf", "-Infinity", "1.#INF"]
)
def test_the_usual_marks_are_no_reading(mark):
    data, notes = read(x=np.where(SCATTERED, mark, HEAT.astype(str)))
    assert gaps(data) == SCATTERED.tolist()
    assert f"Took {mark!r}" in notes


def test_a_dash_may_be_a_state():
    assert read(x=np.where(ROWS % 3, "+", "-"))[0].levels == {"x": ["+", "-"]}


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    path = tmp_path_factory.mktemp("station") / "m.evf"
    run("fit", CASES / "sentinel_200.csv", "--decision-level", "--missing", "ERR", "-o", path)
    return path


def test_predict_leaves_dead_rows_undecided(station, tmp_path):
    run("predict", station, CASES / "sentinel_200.csv", "--keep", "Temp", "-o", tmp_path / "p.csv")
    rows = pl.read_csv(tmp_path / "p.csv", infer_schema=False)
    assert rows["prediction"].is_null().to_list() == (rows["Temp"] == "-200").to_list()
    assert "No reading: -200 in 'OxideA'" in run("inspect", station).stdout


def test_python_calls_know_the_code_and_leave_the_input_alone(station):
    model = evifuse.load(station)
    dead = pl.DataFrame({"OxideA": [-200.0], "OxideB": [700.0], "Temp": [14.0]})
    blank = dead.with_columns(OxideA=np.nan)
    assert model.predict_proba(dead).tolist() == model.predict_proba(blank).tolist()
    del model.feature_names_in_
    assert model.assess(array := dead.to_numpy(writable=True)).health[0, 0] == 0
    assert array[0, 0] == -200


@pytest.mark.parametrize("code", [-200, "err", "#DIV/0!"])
def test_nodes_and_the_centre_know_the_code(station, tmp_path, code):
    model = evifuse.load(station)
    evifuse.save(SensorPart.all_of(model)[0], tmp_path / "part.evf")
    part = evifuse.load(tmp_path / "part.evf")
    assert Node(part).messages([[code]], [0]) == Node(part).messages([[None]], [0])

    def decided(first):
        centre = FusionCentre(model)
        for sensor, value in zip(model.sensors_, [first, 700, 14], strict=True):
            message = {"entity": "e", "sensor": sensor, "time": 0, "values": [value]}
            assert centre.receive(json.dumps(message).encode(), 0) is None
        return centre.decisions()

    assert decided(code) == decided(None) != decided(900)


def test_partitions_are_read_as_a_whole_table_is(tmp_path):
    cells = pl.DataFrame({"label": LABELS, "x": np.where(SCATTERED, -999.9, HEAT), "gas": GAS})
    cells.cast({"x": pl.Float32}).write_parquet(tmp_path / "t.parquet")
    result = run("fit", tmp_path / "t.parquet", "--method", "rdsrc", "--json", "-o", tmp_path / "m")
    assert json.loads(result.stdout)["data"]["missing_cells"] == SCATTERED.sum()
    masses = evifuse.load(tmp_path / "m").sensor_masses(pl.DataFrame({"x": [-999.9], "gas": [99]}))
    assert masses["x"].mass(["calm", "fire"]) == 1


def test_fit_and_inspect_tell_of_glitches_and_predict_holds_to_the_unit(tmp_path):
    power = [f"{x} W" for x in GAS]
    cells = pl.DataFrame({"label": LABELS, "x": np.r_[1e6, HEAT[1:]], "power": power})
    cells.write_csv(table := tmp_path / "t.csv")
    said = "left out wild readings as glitches: 1 of 'x'"
    model = tmp_path / "m"
    assert said in run("fit", table, "--decision-level", "-o", model).stderr
    assert said in run("inspect", model).stdout
    table.write_text("x,power\n20,1.2 kW\n21,1.3 kW\n")
    refusal = CliRunner().invoke(app, ["predict", str(model), str(table)])
    assert "is in 'kW', but the model was fitted on 'W'" in refusal.output + str(refusal.exception)
