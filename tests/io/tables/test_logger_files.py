"""Files as loggers and other programs write them."""

import io
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy.io import savemat
from scipy.sparse import csc_array
from sklearn.datasets import dump_svmlight_file

from evifuse.io.recordings.clock import Clock
from evifuse.io.tables import streams
from evifuse.io.tables.read import ReadOptions, read_batches, read_files, read_stream, read_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import TableError

CASES = Path(__file__).parent / "cases"
X = np.random.default_rng(0).normal(size=(30, 2)).round(3)
LABELS = ["idle", "busy"] * 15
ROWS = [f"{a},{b},{label}\n" for (a, b), label in zip(X, LABELS, strict=True)]
HEADER, BODY = "oil,shake,label\n", "".join(ROWS)


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return read_stream(io.BytesIO(data), "t", ReadOptions(**options))


def assert_clean(table):
    assert table.names == ["oil", "shake", "label"]
    assert table.numbers(["oil", "shake"]).to_numpy().tolist() == X.tolist()
    assert table.text("label", "label").to_list() == LABELS


@pytest.mark.parametrize(
    ("name", "label", "right"),
    [
        ("nested_gap.jsonl", "label", (90, 2, 3, 2)),
        ("integer.arff", "label", (90, 2, 2, 0)),
        ("pandas_times.parquet", "label", (90, 2, 2, 0)),
        ("toa5_units.dat", "label", (90, 7, 7, 10)),
        ("labview_comment.lvm", "Comment", (90, 3, 3, 0)),
        ("trailing_semicolons.txt", "2", (90, 3, 3, 0)),
        ("sd_torn_lines.txt", "label", (118, 2, 2, 0)),
        ("sd_nul_bytes.txt", "label", (120, 2, 2, 0)),
        ("two_views.mat", "Y", (90, 2, 5, 0)),
        ("sparse.libsvm", "label", (90, 5, 5, 0)),
        ("runs", "label", (180, 3, 3, 0)),
    ],
)
def test_rows_sensors_columns_and_gaps(name, label, right):
    table = read_table(CASES / name, ReadOptions(skip_bad_rows=name.startswith("sd_")))
    data, _ = labelled_dataset(table, label, ignore=["1"] if label == "2" else [])
    gaps = data.summary()["missing_cells"]
    assert (len(data.labels), len(data.sensors), data.readings.width, gaps) == right


LAYOUTS = {
    "units": HEADER + "°C,m/s2,\n" + BODY,
    "no units": HEADER + "-,-,\n" + BODY,
    "bracketed units": HEADER + "[bar],[1],[-]\n" + BODY,
    "two rows of units": "Logger,7\n" + HEADER + "V,V,\nAvg,Max,Smp\n" + BODY,
    "wide preamble": "Channels,2,\nRate,10,10\nGain,1,1,1,1\n\n" + HEADER + BODY,
    "long preamble": "".join(f"Setting {at}: on\n" for at in range(120)) + HEADER + BODY,
    "semicolons": HEADER + BODY.replace("\n", ";\n"),
    "semicolons throughout": (HEADER + BODY).replace(",", "\t").replace("\n", "; \r\n"),
    "bars": HEADER + BODY.replace("\n", "|\n"),
    "restarted": HEADER + "".join(ROWS[:9]) + HEADER + "".join(ROWS[9:]),
    "space set aside": HEADER + BODY + "\0" * 4096,
}


@pytest.mark.parametrize("form", LAYOUTS)
def test_a_layout_gives_the_clean_result(form):
    assert_clean(read(LAYOUTS[form]))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark(encoding):
    assert_clean(read((HEADER + BODY).encode(encoding)))


def test_an_accent_after_a_megabyte_of_ascii_is_utf_8():
    assert read("a;b\n" + "1.25;ok\n" * 150_000 + "2;é\n").cells["b"][-1] == "é"


def test_a_first_row_of_failed_readings_is_not_units():
    assert read(HEADER + "ERR,ERR,idle\n" + BODY).cells.height == 31
    by_class = "ERR,ERR,idle\n" + BODY.replace("busy", "idle") + BODY.replace("idle", "busy")
    assert read(HEADER + by_class).cells.height == 61


