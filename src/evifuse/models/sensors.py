"""Which columns belong to which sensor."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np

SensorColumns = Mapping[str, Sequence[str | int] | str | int]


def resolve_sensors(
    sensors: SensorColumns | None, n_columns: int, names: Sequence[str] | None
) -> dict[str, list[int]]:
    """Map each sensor's name to the indices of its columns.

    Without `sensors`, columns named `sensor.feature` are grouped by prefix and every other column
    is its own sensor. Unnamed columns are called x0, x1 and so on.
    """
    if sensors is None:
        grouped: dict[str, list[int]] = {}
        for index, sensor in enumerate(_prefixes(column_names(n_columns, names))):
            grouped.setdefault(sensor, []).append(index)
        return grouped
    if not isinstance(sensors, Mapping) or not sensors:
        raise ValueError(f"sensors must map each sensor's name to its columns; got {sensors!r}")
    positions = {} if names is None else {name: index for index, name in enumerate(names)}

    def locate(sensor: str, column: object) -> int:
        if isinstance(column, Integral) and not isinstance(column, bool):
            if -n_columns <= int(column) < n_columns:
                return int(column) % n_columns
            raise ValueError(f"sensor {sensor!r} names column {column}, but X has {n_columns}")
        if isinstance(column, str) and column in positions:
            return positions[column]
        cause = "X has no column names" if names is None else "X has no such column"
        raise ValueError(f"sensor {sensor!r} names column {column!r}, but {cause}")

    resolved, owners = {}, dict[int, str]()
    for sensor, columns in sensors.items():
        listed = [columns] if isinstance(columns, str | int | np.integer) else list(columns)
        if not listed:
            raise ValueError(f"sensor {sensor!r} has no columns")
        resolved[str(sensor)] = [locate(sensor, column) for column in listed]
        for column, index in zip(listed, resolved[str(sensor)], strict=True):
            if index in owners:
                raise ValueError(
                    f"column {column!r} is given to sensor {owners[index]!r} and again to "
                    f"{sensor!r}; it would count twice"
                )
            owners[index] = sensor
    return resolved


def _prefixes(names: list[str]) -> list[str]:
    """What precedes each name's first dot, other than a decimal point as in `pm2.5`.

    In `node1.1` and `node1.2`, the dot does part a sensor from its numbered columns.
    """
    given, prefixes = set(names), []
    for name in names:
        first = name.partition(".")[0]
        numbered = f"{first}.1" in given and not given.isdisjoint([f"{first}.0", f"{first}.2"])
        prefix = first if numbered else re.split(r"(?<!\d)\.|\.(?!\d)", name)[0]
        prefixes.append(prefix or name)
    return prefixes


def column_names(n_columns: int, names: Sequence[str] | None) -> list[str]:
    return [f"x{index}" for index in range(n_columns)] if names is None else list(names)
