"""Values that a model knows to stand for no reading."""

from collections.abc import Mapping, Sequence

import numpy as np

from evifuse.runtime.arrays import Bools, Floats

MissingValues = dict[int, list[float | str]]
# What loggers write for no reading. Not 99 or 99.9, which many a percentage reaches.
CUSTOMARY = (
    *(sign * (10.0**digits - 1) for sign in (-1, 1) for digits in range(3, 10)),
    *(sign * code for sign in (-1, 1) for code in (999.9, 999.99, 9999.9, 9999.99, 99999.9)),
    *(-99.0, -99.9, -99.99, -127.0, -999.25, -6999.0, -7999.0, -8888.0),
    *(9.9e37, 9.91e37, 9.96921e36, -3.4028235e38),  # SCPI's two, netCDF's and GDAL's.
)
# These are codes too, but a real shock may saturate at them.
INTEGER_ENDS = (-(2.0**31), -32768.0, -32767.0, 32767.0, 65535.0, 2.0**31 - 1, 2.0**32 - 1)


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
