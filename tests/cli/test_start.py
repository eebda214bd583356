import os
import subprocess
import sys
from pathlib import Path

ZADEH = Path(__file__).parents[2] / "examples/zadeh.json"


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "evifuse", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "polars", "sklearn", "matplotlib"}


def test_only_the_first_run_says_that_it_compiles(tmp_path):
    command = [sys.executable, "-m", "evifuse", "combine", ZADEH, "--rule", "average"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        for _ in range(2)
    ]
    assert [run.stderr.count("Compiling kernels") for run in runs] == [1, 0]
