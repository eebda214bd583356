"""What a timeline model learned of time, as plain data and in plain words."""

import math
from typing import Any

_UNITS = (("days", 172_800, 86_400), ("h", 7200, 3600), ("min", 120, 60), ("s", 1, 1))


def describe_time(model: Any) -> dict[str, Any]:
    """The step, the windows and each sensor's habits. Times are seconds, or None for no limit."""
    habits, columns = model.stages_.windows.habits, model.stages_.columns
    found = {}
    for s, sensor in enumerate(columns.sensors):
        own = habits.sensor == s
        found[sensor] = {
            "is_state": bool(habits.is_state[own].all()),
            "is_event": bool(habits.is_event[own].all()),
            "reports_every": _finite(habits.pace[own].min()),
            "silent_after": _finite(habits.patience[own].max()),
            "frozen_after": _finite(habits.stillness[s, 0]),
            "frozen_at_rest_after": _finite(habits.stillness[s, 1]),
            "rest": habits.rest[own].tolist(),
        }
    return {"step": model.step_, "windows": list(model.windows_), "habits": found}


def time_lines(description: dict[str, Any]) -> list[str]:
    """A line on the step and the windows."""
    *shorter, longest = map(duration, description["windows"])
    windows = f"{', '.join(shorter)} and {longest}"
    return [f"Decides every {duration(description['step'])}, from the last {windows}."]


def habit_lines(description: dict[str, Any]) -> list[str]:
    """A line on each sensor."""
    return [f"{name}: {_in_words(**own)}" for name, own in description["habits"].items()]


def duration(seconds: float) -> str:
    """Such as "20 ms" or "5 min"."""
    for unit, least, size in _UNITS:
        if seconds >= least:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1000:.3g} ms"


def _in_words(
    is_state: bool,
    is_event: bool,
    reports_every: float | None,
    silent_after: float | None,
    frozen_after: float | None,
    frozen_at_rest_after: float | None,
    rest: list[float],
) -> str:
    if is_event:
        return "reports events, as a button does, so silence means that none happened."
    if reports_every is None:
        return "reported too seldom to show a habit, so its last reading stands."
    if silent_after is None:
        words = "reports when it changes, so silence means unchanged."
    else:
        words = (
            f"reports about every {duration(reports_every)}, and is silent after "
            f"{duration(silent_after)} without a reading."
        )
    if frozen_after is None:
        return f"{words} It may keep one {'state' if is_state else 'reading'} for any time."
    words += f" It is frozen after {duration(frozen_after)} unchanged"
    if frozen_at_rest_after is None:
        return f"{words}, unless it rests at {', '.join(f'{x:g}' for x in rest)}."
    return f"{words}."


def _finite(seconds: float) -> float | None:
    return float(seconds) if math.isfinite(seconds) else None
