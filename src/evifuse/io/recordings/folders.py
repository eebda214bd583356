"""Which files are runs, and which are the sensors of one run."""

import os
import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from evifuse.io.recordings.clock import find_time, is_dated
from evifuse.io.recordings.logs import BY_FILE, BY_FOLDER, Log
from evifuse.io.recordings.long import VALUES, Long
from evifuse.io.recordings.message_log import is_message_log
from evifuse.io.recordings.sources import file_batches
from evifuse.io.tables.parquet import is_parquet
from evifuse.io.tables.read import ReadOptions
from evifuse.io.tables.stacking import files_in, tables_in
from evifuse.io.tables.table import TableError, name_key

_SAME_LABELS = 0.98  # Two sensors of one run agree on this share of the labels; two runs do not.
_BYSTANDERS = ("meta", "metadata")  # Phone apps describe the device there.


def recording_files(paths: Sequence[Path], but: Path | None = None) -> tuple[list[Path], list[str]]:
    """The tables at or below the `paths`, `but` for one, and notes on what is left out."""
    files, notes = [], list[str]()
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        inside = files_in(path)
        found, left_out = (inside, ()) if is_parquet(path) else tables_in(path)
        if any("=" in file.parent.name for file in inside) or all(
            file.name.startswith("part") and is_parquet(file) for file in inside
        ):
            found = [path] if is_parquet(path) else found  # The partitions of one table.
        files += [
            file
            for file in found
            if not (but and file.samefile(but))
            and not {file.stem.lower(), *file.relative_to(path).parts[:-1]} & set(_BYSTANDERS)
        ]
        notes += left_out
    if len({file.resolve() for file in files}) < len(files):
        raise TableError("a file is given twice, so its rows would be tested on themselves")
    if not files:
        raise TableError(f"{paths[0]} holds no recording")
    return files, notes


def starts_with_messages(paths: Sequence[Path], but: Path | None = None) -> bool:
    """Whether the first file, `but` for one, is a log from `evifuse record`."""
    if paths[0].is_dir() and files_in(paths[0]):
        return is_message_log(recording_files(paths[:1], but)[0][0])
    return is_message_log(paths[0])


def starts_long(paths: Sequence[Path], options: ReadOptions) -> bool:
    """Whether the first table is plainly long, with a clock. A pipe cannot be read twice to see."""
    files = files_in(paths[0]) if paths[0].is_dir() else [paths[0]]
    if not files or not files[0].is_file():
        return False
    table = next(file_batches(recording_files(paths[:1])[0][0], options))
    clock = find_time(table) if any(map(table.named, VALUES)) else []
    long = Long.of(table, [*clock, "label", "group", "recording"]) if clock else None
    return long is not None and not long.spare


def names_of(files: Sequence[Path], by: str) -> list[str]:
    """Each file's recording, as the part of its path or its folder's that tells it apart."""
    paths = [Path(os.path.normpath(file.absolute())) for file in files]
    paths = paths if by == BY_FILE else [path.parent for path in paths]
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]


def arrangement(logs: Sequence[Log], label: str) -> str:
    """Whether a recording is a file or a folder. In a folder, each file then has other sensors."""
    folders: dict[Path, list[Log]] = {}
    for log in logs:
        folders.setdefault(log.path.absolute().parent, []).append(log)
    pairs = [pair for own in folders.values() for pair in combinations(own[:20], 2)]
    return BY_FOLDER if pairs and all(_one_run(a, b, label) for a, b in pairs) else BY_FILE


def _one_run(a: Log, b: Log, label: str) -> bool:
    shared = set(map(name_key, a.readings)) & set(map(name_key, b.readings))
    if not shared:
        return True
    overlap = max(a.time.min(), b.time.min()) < min(a.time.max(), b.time.max())
    dated = is_dated(a.time) and is_dated(b.time)
    if a.series is not None or b.series is not None:
        return dated and not overlap  # One history, exported a day at a time.
    if not overlap or any("." in name for name in shared):
        return False
    numbered = re.sub(r"\d+", "0", a.stem) == re.sub(r"\d+", "0", b.stem)
    if numbered and not dated:
        return False
    ours, theirs = a.table.named(label), b.table.named(label)
    if not (ours and theirs):
        return True
    order = np.argsort(b.time, kind="stable")
    nearest = order[np.searchsorted(b.time[order], a.time).clip(max=len(order) - 1)]
    labels = a.table.as_typed(ours)
    agree = (labels == b.table.as_typed(theirs).gather(nearest)).to_numpy().mean()
    return labels.n_unique() > 1 and agree >= _SAME_LABELS
