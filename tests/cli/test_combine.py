import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evifuse.belief import RULES
from evifuse.cli.app import app

ZADEH = Path(__file__).parents[2] / "examples" / "zadeh.json"


def run(*arguments):
    return CliRunner().invoke(app, ["combine", *map(str, arguments)])


def report(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_zadeh_under_every_rule():
    found = report(ZADEH)
    assert found == report(ZADEH.with_suffix(".csv"))
    assert found["conflict"] == pytest.approx(0.9999)
    rules = found["rules"]
    assert list(rules) == list(RULES)
    assert rules["dempster"]["masses"] == {"tumour": 1}
    assert rules["yager"]["masses"] == pytest.approx({"*": 0.9999, "tumour": 0.0001})
    assert rules["pcr6"]["decision"] == ["meningitis", "concussion"]
    assert "'first doctor' has no mass on the whole frame" in rules["cautious"]["error"]
    assert all(rule in run(ZADEH).stdout for rule in RULES)


def test_one_rule_and_weights():
    assert "Decision: tumour" in run(ZADEH, "--rule", "dempster").stdout
    rules = report(ZADEH, "--weight", 1, "--weight", 3)["rules"]
    assert rules["er"]["decision"] == ["concussion"]
    assert rules["average"]["masses"]["concussion"] == pytest.approx(0.7425)


def test_total_conflict_stops_only_the_rules_that_normalise(tmp_path):
    path = tmp_path / "panel.csv"
    path.write_text("expert,[/b],:smile:\nx,1,\ny,,1\n")
    rules = report(path)["rules"]
    assert "rule out every class" in rules["dempster"]["error"]
    assert rules["conjunctive"]["masses"] == {"{}": 1}
    assert "[/b] or :smile:" in run(path, "--rule", "pcr5").stdout
    assert "Decision: none" in run(path, "--rule", "conjunctive").stdout


def test_a_spreadsheets_file(tmp_path):
    path = tmp_path / "panel.csv"
    text = "expert;a;b | a;c;*;\r\nx;0,5;0,25;;0,25;\r\n;;;;;\r\ny;;;;1;\r\n"
    path.write_text(text, encoding="utf-8-sig", newline="")
    found = report(path, "--rule", "dempster")
    assert found["rules"]["dempster"]["masses"] == {"a": 0.5, "a|b": 0.25, "*": 0.25}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.csv", "expert,a,b\nx,1,\ny,0.5,0.4\n", "expert 'y': the masses sum to 0.9"),
        ("p.csv", "expert,a,b\nx,50%,50%\n", "expert 'x': the mass of 'a' is '50%'"),
        ("p.csv", "expert,a,b\nx,1,\nx,,1\n", "repeats 'x'"),
        ("p.csv", "expert,a,\nx,0.5,0.5\n", "column 3 has masses"),
        ("p.csv", "0.5,0.5\n0.5,0.5\n", "needs a header"),
        ("p.csv", "expert,a,b,Theta\nx,0.5,,0.5\n", "'Theta' looks like a set"),
        ("p.json", '{"experts": {"x": {"a,b": 1}}}', "join classes with '|'"),
        ("p.json", '{"experts": {"x": {"a": 1}, "y": {"A": 1}}}', "more than one way"),
        ("p.json", '{"frame": ["a"], "experts": {"x": {"b": 1}}}', "expert 'x': 'b' is not"),
        ("p.json", '{"experts": {"x": {"a|b": 0.5, "b|a": 0.5}}}', "a mass twice"),
        ("p.json", '{"experts": {"x": {"a": 1}, "x": {"b": 1}}}', "'x' appears twice"),
        ("p.json", '{"experts": {"x": {"a": NaN}}}', "expert 'x': the mass of 'a' is nan"),
        ("p.json", '{"experts": {"x": {"a|": 1}}}', "lacks a class's name"),
        ("p.json", '{"experts": {"x": [1]}}', "expert 'x': write the masses"),
        ("p.json", '{"classes": ["a"], "experts": {"x": {"a": 1}}}', "unknown key 'classes'"),
        ("p.json", "[]", "lists no experts"),
        ("p.json", "{", "cannot be read as JSON"),
    ],
)
def test_a_bad_file_gets_its_place_and_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    result = run(tmp_path / name)
    assert result.exit_code == 1
    assert name in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rule", "bold"], "expert 'first doctor' has no mass on the empty set"),
        (["--rule", "pcr7"], "'pcr6'"),
        (["--weight", 1], "2 experts need as many weights"),
        (["--rule", "yager", "--weight", 1, "--weight", 2], "takes no weights"),
    ],
)
def test_a_rule_that_cannot_run(options, message):
    result = run(ZADEH, *options)
    assert result.exit_code == 1
    assert message in result.stderr
