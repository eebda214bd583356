"""Copies of a data set in which sensors are faulty or absent."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from evifuse.io.dataset import Dataset
from evifuse.models.faults import FAULTS, corrupt
from evifuse.runtime.arrays import Floats


def under_each_fault(test: Dataset, healthy: Dataset, rng: np.random.Generator) -> Dataset:
    """The rows of `test` once for each of `FAULTS`, with a third of each row's sensors faulty.

    A fault moves a categorical sensor's code, which then wraps round its levels.
    """
    names = test.readings.columns
    position = {name: at for at, name in enumerate(names)}
    sensors = {sensor: [position[name] for name in own] for sensor, own in test.sensors.items()}
    X, usual = _codes(test), _codes(healthy)
    copies = np.vstack([corrupt(X, sensors, usual, fault, rng)[0] for fault in FAULTS.values()])
    readings = pl.DataFrame(copies, schema=names, orient="row").fill_nan(None)
    readings = readings.with_columns(
        pl.Series(name, levels, pl.Enum(levels)).gather(
            readings[name].round().cast(pl.Int64) % len(levels)
        )
        for name, levels in test.levels.items()
    )
    return replace(test.take(np.tile(np.arange(len(X)), len(FAULTS))), readings=readings)


def without(data: Dataset, sensors: Collection[str]) -> Dataset:
    """`data` with every reading of these sensors missing."""
    lost = {name for sensor in sensors for name in data.sensors[sensor]}
    columns = [c.clear(len(c)) if c.name in lost else c for c in data.readings]
    return replace(data, readings=pl.DataFrame(columns))


def _codes(data: Dataset) -> Floats:
    return data.readings.select(pl.all().to_physical().cast(pl.Float64)).to_numpy()
