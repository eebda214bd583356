"""`evifuse export`, and the programs that it writes, as a user meets them."""

import csv
import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
from export.harness import C99, CPP, SANITIZED, build, needs_compiler, run
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import evifuse
from evifuse.cli.app import app
from evifuse.export import to_c
from evifuse.export.literals import constants
from evifuse.network import FusionCentre

pytestmark = needs_compiler
MODELS = Path(__file__).parents[1] / "fixtures" / "models-2"
DEFAULT = MODELS / "fusion_decision_level.evf"
ROWS = pl.read_csv(MODELS / "rows.csv")


def export(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)])


def compiled(folder):
    run(*SANITIZED, *folder.glob("*.c"), "-o", folder / "main", "-lm")
    return folder / "main"


@pytest.fixture(scope="module")
def radar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("radar")
    done = export(DEFAULT, "--sensor", "radar", "-o", folder)
    assert "Flash: about" in done.output
    assert "RAM: about" in done.output
    return compiled(folder)


@pytest.mark.parametrize(
    "text",
    [
        "time,range,speed\n1.5,2.1,1.8\n1767225600123,0,\n\n,,\n3,NA,nan\n-4.25,40,41\n",
        '\ufeffSpeed,Entity,radar.range,time\r\n1,"a ""b"", é\\",2,2026-01-01T01:00:00.5+01:00\r\n'
        "4,7,4.5,2024-02-29\r\n",
        '\ufeff"note","speed",time,range\r\n"a\r\nb","1.8",1,""\r\n5"" x,,2,"2.1"',
    ],
)
def test_main_prints_what_a_python_node_prints(radar, text, tmp_path):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    command = ["node", DEFAULT, tmp_path / "rows.csv", "--sensor", "radar", "--print"]
    expected = CliRunner().invoke(app, list(map(str, command))).stdout
    assert expected
    printed, share = run(radar, given=text), r"\b0\.\d+"
    assert re.sub(share, "", printed) == re.sub(share, "", expected)
    ours, theirs = (np.array(re.findall(share, own), float) for own in (printed, expected))
    assert ours == pytest.approx(theirs, rel=0.002)


def test_a_centre_fuses_the_nodes_messages_as_it_does_readings(tmp_path):
    model = evifuse.load(DEFAULT)
    centre = FusionCentre(model)
    for sensor in model.sensors_:
        program = build(to_c(model, sensor), tmp_path, C99)
        for line in run(program, given=ROWS.with_columns(time=0).write_csv()).splitlines():
            assert centre.receive(line.encode(), 0) is None
    decisions = sorted(centre.decisions(), key=lambda decision: decision.entity)
    seen = model.assess(ROWS)
    assert [decision.label for decision in decisions] == seen.label.tolist()
    assert [own.confidence for own in decisions] == pytest.approx(seen.confidence, abs=0.002)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "there is no header"),
        ("range\n1\n", "lacks a column: radar.speed"),
        ("range,speed\n1,2\n1,fast\n", "line 3: a cell is not a finite number: radar.speed"),
        ("range,speed\n1,2,3\n", "too many cells"),
        ('range,speed\n1,"2\n', "not closed"),
        ("range,speed,time\n1,2,2026-13-01\n", "ISO 8601"),
        ("range,speed,time\n1,2,1e300\n", "no time"),
        ("range,speed,speed\n1,2,3\n", "more than one column has this name: speed"),
        ("range;speed\n1;2\n", "not separated by commas"),
        ("range,speed\n1,2\r3\n", "line 3: the row is ragged"),
        ("range,speed\n1,2\x003\n", "UTF-8"),
        ('range,speed\n1,"2"3\n', "follows a closing quotation mark"),
        ("range,speed\n1,0x10\n", "not a finite number"),
    ],
)
def test_main_names_bad_input(radar, text, complaint):
    done = subprocess.run([radar], input=text, capture_output=True, text=True)
    assert done.returncode == 1
    assert complaint in done.stderr


@pytest.mark.parametrize("compiler", [SANITIZED, CPP])
def test_awkward_names_stay_text(compiler, tmp_path):
    X, y = load_iris(return_X_y=True)
    names = ['a"b\\', "*/ x ??/", "温度 %s\n", "{{ A-B }}"]
    classes = np.array(["=1+1", "a,b", "A B"])
    rows = pl.DataFrame(X, schema=names)
    model = evifuse.RDSRCClassifier({name: [name] for name in names}).fit(rows, classes[y])
    table = rows.write_csv()
    printed = run(build(to_c(model), tmp_path, compiler), given=table)
    header, *lines = csv.reader(io.StringIO(printed))
    assert header[2:] == [f"{name}.health" for name in rows.columns]
    expected = np.char.replace(model.predict(rows), "=", "'=")
    assert [line[0] for line in lines] == expected.tolist()
    for name in rows.columns:
        printed = run(build(to_c(model, name), tmp_path, compiler), given=table)
        assert json.loads(printed.splitlines()[0])["sensor"] == name


