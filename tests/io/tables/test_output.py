import csv
import json

import pandas as pd
import polars as pl
import pytest

from evifuse.io.tables.output import check_destination, output_format, write_batches

TABLE = pl.DataFrame({"label": ["01", None, 'a\n"b"', "NA"], "p": [0.5, None, 1e-6, 1.0]})
AS_TYPED = {"dtype": {"label": str}, "keep_default_na": False, "na_values": [""]}
READERS = {
    "csv": lambda path: pd.read_csv(path, **AS_TYPED),
    "TSV": lambda path: pd.read_csv(path, sep="\t", **AS_TYPED),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
    "json": lambda path: pd.DataFrame(json.loads(path.read_text())),
}


@pytest.mark.parametrize("suffix", READERS)
def test_other_programs_read_the_batches_in_order(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_batches([TABLE[:0], TABLE[:1], TABLE[1:2], TABLE[:0], TABLE[2:]], path)
    assert pl.from_pandas(READERS[suffix](path)).equals(TABLE)


@pytest.mark.parametrize("suffix", READERS)
def test_a_failure_part_way_leaves_the_old_file_and_no_other(tmp_path, suffix):
    def batches():
        yield from [TABLE, TABLE]
        raise ValueError("bad row")

    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(ValueError, match="bad row"):
        write_batches(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_formulas_stay_text_and_numbers_stay_as_typed(tmp_path, dtype):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1"]
    harmless = ["-1", "+1", "-0.5e3", "01", "-", "a=b", 'say "a, b"']
    table = pl.Series("=label", formulas + harmless, dtype).to_frame()
    write_batches(table.iter_slices(2), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        written = [row["'=label"] for row in csv.DictReader(file)]
    assert written == [f"'{formula}" for formula in formulas] + harmless


def test_a_suffix_that_would_mislead_needs_a_format(tmp_path):
    with pytest.raises(ValueError, match="cannot write 'xlsx'"):
        output_format(tmp_path / "out.xlsx")
    assert output_format(tmp_path / "out.dat", "JSONL") == "jsonl"


def test_an_input_is_refused_under_any_name(tmp_path):
    data, link = tmp_path / "data.csv", tmp_path / "link.csv"
    data.touch()
    link.symlink_to(data)
    with pytest.raises(ValueError, match="is an input"):
        check_destination(link, [data])
    with pytest.raises(ValueError, match="no folder"):
        check_destination(tmp_path / "absent" / "out.csv", [data])


def test_an_input_folder_gains_and_loses_nothing(tmp_path):
    parts, elsewhere = tmp_path / "parts", tmp_path / "elsewhere.parquet"
    (parts / "day=1").mkdir(parents=True)
    elsewhere.touch()
    (parts / "linked.parquet").symlink_to(elsewhere)
    (tmp_path / "alias").symlink_to(parts)
    for name in ["parts/out.parquet", "alias/day=1/out.parquet", "elsewhere.parquet"]:
        with pytest.raises(ValueError, match=r"inside the input|is an input"):
            check_destination(tmp_path / name, [parts])
    check_destination(parts / ".." / "out.parquet", [parts])
