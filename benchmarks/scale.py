"""Memory and time of `evifuse predict` on large files, and the gain from a second Dask worker.

    python benchmarks/scale.py [ROWS]

Every figure is of a whole command in a new process. The data goes in a temporary folder, at about
170 bytes a row.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SENSORS, FEATURES, CLASSES, PARTS = 4, 3, 5, 20
EVIFUSE = [sys.executable, "-m", "evifuse"]
# Polars is the fastest reader and writer at hand. The second job writes as many floats as
# `predict` does, so it is the harder one to match.
COPIES = {
    "CSV to Parquet, every column": "pl.all()",
    "CSV read, 4 floats and a label written": "'label', *(pl.sum_horizontal(pl.col(f'^s{s}.*$'))"
    ".alias(str(s)) for s in range(4))",
}
COPY = "import sys, polars as pl; pl.scan_csv(sys.argv[1]).select({}).sink_parquet(sys.argv[2])"


def generate(folder: Path, rows: int) -> None:
    """Write all the rows as CSV and as Parquet parts, a tenth as CSV, and a few to train on."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    centres = rng.normal(size=(CLASSES, SENSORS * FEATURES))
    names = [f"s{s}.f{f}" for s in range(SENSORS) for f in range(FEATURES)]

    def draw(count: int) -> pl.DataFrame:
        y = rng.integers(CLASSES, size=count)
        X = (centres[y] + rng.normal(size=(count, len(names)))).round(4)
        return pl.DataFrame(X, schema=names).with_columns(label=pl.Series(list("abcde")).gather(y))

    draw(5_000).write_csv(folder / "train.csv")
    pl.read_csv(folder / "train.csv").write_parquet(folder / "few.parquet")
    (folder / "parts").mkdir()
    for at in range(PARTS):
        part = draw(rows // PARTS)
        part.write_parquet(folder / "parts" / f"part.{at}.parquet")
        for name in ["all.csv", "tenth.csv"] if at < PARTS // 10 else ["all.csv"]:
            with (folder / name).open("ab") as file:
                part.write_csv(file, include_header=at == 0)


def measure(command: list[object], repeats: int = 1, **variables: str) -> tuple[float, float]:
    """The least seconds and the greatest peak of resident megabytes."""
    seconds, peaks = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)), stderr=subprocess.PIPE, env=os.environ | variables
        ) as process:
            notices = process.stderr.read().decode()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(notices)
        seconds.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
    return min(seconds), max(peaks)


def streaming(folder: Path, repeats: int) -> None:
    output = folder / "out.parquet"
    predict = [*EVIFUSE, "predict", folder / "rdsrc", "-o", output]
    _, small = measure([*predict, folder / "tenth.csv"], repeats)
    seconds, large = measure([*predict, folder / "all.csv"], repeats)
    print(f"peak memory: {small:.0f} MB on a tenth, {large:.0f} MB on all, {large / small:.2f}x")
    print(f"predict with RDSRC, CSV to Parquet: {seconds:.2f} s")
    for name, columns in COPIES.items():
        copy = [sys.executable, "-c", COPY.format(columns), folder / "all.csv", output]
        alone, _ = measure(copy, repeats)
        print(f"Polars alone, {name}: {alone:.2f} s; predict takes {seconds / alone:.2f}x")


def workers(folder: Path, repeats: int) -> None:
    parts, few, output = folder / "parts", folder / "few.parquet", ["-o", folder / "out.parquet"]
    for name, arguments in {
        "start-up, as predict on 5,000 rows": ["predict", folder / "rdsrc", few, *output],
        "fit, RDSRC": ["fit", parts, "--method", "rdsrc", "-o", folder / "refitted"],
        "predict, RDSRC": ["predict", folder / "rdsrc", parts, *output],
        "predict, default model": ["predict", folder / "fusion", parts, *output],
    }.items():
        one, two = (
            measure([*EVIFUSE, *arguments, "--workers", n], repeats, EVIFUSE_THREADS="1")[0]
            for n in (1, 2)
        )
        print(f"{name}: {one:.1f} s on one worker, {two:.1f} s on two, {one / two:.2f}x")


def main() -> None:
    studies = {"streaming": streaming, "workers": workers}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=studies)
    parser.add_argument("--generate", type=Path, help="only write the data, to this folder")
    given = parser.parse_args()
    if given.generate:
        generate(given.generate, given.rows)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child starts with its parent's peak memory, so this process stays small.
        measure([sys.executable, __file__, given.rows, "--generate", folder])
        for method in ("rdsrc", "fusion"):
            train, model = folder / "train.csv", folder / method
            measure([*EVIFUSE, "fit", train, "--method", method, "-o", model])
            measure([*EVIFUSE, "predict", model, train, "-o", folder / "warm.csv"])
        print(f"{given.rows:,} rows, {SENSORS * FEATURES} readings, {CLASSES} classes")
        for name in [given.only] if given.only else studies:
            studies[name](folder, given.repeats)


if __name__ == "__main__":
    main()
