"""Which columns of numbers only count, date or name the rows.

A rise alone proves nothing, since a temperature drifts too, and nor does a word such as "index" or
"time" within a name. So each rule takes values that no instrument gives, or a plain name, or a name
and values that agree.
"""

import re

import numpy as np

from evifuse.io.tables.ticks import steady_step
from evifuse.runtime.arrays import Floats

_NUMBERED = r"( (no|nr|num|number))?"
_ID = re.compile(rf"(.* )?(id|uuid|guid){_NUMBERED}|id .*|(row|obs|sample|user|record)id")
_UNIT = re.compile(rf"(subject|run|session|trial|patient|participant|user|serial|batch){_NUMBERED}")
_COUNTER = re.compile(
    r"|n|i|no|nr|number|index|idx|unnamed 0|index level 0|null dask index|level 0|rownames?|key|"
    rf"(row|line|seq|sequence|sample|frame|record|obs|observation|counter|cycle|step){_NUMBERED}"
)
_CLOCK = re.compile(
    r"(.* )?(timestamp|time stamp|datetime|date)( .*)?|"
    r"((unix|epoch|utc|elapsed) ?)?(time|epoch|elapsed)( (s|sec|seconds|ms|us|ns|min|h|utc))?"
)
_CLOCK_WORDS = {"time", "ts", "epoch", "at", "when", "uptime", "seconds", "millis", "micros", "day"}
_EPOCH_RANGE = (9.4e8, 2.2e9)  # The years 2000 to 2039, in seconds.
_FEWEST_ROWS = 10
_MOST_COUNTER_STEP = 3


def is_id_name(name: str) -> bool:
    """Whether the name says that the column holds ids."""
    return bool(_ID.fullmatch(_words(name)) or _UNIT.fullmatch(_words(name)))


def is_time(name: str, values: Floats) -> bool:
    """Whether the numbers are dates or times."""
    return why_not_a_reading(name, values, leads_unnamed=False) == "dates or times"


def is_clock_name(name: str) -> bool:
    """Whether the name alone says that the column holds times."""
    return bool(_CLOCK.fullmatch(_words(name)))


def is_date_name(name: str) -> bool:
    """Whether the name says that the column tells days apart."""
    return bool({"date", "day", "datetime", "timestamp"} & set(_words(name).split()))


def why_not_a_reading(name: str, values: Floats, leads_unnamed: bool) -> str | None:
    """What the `values` are, if not readings. `leads_unnamed`: first in a file with no header."""
    words, steps = _words(name), np.diff(values)
    whole = bool((values == np.round(values)).all())
    rising = float(np.mean(steps >= 0)) if steps.any() else 0.0
    if whole and is_id_name(name):
        return "ids"
    if _CLOCK.fullmatch(words) or (rising == 1 and _CLOCK_WORDS & set(words.split())):
        return "dates or times"
    if whole and _COUNTER.fullmatch(words) and (rising > 0.95 or _distinct_share(values) == 1):
        return "a row counter"
    if len(values) < _FEWEST_ROWS:
        return None
    low, high = values.min(), values.max()
    if words == "t" and low < high and np.allclose(steps, steps[0], rtol=1e-3, atol=0):
        return "dates or times"
    in_epoch = (
        _EPOCH_RANGE[0] < low / k and high / k < _EPOCH_RANGE[1] for k in (1, 1e3, 1e6, 1e9)
    )
    if any(in_epoch) and (rising > 0.9 or _CLOCK_WORDS & set(words.split())):
        return "dates or times"
    counts = whole and high - low + 1 == len(values) and (low in (0, 1) or len(values) >= 50)
    if counts and _distinct_share(values) == 1:
        return "a row counter"
    if (step := steady_step(values)) is not None:
        return "a row counter" if whole and step <= _MOST_COUNTER_STEP else "dates or times"
    serial = leads_unnamed and whole and low >= 1e4 and (rising > 0.7 or np.median(values) > 5e5)
    return "ids" if serial and _distinct_share(values) > 0.8 else None


def _words(name: str) -> str:
    """``radar.SampleID`` becomes ``sample id``."""
    feature = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.rpartition(".")[2] or name)
    return " ".join(re.findall(r"[^\W_]+", feature.lower()))


def _distinct_share(values: Floats) -> float:
    return len(np.unique(values)) / len(values)