def test_units_may_share_a_constant_column_with_the_data():
    text = "oil,shake,label,site\n" + ("V,V,\n" + BODY).replace("\n", ",north\n")
    assert read(text).cells.height == 30


@pytest.mark.parametrize("every", [2, 5, 100])
def test_omitted_last_cells_are_missing(every):
    rows = [row if at % every else row[:-1] + ",7\n" for at, row in enumerate(ROWS, 1)]
    table = read("oil,shake,label,wind\n" + "".join(rows))
    assert table.numbers(["wind"])["wind"].count() == 30 // every
    assert table.text("label", "label").to_list() == LABELS


def test_an_omitted_middle_cell_is_refused():
    with pytest.raises(TableError, match="row 32: 2 cells"):
        read(HEADER + BODY + "1.5,idle\n" * 30)


@pytest.mark.parametrize(
    "torn", ["0.5,\n", "0.5,1.0.7,2,idle\n", '0.5,1,"id\n', "\0" * 600 + ROWS[0], "1,2,id\0\n"]
)
@pytest.mark.parametrize("block", [200, 1 << 20])
def test_torn_rows_are_refused_or_counted(torn, block, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", block)
    text = HEADER + "".join([*ROWS[:20], torn, *ROWS[20:25], torn, *ROWS[25:]])
    with pytest.raises(TableError, match=r"row 22: .*--skip-bad-rows"):
        read(text)
    assert_clean(table := read(text, skip_bad_rows=True))
    assert table.notes == ("t: skipped torn rows, 2 (row 22, 28).",)


@pytest.mark.parametrize("torn", ["0.1" + ROWS[0], "4-1.5,2,idle\n", "1,2e,idle\n", "0." + HEADER])
def test_a_tear_that_keeps_the_cell_count_is_refused_or_counted(torn):
    text = HEADER + "".join([*ROWS[:20], torn, *ROWS[20:25], "0.5,\n", *ROWS[25:]])
    with pytest.raises(TableError, match=r"row 22, .*torn.*--skip-bad-rows"):
        labelled_dataset(read(text.replace("0.5,\n", "")), "label")
    assert_clean(table := read(text, skip_bad_rows=True))
    assert table.notes == ("t: skipped torn rows, 2 (row 22, 28).",)


@pytest.mark.parametrize("cell", ["ERR", "-", '"1,234.5"', "1e-3", "5 oil"])
def test_other_odd_cells_are_no_tear(cell):
    assert read(f"{HEADER}{BODY}{cell},1,idle\n", skip_bad_rows=True).cells.height == 31


def test_classes_and_versions_that_look_like_tears_are_kept():
    rows = [
        f"{n / 7},{['2.1', '2.1', '2.1.1'][n % 3]},{[0, 1, 2, '3-5'][n % 4]}\n" for n in range(40)
    ]
    table = read("x,firmware,label\n" + "".join(rows), skip_bad_rows=True)
    assert (table.cells.height, table.notes) == (40, ())


@pytest.mark.parametrize("start", ["20", "2025-03-04 06:1"])
def test_a_torn_time_is_refused_or_counted(start):
    rows = [f"2025-03-04 06:{n:02}:00,{row}" for n, row in enumerate(ROWS)]
    text = "time," + HEADER + "".join([*rows[:20], start, *rows[20:]])
    with pytest.raises(TableError, match=r"row 22, .*torn.*--skip-bad-rows"):
        Clock.of(table := read(text)).seconds(table)
    table = read(text, skip_bad_rows=True)
    assert (table.cells.height, table.notes) == (29, ("t: skipped torn rows, 1 (row 22).",))


def test_torn_json_lines_are_refused_or_counted():
    text = '{"a": 1}\n{"a": 2\n{"a": 3}\n'
    with pytest.raises(TableError, match=r"row 2: .*--skip-bad-rows"):
        read(text)
    table = read(text, skip_bad_rows=True)
    assert (table.cells["a"].to_list(), table.row_numbers.to_list()) == ([1, 3], [1, 3])


@pytest.mark.parametrize("gap", ['"NA"', '""', "null", "NaN"])
def test_a_gap_in_place_of_an_object(gap):
    table = read(f'{{"a": {{"b": {gap}}}}}\n{{"a": {{"b": {{"x": 1.5}}}}}}\n')
    assert table.numbers(table.names).to_dict(as_series=False) == {"a.b.x": [None, 1.5]}


def test_an_arff_integer_keeps_its_decimals():
    text = "@relation r\n@attribute 'a b' INTEGER\n@attribute c {'5%',x}\n@data\n0.7,'5%' % ok\n"
    assert read(text).cells.rows() == [(0.7, "5%")]


def test_files_are_stacked_by_name_with_their_own_dialects(tmp_path):
    (tmp_path / "run10.csv").write_text("Label;x\nb;2,5\nb;oops\n")
    (tmp_path / "run2.csv").write_text("x,label\n1.5,a\n")
    (tmp_path / "README.txt").write_text("Two runs.")
    for table in read_table(tmp_path), read_files([tmp_path / "run2.csv", tmp_path / "run10.csv"]):
        assert table.cells[:2].rows() == [("1.5", "a", "run2.csv"), ("2.5", "b", "run10.csv")]
        with pytest.raises(TableError, match=r"run10\.csv, row 3, column 'x'"):
            table.numbers(["x"])
    (tmp_path / "run3.csv").write_text("y,label\n1.5,a\n")
    with pytest.raises(TableError, match="differ in the columns 'x', 'y'"):
        read_table(tmp_path)
    with pytest.raises(TableError, match="given twice"):
        read_files([tmp_path / "run2.csv"] * 2)


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({"X": X}, ["X_1", "X_2"]),
        ({"X": X.T, "rate": 50}, ["X_1", "X_2"]),
        ({"X": csc_array(X)}, ["X_1", "X_2"]),
        ({"rig": {"a": X, "b": X + 1}}, ["rig_a.1", "rig_a.2"]),
        ({"oil": X[:, 0], "shake": X[:, 1]}, ["oil", "shake"]),
    ],
)
@pytest.mark.parametrize("kind", [str, object])
def test_matlab(variables, names, kind):
    savemat(file := io.BytesIO(), {**variables, "label": np.array(LABELS, kind)})
    table = read(file.getvalue())
    assert table.numbers(names).to_numpy().tolist() == X.tolist()
    assert table.text("label", "label").to_list() == LABELS
    with pytest.raises(TableError, match="cannot be read as a MATLAB"):
        read(file.getvalue()[:200])


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_has_zeros_for_what_is_absent(first, tmp_path):
    sparse, path = np.c_[X.clip(0), np.zeros(30)], tmp_path / "t"
    dump_svmlight_file(sparse, [1, -1] * 15, str(path), zero_based=not first, comment="Trial")
    names = [f"feature{at + first}" for at in range(3)]
    (table,) = read_batches(path, None, names)
    assert table.numbers(names).to_numpy().tolist() == sparse.tolist()
    assert table.text("label", "label")[:2].to_list() == ["1", "-1"]