def test_a_lone_carriage_return_ends_a_line(radar):
    text = "time,range,speed\n1,2.1,1.8\n2,,3\n"
    assert run(radar, given=text.replace("\n", "\r")) == run(radar, given=text)


def test_one_column_does_not_stand_for_two_whose_names_differ_in_case(tmp_path):
    X, y = load_iris(return_X_y=True)
    model = evifuse.RDSRCClassifier().fit(pl.DataFrame(X[:, :2], schema=["t", "T"]), y)
    program = build(to_c(model), tmp_path, C99)
    done = subprocess.run([program], input="t\n5\n", capture_output=True, text=True)
    assert "either of two columns: t" in done.stderr


def test_no_name_gets_the_constant_that_another_suggests():
    assert constants([-1, 1, 2]) == ["1_0", "1_1", "2"]
    assert constants(["a b", "a_b", "a_b_1"]) == ["A_B_0", "A_B_1_1", "A_B_1"]


def test_sensors_whose_names_look_alike_in_c_get_files_of_their_own(tmp_path):
    X, y = load_iris(return_X_y=True)
    names = ["温度", "湿度", "a b", "a_b"]
    model = evifuse.RDSRCClassifier({name: [name] for name in names})
    evifuse.save(model.fit(pl.DataFrame(X, schema=names), y), tmp_path / "int.evf")
    for options in ([], *(["--sensor", name] for name in names)):
        assert export(tmp_path / "int.evf", *options, "-o", tmp_path).exit_code == 0
    assert len(list(tmp_path.glob("*_model.c"))) == 5
    run(*C99, *tmp_path.glob("*.c"), "-o", tmp_path / "main", "-lm")


def test_no_prefix_makes_a_public_name_that_a_private_function_has():
    templates = Path(evifuse.export.__file__).parent / "templates"
    text = "".join(path.read_text() for path in templates.iterdir())
    public = set(re.findall(r"\{\{ p \}\}(_\w+)", text)) | {"_classes", "_sensors"}
    private = re.findall(r"(?m)^static [\w *]*?(\w+)\(", text)
    assert {"_state", "_message"} <= public
    assert "read_row" in private
    assert [name for name in private if name.endswith(tuple(public))] == []


def test_two_models_link_into_one_cpp_program(tmp_path):
    export(DEFAULT, "-o", tmp_path, "--prefix", "one")
    export(MODELS / "rdsrc.evf", "--sensor", "sound", "-o", tmp_path)
    (tmp_path / "both.cpp").write_text("""
        #include <math.h>
        #include <stdio.h>
        #include "one_model.h"
        #include "rdsrc_sound_model.h"
        int main() {
            one_reading all[ONE_COLUMNS];
            for (int j = 0; j < ONE_COLUMNS; j++) all[j] = NAN;
            all[ONE_COLUMN_SOUND] = 4;
            all[ONE_COLUMN_GATE] = ONE_STATE_GATE_MIDDLE;
            one_decision decision;
            one_decide(all, &decision);
            rdsrc_sound_reading sound = 4;
            rdsrc_sound_report report;
            rdsrc_sound_sense(&sound, &report);
            char text[RDSRC_SOUND_MESSAGE_SIZE], small[8];
            rdsrc_sound_message(text, sizeof text, &report, NULL, "n\\t1", RDSRC_SOUND_NO_TIME, 5);
            printf("%s\\n%s\\n", one_classes[decision.label], text);
            return (int)rdsrc_sound_message(small, sizeof small, &report, "e", NULL, 0, 0) + *small;
        }
    """)
    for name in ("one", "rdsrc_sound"):
        run(*SANITIZED, "-c", tmp_path / f"{name}_model.c", "-o", tmp_path / f"{name}.o")
    files = [tmp_path / "both.cpp", *tmp_path.glob("*.o")]
    run("g++", "-fsanitize=address,undefined", *files, "-o", tmp_path / "both")
    label, message = run(tmp_path / "both").splitlines()
    assert label == "van"
    assert json.loads(message).keys() == {"node", "seq", "says"}
    assert json.loads(message)["node"] == "n\t1"


def test_a_saved_part_can_be_inspected():
    shown = CliRunner().invoke(app, ["inspect", str(MODELS / "part.evf")]).output
    assert f"sensor=radar, fingerprint={evifuse.load(DEFAULT).fingerprint_}" in shown


