"""Read a command's table or model, and tell the user what was read."""

from pathlib import Path
from typing import Any

import evifuse
from evifuse.cli.console import notice
from evifuse.io.dataset import Dataset
from evifuse.io.delimited import read_delimited
from evifuse.io.roles import labelled_dataset
from evifuse.io.table import Table


def read_model(path: Path, trust: str) -> Any:
    """The model at `path`, given `--trust` as typed."""
    return evifuse.load(path, trusted=trust.replace(",", " ").split())


def read_table(path: Path) -> Table:
    """The cells of the file at `path`."""
    table = read_delimited(path)
    if not table.has_header:
        notice(f"{path} has no header, so its columns are named column1, column2 and so on.")
    return table


def read_dataset(
    path: Path,
    label: str,
    group: str | None,
    sensors: list[str] | None,
    ignore: list[str] | None,
    categorical: list[str] | None,
) -> Dataset:
    """The labelled readings at `path`, given the options as typed."""
    columns = _parse_sensors(sensors or [])
    dataset, notes = labelled_dataset(
        read_table(path), label, group, columns, ignore or [], categorical or []
    )
    summary = dataset.summary()
    counts = {
        "rows": summary["rows"],
        "sensors": len(dataset.sensors),
        "columns": dataset.readings.width,
        "classes": len(summary["classes"]),
        "groups": summary["groups"],
        "missing readings": summary["missing_cells"],
    }
    sizes = [f"{n:,} {noun[:-1] if n == 1 else noun}" for noun, n in counts.items() if n]
    for line in [f"Read {path}: {', '.join(sizes)}.", *notes]:
        notice(line)
    return dataset


def _parse_sensors(options: list[str]) -> dict[str, str]:
    sensors = {}
    for option in options:
        name, _, columns = (part.strip() for part in option.partition("="))
        if not name or not columns:
            raise ValueError(f"--sensor takes NAME=COLUMNS, such as radar=2,3, not {option!r}")
        if name in sensors:
            raise ValueError(f"--sensor names {name!r} twice; list its columns with commas")
        sensors[name] = columns
    return sensors
