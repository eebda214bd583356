"""Recordings with gaps and faults, and how far a timeline model's C is from Python on them."""

import json

import numpy as np
import polars as pl
from export.harness import SANITIZED, build, run

from evifuse.export import to_c
from evifuse.network.sensor_node import node_for, part_for

FAULTS = {
    "silent": lambda x, rng: x * np.nan,
    "frozen": lambda x, rng: x * 0 + x[0],
    "noisy": lambda x, rng: x + 4 * x.std() * rng.normal(size=x.shape),
    "biased": lambda x, rng: x + 3 * x.std(),
    "gain": lambda x, rng: 3 * x,
    "one column lost": lambda x, rng: np.where(np.arange(x.shape[1]) == 0, np.nan, x),
    "dropouts": lambda x, rng: np.where(rng.random(x.shape) < 0.3, np.nan, x),
}


def damaged(rows, sensors, seed=0):
    """Each fault in turn in some sensor, and a few short and long stretches with no rows."""
    rng, length = np.random.default_rng(seed), len(rows) // (2 * len(FAULTS))
    for number, fault in enumerate(FAULTS.values()):
        names = list(sensors.values())[number % len(sensors)]
        if all(rows.schema[name].is_numeric() for name in names):
            values = rows[names].to_numpy().astype(float)
            own = slice(2 * number * length + length // 2, (2 * number + 1) * length + length // 2)
            values[own] = fault(values[own], rng)
            rows = rows.with_columns(pl.DataFrame(values, names, nan_to_null=True))
    kept = np.ones(len(rows), bool)
    for start, lost in zip(rng.integers(len(rows), size=4), (7, 30, 80, 500), strict=True):
        kept[start : start + min(lost, length)] = False
    return rows.filter(kept)


def python_messages(model, sensor, rows):
    part = part_for(model, sensor)
    entities = rows["recording"].to_list() if "recording" in rows else ["1"] * len(rows)
    readings = [list(row) for row in rows[part.part.columns].rows()]
    return node_for(part).messages(readings, rows["time"].to_list(), entities)


def message_errors(lines, expected):
    """Each message's largest difference in masses and health, or 1 if another field differs."""
    errors = []
    for found, own in zip(map(json.loads, lines), map(json.loads, expected), strict=True):
        (model, *ours), (same, *theirs) = found.pop("says"), own.pop("says")
        error = abs(np.hstack(ours) - np.hstack(theirs)).max()
        errors.append(error if (found, model) == (own, same) else 1)
    return np.array(errors)


def node_errors(model, sensor, rows, folder, compiler=SANITIZED):
    lines = run(build(to_c(model, sensor), folder, compiler), given=rows.write_csv()).splitlines()
    return message_errors(lines, python_messages(model, sensor, rows))