def test_a_saved_part_exports_as_its_node():
    part = evifuse.load(MODELS / "part.evf")
    assert to_c(part).files == to_c(evifuse.load(DEFAULT), part.sensor).files


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("fusion_joint", [], "--decision-level"),
        ("fusion_joint", ["--sensor", "radar"], "--decision-level"),
        ("dset_neighbours", [], "without n_neighbors"),
        ("eknn", [], "stores the training rows"),
        ("elm", [], "ELMClassifier cannot be exported"),
        ("selector", [], "APDISelector cannot be exported"),
        ("rdsrc", ["--sensor", "sonar"], "among radar, sound"),
        ("rdsrc", ["--prefix", "1 x"], "such as 'model_1_x'"),
    ],
)
def test_a_refusal_says_how_to_go_on_and_writes_nothing(name, options, advice, tmp_path):
    done = export(MODELS / f"{name}.evf", *options, "-o", tmp_path / "out")
    assert done.exit_code == 1
    assert advice in " ".join(done.output.split())
    assert not (tmp_path / "out").exists()


def hunch(sensor, readings, frame):
    return np.full((len(readings), 4), 0.25)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (evifuse.DSETClassifier(rule="pcr6"), "'pcr6'.*dempster"),
        (evifuse.DSETClassifier(distances=["euclidean", hunch]), "'hunch' is Python"),
        (evifuse.DSETClassifier(decision=LogisticRegression()), "LogisticRegression.*'elm'"),
        (
            evifuse.FusionClassifier(
                {"a": [0, 1]}, joint=False, evidence={"a": LogisticRegression()}
            ),
            "sensor 'a': a wrapped estimator",
        ),
    ],
)
def test_python_inside_a_model_is_refused_by_name(model, cause):
    with pytest.raises(ValueError, match=cause):
        to_c(model.fit(*load_iris(return_X_y=True)))


def test_numbers_beyond_single_precision_are_refused():
    X, y = load_iris(return_X_y=True)
    for unit in (1e60, 1e-60):
        with pytest.raises(ValueError, match="single precision"):
            to_c(evifuse.RDSRCClassifier().fit(X * unit, y))


def test_a_users_own_main_is_kept(tmp_path):
    assert export(DEFAULT, "-o", tmp_path).exit_code == 0
    assert export(DEFAULT, "-o", tmp_path).exit_code == 0
    (tmp_path / "main.c").write_text("int main;")
    assert "not written by export" in export(DEFAULT, "-o", tmp_path).output
    assert (tmp_path / "main.c").read_text() == "int main;"


def test_shares_are_written_as_python_writes_them(tmp_path):
    to_c(evifuse.load(MODELS / "rdsrc.evf"), "sound", prefix="m").write(tmp_path)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "m_model.h"
        int main(void) {
            char text[M_MESSAGE_SIZE];
            for (m_report r = {1, {0}}; scanf("%f", r.masses) == 1; puts(text))
                m_message(text, sizeof text, &r, NULL, NULL, INT64_MIN, UINT32_MAX);
        }
    """)
    rng = np.random.default_rng(0)
    shares = [0, 1, 0.99996, 0.099996, 1e-5, 1e-6, *10 ** rng.uniform(-36, 0, 2000)]
    shares = [float(f"{share:.4g}") or 0 for share in shares]
    printed = run(compiled(tmp_path), given=" ".join(map(str, shares)))
    written = re.findall(r",\[([^,]+),", printed)
    assert written == [msgspec.json.encode(share).decode() for share in shares]


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs gcc-arm-none-eabi")
@pytest.mark.parametrize("name", ["fusion_decision_level", "dset", "rdsrc"])
def test_the_reported_memory_is_near_that_of_a_cortex_m4(name, tmp_path):
    sources = to_c(evifuse.load(MODELS / f"{name}.evf"), prefix="m")
    sources.write(tmp_path)
    target = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os -fstack-usage"
    linking = "--specs=nano.specs -nostartfiles -Wl,--gc-sections -e m_decide -lm"
    source, program = tmp_path / "m_model.c", tmp_path / "m.elf"
    run("arm-none-eabi-gcc", *target.split(), source, *linking.split(), "-o", program)
    flash = int(run("arm-none-eabi-size", program).splitlines()[1].split()[0])
    assert sources.flash == pytest.approx(flash, abs=1536)
    frames = re.findall(r"\t(\d+)\t", next(tmp_path.glob("*.su")).read_text())
    assert max(map(int, frames)) < sources.ram < sum(map(int, frames)) + 1536
