import csv
import gzip
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evifuse.io.tables import streams
from evifuse.io.tables.read import ReadOptions, read_batches, read_stream, read_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import TableError

LABELS = ["01", "NA", "yes", "vélo"] * 2
READINGS = [(1.5, 2.0), (None, -40.0), (3.25e-12, 0.0), (4.0, 7.0)] * 2
FRAME = pl.DataFrame(READINGS, schema=["a.x", "b"], orient="row").with_columns(
    label=pl.Series(LABELS)
)
CSV = FRAME.write_csv()
ROWS = CSV.splitlines()
ARFF = (
    "% Remark\n@RELATION r\n@attribute a.x real\n@attribute b numeric\n"
    "@attribute label {01,NA,yes,vélo}\n@data\n"
    + FRAME.write_csv(include_header=False, null_value="?")
)


def written(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    return read_stream(io.BytesIO(data), "t", ReadOptions(**options))


FORMS = {
    "gzip": gzip.compress(CSV.encode()),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "cp1252": CSV.encode("cp1252"),
    "accents apart": CSV.replace("é", "e\u0301", 1),
    "minus sign": CSV.replace("-40", "\N{MINUS SIGN}40"),
    "aligned": "  " + FRAME.write_csv(null_value="NA").replace(",", "    ").replace("\n", " \n "),
    "tabs and commas": FRAME.write_csv(separator="\t", decimal_comma=True),
    "quoted commas": FRAME.write_csv(decimal_comma=True),
    "padded quotes": CSV.replace("yes", ' "yes" '),
    "titles": "Trial 3, day 2\nRate,100\n\n" + CSV,
    "padded title": "Export,,\n,,\n" + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "footer": CSV + "Total,12,\n\nEnd of report\n",
    "numpy": "# " + CSV,
    "r": ROWS[0] + "".join(f'\n"r{at}",{row}' for at, row in enumerate(ROWS[1:])),
    "parquet": written(FRAME.write_parquet),
    "excel": written(FRAME.write_excel, position="B3"),
    "json": FRAME.write_ndjson(),
    "python json": FRAME.write_ndjson().replace("null", "NaN"),
    "nested json": FRAME.select("b", "label", a=pl.struct(x="a.x")).write_ndjson(),
    "arff": ARFF,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form):
    data, _ = labelled_dataset(read(FORMS[form]), "label")
    assert data.labels.tolist() == LABELS
    assert data.readings["a.x", "b"].rows() == READINGS
    assert data.sensors == {"a": ["a.x"], "b": ["b"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("word", "rows"), [("T °C", 1), ("ñandú", 1), ("é", 50)])
def test_a_few_accents_come_out_right(encoding, word, rows):
    assert read((f"{word},b\n" + f"0.5,{word}\n" * rows).encode(encoding)).names == [word, "b"]


def test_an_encoding_that_was_guessed_is_reported():
    text = "miasto,x\nŁódź,1\n"
    (note,) = read(text.encode("cp1250")).notes
    assert "read as Windows-1252; --encoding" in note
    assert read(text).notes == read(text.encode("cp1250"), encoding="cp1250").notes == ()


def test_a_table_of_words_alone_loses_no_row_in_silence():
    rows = "fog,hot,no\nsun,hot,yes\nsun,cold,no\n"
    assert read(rows).cells.height == 3
    headed = read("sky,air,play\n" + rows)
    assert (headed.names, headed.cells.height) == (["sky", "air", "play"], 3)
    assert "row 1 is taken as the header" in read("fog,mild,maybe\n" + rows).notes[0]


def test_words_above_times_are_surely_a_header():
    rows = "".join(
        f"light.den,{s},2025-03-04T06:0{n}:01Z\n" for n, s in enumerate(["on", "off"] * 3)
    )
    table = read("entity_id,state,last_changed\n" + rows)
    assert (table.names, table.notes) == (["entity_id", "state", "last_changed"], ())
    assert read(rows).cells.height == 6


def test_skipped_rows_are_reported():
    above, below = read("Trial 3\n" + FORMS["footer"]).notes
    assert "row 1, above" in above
    assert "rows 11 to 13, below" in below


@pytest.mark.parametrize("write", ["write_parquet", "write_excel"])
def test_a_numeric_label_has_no_decimals(write):
    frame = pl.DataFrame({"x": [0.5, 0.7], "label": [1.0, 10.0]})
    assert read(written(getattr(frame, write))).text("label", "label").to_list() == ["1", "10"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "1.5,2", "row 10: 2 cells"),
        (CSV + "1.5,2\n1,2,x,\n", "row 10: 2 cells"),
        ("1.5\n" + "\n".join(ROWS[1:]), "row 2: 3 cells"),
        (FORMS["gzip"][:-9], "damaged gzip"),
        (FORMS["parquet"][:-9], "cannot be read as Parquet"),
        (FORMS["excel"][:-99], "no readable workbook"),
        (FORMS["json"][:-9], "row 8: .*one object a line"),
        (ARFF + "1,2\n", "line 15"),
        (CSV.replace("1.5", "hot"), "column 'a.x': 'hot' is not a number"),
        (written(FRAME.with_columns(b=pl.lit("1,2,3")).write_excel, position="B3"), "row 4, col"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "row 1: .*depth"),
    ],
    ids=range(11),
)
def test_a_fault_is_named(content, message):
    with pytest.raises(TableError, match=message):
        labelled_dataset(read(content), "3" if content[:3] == "1.5" else "label")


