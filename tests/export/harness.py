"""Compile exported C, run it on a table, and measure how far it is from Python."""

import io
import json
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

from evifuse.export import to_c

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion", "-Wshadow", "-Wvla"]
C99 = ["gcc", "-std=c99", *WARNINGS]
CPP = ["g++", "-x", "c++", "-std=c++11", *WARNINGS]
SANITIZED = [*C99, "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
TOLERANCE = 0.002

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")


def run(*command, given=""):
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(sources, folder, compiler=SANITIZED):
    """The path of the host program."""
    sources.write(folder)
    files = [folder / name for name in sources.files if name.endswith(".c")]
    run(*compiler, *files, "-o", folder / "main", "-lm")
    return folder / "main"


def as_csv(rows):
    """With an entity, so that a row of gaps is not an empty one."""
    return rows.with_row_index("entity").write_csv()


def node_errors(model, sensor, rows, folder, compiler=SANITIZED, **options):
    """Each row's largest difference in the sensor's masses and health."""
    program = build(to_c(model, sensor, **options), folder, compiler)
    says = [json.loads(line)["says"] for line in run(program, given=as_csv(rows)).splitlines()]
    at = list(model.sensors_).index(sensor)
    mass, health, _ = model.observe(at, model._readings(rows)[:, model.sensors_[sensor]])
    assert {fingerprint for fingerprint, _, _ in says} == {model.fingerprint_}
    found = np.array([[own, *masses] for _, own, masses in says])
    return abs(found - np.column_stack([health, mass.values])).max(1)


def model_errors(model, rows, folder, compiler=SANITIZED, **options):
    """Each row's largest difference in confidence and health, or 1 if its class differs."""
    program = build(to_c(model, **options), folder, compiler)
    found = pl.read_csv(io.StringIO(run(program, given=as_csv(rows))), infer_schema=False)
    seen = model.assess(rows)
    numbers = found[:, 1:].cast(float).fill_null(0).to_numpy()
    errors = abs(numbers - np.column_stack([seen.confidence * seen.decided, seen.health])).max(1)
    labels = np.where(seen.decided, seen.label.astype(str), "")
    return np.where(found["label"].fill_null("").to_numpy() == labels, errors, 1)