@pytest.mark.parametrize("unit", ["Y", "Q", "M", "W", "D", "h", "min", "s"])
def test_pandas_periods_and_offsets(unit):
    periods = pd.period_range("2024-03-05", periods=5, freq=unit)
    frame = pd.DataFrame({"p": periods, "t": pd.Timestamp("2024-01-01T12:00+05:30")})
    cells = read(frame.to_parquet(row_group_size=2)).cells
    assert cells["p"].to_list() == list(periods.start_time)
    assert cells["t"][0].replace(tzinfo=None) == datetime(2024, 1, 1, 6, 30)


def test_a_hidden_sheet_is_not_the_default():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name in "old", "new":
            pl.DataFrame({name: [1, 2], "b": [3, 4]}).write_excel(book, name)
        book.get_worksheet_by_name("new").activate()
        book.get_worksheet_by_name("old").hide()
    assert read(file.getvalue()).names[0] == "new"
    assert read(file.getvalue(), sheet="old").names[0] == "old"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_sigterm_leaves_no_temporary_file(tmp_path):
    program = """
import signal, sys, evifuse.cli, evifuse.cli.app
from evifuse.io.atomic import replacing
def interrupted(prog_name):
    with replacing(sys.argv[1]):
        signal.raise_signal(signal.SIGTERM)
evifuse.cli.app.app = interrupted
evifuse.cli.main()
"""
    ended = subprocess.run([sys.executable, "-c", program, tmp_path / "out.csv"], check=False)
    assert (ended.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])