def test_overrides():
    text = "1:2\n3:4\nŁ:1,234\n5:6\n".encode("cp1250")
    table = read(text, separator=":", decimal=",", encoding="cp1250", header=True, skip=1, footer=1)
    assert (table.text("3", "label")[0], table.numbers(["4"]).rows()) == ("Ł", [(1.234,)])


def test_a_folder_of_parts_keeps_its_order_and_keys(tmp_path):
    (folder := tmp_path / "label=01").mkdir()
    for part in (10, 2):
        pl.DataFrame({"x": [part]}).write_parquet(folder / f"part.{part}.parquet")
    assert read_table(tmp_path).cells.rows() == [(2, "01"), (10, "01")]


def test_batches_keep_rows_and_their_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_CHARACTERS", 300)
    rows = [f'{at}.5,"line\n{at}"' if at % 50 == 49 else f"{at}.5,0{at}" for at in range(200)]
    (path := tmp_path / "t.csv").write_text("\n".join(["x,id", *rows, "oops,1"]))
    first, *others, last = read_batches(path, None, ["X"])
    assert first.cells.row(1) == (1.5, "01")
    assert sum(batch.cells.height for batch in [first, *others, last]) == 201
    with pytest.raises(TableError, match="row 206, column 'x'"):
        last.numbers(["x"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text('a1,"\n ', max_size=3), min_size=2, max_size=4), min_size=1))
def test_agrees_with_what_the_standard_library_wrote(rows):
    csv.writer(text := io.StringIO()).writerows([["a", "b", "c"], *[["x", "1", "2"]] * 9, *rows])
    options = {"separator": ",", "header": True, "skip": 0, "footer": 0}
    if any(len(row) < 3 or "".join(row[3:]).strip() for row in rows):
        with pytest.raises(TableError, match="cells, where"):
            read(text.getvalue(), **options)
    else:
        cells = read(text.getvalue(), **options).cells[9:].fill_null("")
        assert cells.rows() == [tuple(cell.strip() for cell in row[:3]) for row in rows]


STEPS = np.arange(60)
NOISE = np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize(
    ("name", "values", "is_sensor"),
    [
        ("SampleID", (NOISE * 1e4).round(), False),
        ("subject", STEPS // 20, False),
        ("Unnamed: 0", STEPS * 3, False),
        ("k", np.argsort(NOISE), False),
        ("Time (s)", STEPS % 20 / 10, False),
        ("t", STEPS / 10, False),
        ("stamp", 1_700_000_000_000 + STEPS * 997, False),
        ("T", 20 + np.abs(NOISE).cumsum(), True),
        ("humidity", 40 + STEPS // 3, True),
        ("valid", STEPS // 30, True),
        ("heat_index", (30 + NOISE).round(), True),
        ("reaction_time", 3 + NOISE, True),
        ("NO", (9 + NOISE).round(), True),
        ("hertz", 1.5e9 + NOISE * 1e3, True),
    ],
)
def test_ids_times_and_counters_are_told_from_sensors(name, values, is_sensor):
    table = read(pl.DataFrame({"x": NOISE, name: values, "label": STEPS % 2}).write_csv())
    data, notes = labelled_dataset(table, "label")
    assert (name in data.sensors, not notes) == (is_sensor, is_sensor)
    assert labelled_dataset(table, "label", sensors={"s": name})[0].sensors == {"s": [name]}


@pytest.mark.parametrize(
    ("name", "label", "shape", "missing"),
    [
        ("breast-cancer-wisconsin.data", "11", (699, 9), 16),
        ("datatest.txt", "Occupancy", (2665, 5), 0),
        ("wifi_localization.txt", "8", (2000, 7), 0),
        ("diabetes.arff", "class", (768, 8), 0),
    ],
)
def test_files_as_their_publishers_saved_them(shared, name, label, shape, missing):
    data, _ = labelled_dataset(read_table(shared / "data" / "raw" / name), label)
    assert (data.readings.shape, data.summary()["missing_cells"]) == (shape, missing)
