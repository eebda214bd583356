"""Values that a model knows to stand for no reading."""

from collections.abc import Mapping, Sequence

import numpy as np

from evifuse.runtime.arrays import Bools, Floats

MissingValues = dict[int, list[float | str]]


def without_sentinels(readings: Floats, missing: Mapping[int, Sequence[float | str]]) -> Floats:
    """`readings` with NaN for each column's `missing` numbers. The caller's array is untouched."""
    cleaned = readings
    for j, values in missing.items():
        for value in values:
            if not isinstance(value, str) and (found := is_sentinel(readings[:, j], value)).any():
                cleaned = readings.copy() if cleaned is readings else cleaned
                cleaned[found, j] = np.nan
    return cleaned


def is_sentinel(readings: Floats, value: float) -> Bools:
    """Where the readings are `value`, in double or single precision, which differ for -999.9."""
    with np.errstate(over="ignore"):
        return np.asarray((readings == value) | (readings == float(np.float32(value))))
