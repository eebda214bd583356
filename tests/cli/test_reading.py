import subprocess
import sys
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments, stdin=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin)
    assert result.exit_code == 0, result.output
    return result


def test_one_file_per_sensor_gives_the_predictions_of_one_table(tmp_path):
    table = pl.read_csv(EXAMPLES / "landsat.csv").gather_every(40).with_row_index("id")
    files = [tmp_path / "one.csv", tmp_path / "two.parquet"]
    table.select("id", "label", "^band[12].*$").write_csv(files[0])
    table.select("id", "^band[34].*$").reverse().write_parquet(files[1])
    model = tmp_path / "model"
    assert "4 sensors" in run("fit", *files, "--id", "id", "--method", "rdsrc", "-o", model).stderr
    tabs = table.write_csv(separator="\t")
    piped = run("predict", model, "-", "--separator", "tab", "--keep", "id", stdin=tabs)
    assert run("predict", model, *files, "--id", "id").stdout == piped.stdout


def test_experts_on_standard_input():
    expected = run("combine", EXAMPLES / "zadeh.csv", "--json").stdout
    for name in ("zadeh.csv", "zadeh.json"):
        assert run("combine", "-", "--json", stdin=(EXAMPLES / name).read_text()).stdout == expected


def test_text_is_read_without_the_libraries_of_other_formats():
    code = "import sys, pathlib, evifuse.io.tables.read as t; t.read_table(pathlib.Path('-')); "
    code += "print({'fastexcel', 'arff', 'pyarrow', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], input=b"a,b\n1,2\n") == b"set()\n"


def test_names_that_look_like_patterns_stay_as_typed(tmp_path):
    table = pl.read_csv(EXAMPLES / "landsat.csv").gather_every(40)
    readings = pl.DataFrame({"^a$": table["band1.px5"], "*": table["band2.px5"]})
    readings.hstack([table["label"]]).write_csv(path := tmp_path / "t.csv")
    run("fit", path, "--method", "rdsrc", "-o", model := tmp_path / "model")
    output = pl.read_csv(run("predict", model, path, "--keep", "^a$").stdout.encode())
    assert output.columns[:2] == ["^a$", "prediction"]
    assert output["prediction"].cast(str).to_list() == list(evifuse.load(model).predict(readings))


def test_a_folder_is_predicted_as_its_files_are(tmp_path):
    runs, model = Path(__file__).parents[1] / "io" / "tables" / "cases" / "runs", tmp_path / "model"
    assert "3 groups" in run("fit", runs, "--method", "rdsrc", "-o", model).stderr
    listed = run("predict", model, *sorted(runs.iterdir()), "--keep", "group").stdout
    assert run("predict", model, runs, "--keep", "group").stdout == listed
    assert listed.count("run1.csv") == 60
