"""Read a command's table or model, and tell the user what was read."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import evifuse
from evifuse.cli.console import notice
from evifuse.cli.time_options import suggest_time
from evifuse.io.dataset import Dataset
from evifuse.io.tables.identifiers import is_clock_name
from evifuse.io.tables.joining import read_joined
from evifuse.io.tables.read_options import ReadOptions
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.table import Table, name_key


def read_model(path: Path, trust: str) -> Any:
    """The model at `path`, given `--trust` as typed."""
    return evifuse.load(path, trusted=trust.replace(",", " ").split())


def read_table(
    data: Sequence[Path],
    reading: ReadOptions,
    key: str | None,
    common: Sequence[str],
) -> Table:
    """The cells of one file, or of several that are joined on `key`."""
    table = read_joined(data, key, reading, common)
    for note in table.notes:
        notice(note)
    return table


def read_dataset(
    data: Sequence[Path],
    label: str,
    group: str | None,
    sensors: list[str] | None,
    ignore: list[str] | None,
    categorical: list[str] | None,
    missing: list[str] | None,
    reading: ReadOptions,
    key: str | None,
) -> Dataset:
    """The labelled readings in `data`, given the options as typed."""
    table = read_table(data, reading, key, [label, group or label])
    columns = parse_sensors(sensors or [], table)
    dataset, notes = labelled_dataset(
        table, label, group, columns, ignore or [], categorical or [], missing or []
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
    for line in [f"Read {table.source}: {', '.join(sizes)}.", *notes]:
        notice(line)
    clocks = [n for n in table.names if is_clock_name(n) and n not in dataset.readings.columns]
    suggest_time(dataset.time_columns or clocks[:1])
    return dataset


def parse_sensors(options: list[str], table: Table) -> dict[str, str]:
    """Each sensor's columns, given `--sensor` as typed. A name alone is one of the table's own."""
    sensors = {}
    for option in options:
        name, equals, columns = (part.strip() for part in option.partition("="))
        if not equals:
            prefixed = any(name_key(n).startswith(name_key(f"{name}.")) for n in table.names)
            columns = f"{glob.escape(name)}.*" if prefixed else table.named(name) or ""
        if not name or not columns:
            raise ValueError(
                f"--sensor takes the name of one sensor in {table.source}, or NAME=COLUMNS "
                f"such as radar=2,3, not {option!r}"
            )
        if name in sensors:
            raise ValueError(f"--sensor names {name!r} twice; list its columns with commas")
        sensors[name] = columns
    return sensors
