"""Ordinary variations of one clean file, each of which must give the same readings."""

import io

import numpy as np
import pytest

from evifuse.io.tables.read import ReadOptions, read_batches, read_stream, read_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import TableError

ROWS = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=120)
LABELS = np.repeat(["idle", "run", "fault"], 40)
HEAT = (20 + NOISE).round(2).tolist()


def written(x=HEAT, units=""):
    rows = zip(x, np.roll(NOISE * 9 + 50, 7).astype(int), LABELS, strict=True)
    return f"x;wet;label\n{units}" + "".join(f"{a};{b};{label}\n" for a, b, label in rows)


def read(text, **options):
    table = read_stream(io.BytesIO(text.encode()), "t", ReadOptions(**options))
    data, notes = labelled_dataset(table, "label")
    return data.readings.to_dict(as_series=False), " ".join([*table.notes, *notes])


def test_points_among_whole_hundreds_are_not_taken_for_decimals(tmp_path):
    gas = (1000 + 150 * NOISE).astype(int).tolist()
    text = written([f"{value:,}".replace(",", ".") for value in gas])
    with pytest.raises(TableError, match=r"ambiguous.*--decimal"):
        read(text)
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(TableError, match="ambiguous"):
        next(read_batches(tmp_path / "t.csv", columns=["x"])).numbers(["x"])
    assert read(text, decimal=",")[0]["x"] == gas


@pytest.mark.parametrize("count", [30, 150, 400])
def test_long_comments_are_skipped(count):
    readings, notes = read("".join(f"# setting {at}: on\n" for at in range(count)) + written())
    assert readings["x"] == HEAT
    assert f"rows 1 to {count}," in notes


def test_files_put_end_to_end_lose_their_marks_and_units():
    assert read(("\ufeff" + written(units="°C;%;\n")) * 2)[0]["x"] == HEAT * 2


@pytest.mark.parametrize("dashes", ["---", "------", "-" * 12])
def test_a_rule_under_the_header_is_no_class(dashes):
    assert read(written(units=";".join([dashes] * 3) + "\n"))[0]["x"] == HEAT


@pytest.mark.parametrize("mark", ["Err:502", "#WERT!", "#SPILL!", "-1.#IND00", ".", "-----"])
def test_marks_of_no_reading(mark):
    assert read(written([*HEAT[:-1], mark]))[0]["x"] == [*HEAT[:-1], None]


@pytest.mark.parametrize("unit", ["dB(A)", "€", "m s⁻¹"])
def test_units(unit):
    assert read(written([f"{value} {unit}" for value in HEAT]))[0]["x"] == HEAT


def test_one_outage_within_a_class_is_missing():
    x = read(written([*HEAT[:50], *[-9999] * 14, *HEAT[64:]]))[0]["x"]
    assert x == [*HEAT[:50], *[None] * 14, *HEAT[64:]]


def test_a_draining_battery_stays_and_a_rounded_clock_goes():
    assert "x" in read(written((4200 - 3 * ROWS + 0.6 * NOISE).round()))[0]
    assert "x" not in read(written((12.5 + ROWS / 30).round(3)))[0]


def test_a_label_that_was_cut_short_is_named():
    assert "Only the last row is 'fau'" in read(written()[:-3])[1]
    assert "Only the last" not in read(written())[1]


def test_files_with_other_units_under_the_header_are_not_stacked(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_bytes(written(units="°C;%;\n").encode())
    assert read_table(tmp_path).cells.height == 240
    (tmp_path / "c.csv").write_bytes(written(units="°F;%;\n").encode())
    with pytest.raises(TableError, match=r"c\.csv, column 'x': mixed units"):
        read_table(tmp_path)


def test_a_binary_file_is_not_called_empty():
    with pytest.raises(TableError, match="NUL bytes and no text"):
        read("\0\0\0abc\0\0\0", encoding="utf-8")
