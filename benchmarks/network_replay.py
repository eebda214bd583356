"""Replay's speed and memory through the command, and the size of a node's message.

    python benchmarks/network_replay.py [speed] [memory] [size] [--sensit sensit_nodes.csv]

Exits with 1 if a target is missed. Needs a POSIX system.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from evifuse import FusionClassifier, save
from evifuse.io.tables.read import read_table
from evifuse.io.tables.roles import labelled_dataset
from evifuse.network.table_log import table_log

EVIFUSE = [sys.executable, "-m", "evifuse"]
LEAST_RATE, MOST_GROWTH, LEAST_SHRINKAGE = 100_000, 1.1, 10
CLASSES, COLUMNS_EACH = 4, 4


def readings(rows: int, sensors: int) -> tuple[pl.DataFrame, np.ndarray]:
    rng, width = np.random.default_rng(0), sensors * COLUMNS_EACH
    centres, y = rng.normal(size=(CLASSES, width)), rng.integers(CLASSES, size=rows)
    names = [f"s{s}.x{j}" for s in range(sensors) for j in range(COLUMNS_EACH)]
    values = (centres[y] + rng.normal(size=(rows, width))).round(4)
    return pl.DataFrame(values, schema=names, orient="row"), y


def fitted(folder: Path, sensors: int, joint: bool) -> Path:
    save(FusionClassifier(joint=joint, random_state=0).fit(*readings(2000, sensors)), folder / "m")
    return folder / "m"


def speed(folder: Path, messages: int) -> Iterator[bool]:
    """Whole runs from file to file, start-up included. Each row is a new entity."""
    log, out, table = folder / "log", folder / "out", folder / "table.csv"
    for sensors in (4, 11):
        rows = messages // sensors
        readings(rows, sensors)[0].write_csv(table)
        for name, joint, flags in [("readings", True, []), ("node reports", False, ["--masses"])]:
            model = fitted(folder, sensors, joint)
            subprocess.run([*EVIFUSE, "log", model, table, "-o", log, *flags], check=True)
            start, before = time.perf_counter(), os.times()
            subprocess.run(
                [*EVIFUSE, "replay", model, log, "-o", out], check=True, capture_output=True
            )
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
            if out.read_bytes().count(b"\n") != rows:
                raise SystemExit("replay did not decide every row once")
            rate, cpu_rate = rows * sensors / wall, rows * sensors / cpu
            print(f"{sensors:2} sensors, {name:12} {rate:9,.0f}/s, {cpu_rate:9,.0f}/CPU s")
            yield rate >= LEAST_RATE


def memory(folder: Path, messages: int) -> Iterator[bool]:
    """Resident memory of a replay on a pipe, after a fifth of the messages and after them all."""
    model, block = fitted(folder, 4, joint=False), 2500
    template = b"".join(
        b'{"entity":%%d,"sensor":"s%d","time":%%d,"values":[0.1,0.2,0.3,0.4]}\n' % s
        for s in range(4)
    )
    for name, entities in [("recurring", 1000), ("ever new", messages)]:
        command, sizes = [*EVIFUSE, "replay", model, "-"], []
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as centre:
            for start in range(0, messages // 4, block):
                rows = range(start, start + block)
                centre.stdin.write(
                    b"".join(template % ((n % entities, n // 1000) * 4) for n in rows)
                )
                sizes.append(
                    int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(centre.pid)]))
                )
        early, peak = max(sizes[: len(sizes) // 5]) / 1024, max(sizes) / 1024
        print(f"{name:9} entities: {early:.0f} MiB in the first fifth, {peak:.0f} MiB in all")
        yield centre.returncode == 0 and peak <= MOST_GROWTH * early


def size(path: Path) -> Iterator[bool]:
    """MQTT payloads, which leave the entity and sensor to the topic. Absent nodes are left out."""
    table = read_table(path)
    data, _ = labelled_dataset(table, "label", None, {}, [], [])
    model = FusionClassifier(joint=False, random_state=0).fit(data.readings, table.cells["label"])
    raw, reports = (
        [
            json.loads(line)
            for block in table_log(model, table, masses=m)[0]
            for line in block.split()
        ]
        for m in (False, True)
    )
    present = [
        pair for pair in zip(raw, reports, strict=True) if pair[0]["values"] != "unavailable"
    ]
    raw_bytes, report_bytes = np.mean([list(map(payload_bytes, pair)) for pair in present], axis=0)
    ratio = raw_bytes / report_bytes
    print(
        f"SensIT: readings {raw_bytes:.0f} bytes, report {report_bytes:.0f}, {ratio:.1f}x smaller"
    )
    yield ratio >= LEAST_SHRINKAGE


def payload_bytes(message: dict) -> int:
    body = {key: value for key, value in message.items() if key not in ("entity", "sensor")}
    return len(json.dumps(body | {"time": 1_800_000_000.123}, separators=(",", ":")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "memory", "size"])
    parser.add_argument("--messages", type=int, help="default: 2 million for speed, 5 for memory")
    parser.add_argument("--sensit", type=Path, help="the SensIT table, with a sensor for each node")
    asked = parser.parse_args()
    met: list[bool] = []
    with tempfile.TemporaryDirectory() as folder:
        if "speed" in asked.parts:
            met += speed(Path(folder), asked.messages or 2_000_000)
        if "memory" in asked.parts:
            met += memory(Path(folder), asked.messages or 5_000_000)
    if "size" in asked.parts:
        if asked.sensit:
            met += size(asked.sensit)
        else:
            print("Message size not measured: it needs --sensit.")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
