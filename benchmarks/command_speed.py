"""Whole commands on the bundled Landsat table and office recording, start-up included."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import polars as pl
import rivals
from figures import Figure, speed_up
from real_data import EXAMPLES, Table, bundled_recording, channels
from timing import once

TRAINING_ROWS, LARGE_ROWS = 2_000, 200_000
# What a user without evifuse would run: load a pickled model, read a table, write the labels.
RIVAL_SCRIPT = """
import joblib, polars as pl
proba = joblib.load("rival").predict_proba(pl.read_csv("large.csv").to_numpy())
pl.DataFrame({"prediction": proba.argmax(1), "confidence": proba.max(1)}).write_csv("out.csv")
"""
LARGE = "predict table large.csv -o out.csv"
COMMANDS = [
    "--help",
    "combine zadeh.csv",
    "fit train.csv -o table",
    "predict table train.csv -o out.csv",
    LARGE,
    "predict table large.parquet -o out.parquet",
    "evaluate train.csv --report report.html",
    "fit train.csv --decision-level -o nodes",
    "export nodes -o c",
    "fit office.csv --time time --recording recording -o timeline",
    "predict timeline office.csv -o out.csv --timeline a.csv --incidents b.csv",
]


def prepare(folder):
    landsat = pl.read_csv(EXAMPLES / "landsat.csv").drop("split")
    (train := landsat.sample(TRAINING_ROWS, seed=0)).write_csv(folder / "train.csv")
    large = landsat[channels(landsat)].sample(LARGE_ROWS, with_replacement=True, seed=0)
    large.write_csv(folder / "large.csv")
    large.write_parquet(folder / "large.parquet")
    bundled_recording().head(3 * TRAINING_ROWS).write_csv(folder / "office.csv")
    (folder / "zadeh.csv").write_bytes((EXAMPLES / "zadeh.csv").read_bytes())
    table = Table.of(train)
    joblib.dump(rivals.stacking(table.X, table.y, table.sensors), folder / "rival")


def python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def figures():
    with TemporaryDirectory() as folder:
        prepare(Path(folder))
        for command in COMMANDS:
            seconds = once(partial(python, folder, "-m", "evifuse", *command.split()))[0]
            yield Figure(command, seconds, "s")
            if command == LARGE:
                theirs = once(partial(python, folder, "-c", RIVAL_SCRIPT))[0]
                name = f"predict on {LARGE_ROWS:,} rows, beside a script with stacking"
                yield speed_up(name, seconds, theirs, 2)
