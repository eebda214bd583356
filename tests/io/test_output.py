import csv

import polars as pl
import pytest

from evifuse.io.output import check_destination, write_csv


def test_formulas_stay_text_and_numbers_stay_as_typed(tmp_path):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1"]
    harmless = ["-1", "+1", "-0.5e3", "01", "-", "a=b", 'say "a, b"']
    write_csv(pl.DataFrame({"label": formulas + harmless}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        written = [row["label"] for row in csv.DictReader(file)]
    assert written == [f"'{formula}" for formula in formulas] + harmless


def test_an_input_is_refused_under_any_name(tmp_path):
    data, link = tmp_path / "data.csv", tmp_path / "link.csv"
    data.touch()
    link.symlink_to(data)
    with pytest.raises(ValueError, match="is an input"):
        check_destination(link, [data])
    with pytest.raises(ValueError, match="no folder"):
        check_destination(tmp_path / "absent" / "out.csv", [data])
