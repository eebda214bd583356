"""Numbers such as -9999, which a logger writes when it has no reading."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtrc

from evifuse.models.missing_values import CUSTOMARY, INTEGER_ENDS
from evifuse.runtime.arrays import Bools, Floats, Ints

_MOST_CODES = 3  # At each end of a column.
_FEWEST_LEVELS = 8  # With fewer, a column holds states, and its ends are no stranger than the rest.
_FAR, _FAR_FROM_STATES = 4, 50  # In spans of the rest.
_LARGE_SHARE = 0.25
_LONG_OUTAGE = 0.5  # Of one class's rows.
_COINCIDENCE = 0.01
_LEAST_LIFT = 3  # Outages come in spells, so they never fall on the classes quite evenly.
_CODES = np.r_[CUSTOMARY, INTEGER_ENDS, np.array(CUSTOMARY, np.float32)]
_LEAST_GAP = 2 / 3  # Of the code's size: 999.9 is a reading among pressures near 1013.

Values = dict[str, list[float]]


def find_sentinels(readings: list[pl.Series], labels: NDArray[Any]) -> tuple[Values, Values]:
    """By column, the numbers that stand for no reading, and the like ones that go with a class.

    A sentinel repeats exactly or is a customary code, lies far from the rest of its column, and
    goes with no class. One logger has one habit, so it then counts in each column where it could be
    no reading, even if it has yet to occur there. Zero is never one.
    """
    y = np.unique(labels, return_inverse=True)[1]
    columns = {column.name: column.to_numpy() for column in readings}
    levels = {name: np.unique(x[x == x], return_counts=True) for name, x in columns.items()}
    found: Values = {name: [] for name in columns}
    kept: Values = {name: [] for name in columns}
    for name, x in columns.items():
        for value in dict.fromkeys([*_outlying(*levels[name]), *_customary(levels[name][0])]):
            (kept if _goes_with_a_class(x, value, y) else found)[name].append(value)
    codes = sorted({value for own in found.values() for value in own})
    for name, x in columns.items():
        rest = np.setdiff1d(levels[name][0], codes, assume_unique=True)
        for value in codes:
            if value not in found[name] + kept[name] and _is_foreign(value, rest):
                (kept if _goes_with_a_class(x, value, y) else found)[name].append(value)
    return {n: v for n, v in found.items() if v}, {n: v for n, v in kept.items() if v}


def _outlying(levels: Floats, counts: Ints) -> Iterator[float]:
    """The repeated values at either end of the sorted `levels` that stand alone, far out."""
    for ends, times in ((levels, counts), (levels[::-1], counts[::-1])):
        for at in reversed(range(min(_MOST_CODES, len(ends) - 2))):
            rest = np.sort(ends[at + 1 :])
            if not _is_far(float(ends[at]), rest):
                continue
            for j, code in enumerate(ends[: at + 1].tolist()):
                alone = at == 0 or np.partition(abs(levels - code), 1)[1] > _span(rest)
                rare = 3 <= times[j] <= _LARGE_SHARE * times.sum()
                usual = times[j] > 1 and (_is_nines(code) or code < 0 <= rest[0])
                if code and (alone or _is_nines(code)) and (rare or usual):
                    yield code
            break


def _customary(levels: Floats) -> list[float]:
    """The customary codes among the sorted `levels`, if no other level is anywhere near."""
    known = np.isin(levels, _CODES)
    codes: list[float] = levels[known].tolist()
    if not len(rest := levels[~known]):  # A steady 999 may be a pressure.
        return [code for code in codes if code < 0 or 999 not in codes]
    return [code for code in codes if _stands_apart(code, rest)]


def _stands_apart(code: float, rest: Floats) -> bool:
    gap = max(rest[0] - code, code - rest[-1])
    if gap < _LEAST_GAP * abs(code):
        return False
    if len(rest) == 1:  # Beside 0, a high code may be a switch that is on.
        return code < 0
    may_be_saturation = code > 0 or code in INTEGER_ENDS
    return _is_far(code, rest) and (not may_be_saturation or gap > _FAR_FROM_STATES * _span(rest))


def _is_far(value: float, rest: Floats) -> bool:
    gap, span = max(rest[0] - value, value - rest[-1]), _span(rest)
    wrong_sign = value < 0 <= rest[0] and value.is_integer()
    if not wrong_sign and (abs(value) <= 10 or value == 100):  # The end of a scale, such as 1 or 5.
        return False
    if len(rest) < _FEWEST_LEVELS:
        return bool(gap > _FAR_FROM_STATES * span > 0)
    if wrong_sign:
        return bool(gap > span or (value <= -9 and gap > span / 10))
    return bool(gap > (1 if _is_nines(value) else _FAR) * span)


def _is_foreign(code: float, rest: Floats) -> bool:
    """Whether a column that otherwise holds `rest` could not have read another column's code."""
    if len(rest) < 2:
        return code < 0 or _is_nines(code)
    return _is_far(code, rest) and (code < 0 or code > 100 or _is_nines(code))


def _span(levels: Floats) -> float:
    """The width of the sorted levels, less the ends, where other codes and glitches lie."""
    trim = max(len(levels) // 10, int(len(levels) > 3))
    return float(levels[-1 - trim] - levels[trim])


def _is_nines(value: float) -> bool:
    """Such as 99.9, -7999 and -999.25."""
    return bool(re.fullmatch(r"99|\d?999+(0*|\d\d?)", f"{abs(value):.7g}".replace(".", "")))


def _goes_with_a_class(x: Floats, value: float, y: Ints) -> bool:
    """Whether some class has the value far more often than the others, and not by chance."""
    at: Bools = x == value
    sizes, rows = np.bincount(y), np.bincount(y, at)
    others = (rows.sum() - rows) / (len(y) - sizes)
    # No instrument saturates at a negative code, so there a spell of it is one outage.
    spells = at & ~np.r_[False, at[:-1] & (y[1:] == y[:-1])] if value < 0 else at
    times = np.bincount(y, spells).astype(np.int64)
    chance = bdtrc(times - 1, times.sum(), sizes / len(y))
    telling = (chance < _COINCIDENCE) | (
        rows > (_LONG_OUTAGE if value < 0 else _LARGE_SHARE) * sizes
    )
    return bool((telling & (rows > 1) & (rows / sizes >= _LEAST_LIFT * others)).any())
