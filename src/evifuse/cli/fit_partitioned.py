"""The part of ``evifuse fit`` that takes Parquet a partition at a time."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evifuse.cli.console import notice, progress_bar
from evifuse.cli.reading import parse_sensors
from evifuse.io.tables.parquet import partitions
from evifuse.io.tables.partitioned import PartitionedDataset, sample_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.io.tables.times import time_order
from evifuse.methods.catalogue import Method
from evifuse.models.learning import Incremental
from evifuse.models.partitions import fit_partitions
from evifuse.runtime.arrays import Ints
from evifuse.runtime.cluster import Mapper


def fit_partitioned(
    method: Method,
    seed: int,
    run: Mapper,
    path: Path,
    label: str,
    group: str | None,
    sensors: list[str] | None,
    ignore: list[str] | None,
    categorical: list[str] | None,
    missing: list[str] | None,
) -> tuple[Any, dict[str, Any], tuple[str, ...]]:
    """The fitted model, a summary of the data, and the columns that put the rows in order."""
    parts = partitions(path)
    with progress_bar("Reading"):
        table = sample_table(str(path), parts, label, run)
        chosen = parse_sensors(sensors or [], table)
        sample, notes = labelled_dataset(
            table, label, group, chosen, ignore or [], categorical or [], missing or []
        )
        group = None if sample.groups is None else table.find(group or "group")
        data = PartitionedDataset(parts, {}, {}, table.find(label), group).like(sample)
        summary = data.summary(run)
    rows, gaps = summary["rows"], summary["missing_cells"]
    notice(
        f"Read {path}: {rows:,} rows, {len(sample.sensors):,} sensors, {len(data.columns):,} "
        f"columns, {len(summary['classes']):,} classes, {gaps:,} missing readings."
    )
    if skipped := sum(part.rows for part in parts) - rows:
        notice(f"Skipped rows with every cell empty: {skipped:,}.")
    if len(sample.labels) < rows:
        notice(f"Chose the columns' roles on {len(sample.labels):,} evenly spaced rows.")
    for note in notes:
        notice(note)
    usable, times = method.usable(sample), sample.time_columns

    def by_time(drawn: dict[int, Ints], y: Ints, groups: Ints | None) -> Ints:
        nonlocal times
        if (order := time_order(data.cells(run, times, drawn), times, y, groups)) is not None:
            return order
        times = ()
        return np.arange(len(y))

    with progress_bar(f"Fitting {method.title}"):
        over = partial(data.like(usable).over, run)
        model = fit_partitions(method.build(usable, seed), over, by_time if times else None)
    sample.tell(model)
    most = model._sample_size(model.n_features_in_, len(model.classes_))
    if isinstance(model, Incremental) and most < rows:
        notice(f"Class statistics cover every row; the rest is from a sample of about {most:,}.")
    return model, summary, times
