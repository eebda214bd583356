"""The real tables and recordings where they are at hand, and the bundled examples otherwise."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).resolve().parents[1]
DATA, EXAMPLES = (
    Path(os.environ.get("EVIFUSE_DATA", ROOT.parent / "shared/data")),
    ROOT / "examples",
)
TABLES = (
    "wifi_localization", "occupancy_detection", "landsat", "wall_robot",
    "hydraulic", "mfeat", "daily_sports", "sensit_vehicle",
)  # fmt: skip
# The rival's window and step for each recording, in seconds.
RECORDINGS = {
    "hapt": (2.56, 0.5),
    "hugadb": (1, 0.25),
    "daphnet": (4, 0.5),
    "skab": (30, 3),
    "occupancy": (600, 60),
    "kasteren": (300, 60),
}


@dataclass
class Table:
    """Shuffled rows, with the columns of each sensor."""

    X: np.ndarray
    y: np.ndarray
    sensors: dict[str, list[int]]

    @classmethod
    def of(cls, rows):
        rows, sensors = rows.sample(fraction=1, shuffle=True, seed=0), {}
        for index, column in enumerate(columns := channels(rows)):
            sensors.setdefault(column.split(".")[0], []).append(index)
        X = np.ascontiguousarray(rows[columns].to_numpy(), float)
        return cls(X, np.unique(rows["label"].to_numpy(), return_inverse=True)[1], sensors)


def channels(rows):
    return [column for column in rows.columns if "." in column]


def tables():
    paths = [path for name in TABLES if (path := DATA / f"{name}.csv").exists()]
    for path in paths or [EXAMPLES / "landsat.csv"]:
        yield path.stem, Table.of(pl.read_csv(path, infer_schema_length=None))
    if not paths:
        yield "occupancy", Table.of(bundled_recording())


def recordings():
    """Each name, with its rows of time, recording, label and channels."""
    paths = [path for name in RECORDINGS if (path := DATA / f"recordings/{name}.parquet").exists()]
    for path in paths:
        rows = pl.read_parquet(path)
        if "broken" in rows:
            rows = rows.filter(pl.col("broken").is_null())
        yield path.stem, rows.select("time", "recording", "label", *channels(rows))
    if not paths:
        yield "occupancy", bundled_recording()


def bundled_recording():
    return pl.read_csv(EXAMPLES / "occupancy.csv", try_parse_dates=True).select(
        pl.col("date").dt.epoch("s").cast(float).alias("time"),
        "recording",
        pl.col("Occupancy").alias("label"),
        pl.exclude("date", "recording", "Occupancy").name.suffix(".value"),
    )
