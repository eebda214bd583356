"""Replay's speed and memory through the command, and the size of a node's message.

    python benchmarks/network_replay.py [speed] [memory] [size] [--sensit sensit_nodes.csv]

Exits with 1 if a target is missed. Needs a POSIX system.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from figures import Figure, show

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


def speed(folder: Path, messages: int, sensor_counts: list[int]) -> Iterator[Figure]:
    """Whole runs from file to file, start-up included. Each row is a new entity."""
    log, out, table = folder / "log", folder / "out", folder / "table.csv"
    for sensors in sensor_counts:
        rows = messages // sensors
        readings(rows, sensors)[0].write_csv(table)
        for name, joint, flags in [("readings", True, []), ("node reports", False, ["--masses"])]:
            model = fitted(folder, sensors, joint)
            subprocess.run([*EVIFUSE, "log", model, table, "-o", log, *flags], check=True)
            start = time.perf_counter()
            subprocess.run(
                [*EVIFUSE, "replay", model, log, "-o", out], check=True, capture_output=True
            )
            wall = time.perf_counter() - start
            if out.read_bytes().count(b"\n") != rows:
                raise SystemExit("replay did not decide every row once")
            yield Figure(
                f"table model: replay of {name}, {sensors} sensors",
                rows * sensors / wall,
                "messages a second",
                LEAST_RATE,
            )


def memory(folder: Path, messages: int) -> Iterator[Figure]:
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
        if centre.returncode:
            raise SystemExit("replay failed")
        yield Figure(f"replay, {name} entities: peak memory", peak, "MiB")
        yield Figure(
            f"replay, {name} entities: peak over the first fifth's",
            peak / early,
            "times",
            most=MOST_GROWTH,
        )


def size(path: Path) -> Iterator[Figure]:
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
    yield Figure("SensIT: a node's report", report_bytes, "bytes")
    yield Figure(
        "SensIT: the readings over the report", raw_bytes / report_bytes, "times", LEAST_SHRINKAGE
    )


def payload_bytes(message: dict) -> int:
    body = {key: value for key, value in message.items() if key not in ("entity", "sensor")}
    return len(json.dumps(body | {"time": 1_800_000_000.123}, separators=(",", ":")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "memory", "size"])
    parser.add_argument("--messages", type=int, help="default: 2 million for speed, 5 for memory")
    parser.add_argument("--sensit", type=Path, help="the SensIT table, with a sensor for each node")
    asked = parser.parse_args()
    found: list[Figure] = []
    with tempfile.TemporaryDirectory() as folder:
        if "speed" in asked.parts:
            found += show("SPEED", speed(Path(folder), asked.messages or 2_000_000, [4, 11]))
        if "memory" in asked.parts:
            found += show("MEMORY", memory(Path(folder), asked.messages or 5_000_000))
    if "size" in asked.parts:
        if asked.sensit:
            found += show("SIZE", size(asked.sensit))
        else:
            print("Message size not measured: it needs --sensit.")
    sys.exit(any(figure.gap > 1 for figure in found))


if __name__ == "__main__":
    main()
