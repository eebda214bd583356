"""What a fitted model is and what it learned, as plain data."""

from typing import Any

from evifuse.prediction.habits import describe_time


def describe(model: Any) -> dict[str, Any]:
    """A model's type, settings and classes, and each sensor's columns and learned figures."""
    if hasattr(model, "stream"):
        return _describe_timeline(model)
    if hasattr(model, "sensor"):
        return _describe_part(model)
    names = getattr(model, "feature_names_in_", range(1, model.n_features_in_ + 1))
    learned = model.sensor_summary() if hasattr(model, "sensor_summary") else {}
    settings = model.get_params(deep=False)
    return {
        "model": type(model).__name__,
        "settings": {name: _plain(value) for name, value in settings.items() if name != "sensors"},
        "tuned": {name: getattr(model, f"{name}_") for name in _tuned(model, settings)},
        "classes": [str(label) for label in getattr(model, "classes_", [])],
        "rows_used": getattr(model, "n_rows_used_", None),
        "sources": model.fuser_.stack.weights if hasattr(model, "fuser_") else {},
        "duplicates": _duplicates(model),
        "missing_values": {
            str(names[at]): values for at, values in getattr(model, "missing_values_", {}).items()
        },
        "units": {str(names[at]): unit for at, unit in getattr(model, "units_", {}).items()},
        "sensors": {
            sensor: {"columns": [names[at] for at in columns], "learned": learned.get(sensor, {})}
            for sensor, columns in getattr(model, "sensors_", {}).items()
        },
    }


def glitch_notes(description: dict[str, Any]) -> list[str]:
    """A line on the wild readings that training left out, if there were any."""
    sensors = description["sensors"].items()
    counts = {name: int(sensor["learned"].get("glitches", 0)) for name, sensor in sensors}
    found = ", ".join(f"{count:,} of {name!r}" for name, count in counts.items() if count)
    return [f"Training left out wild readings as glitches: {found}."] if found else []


def _describe_timeline(model: Any) -> dict[str, Any]:
    inner, columns = describe(model.classifier_), model.stages_.columns
    settings = model.get_params(deep=False) | {"classifier": inner["model"]}
    return (
        inner
        | describe_time(model)
        | {
            "model": type(model).__name__,
            "settings": {
                name: _plain(value) for name, value in settings.items() if name != "sensors"
            },
            "rows_used": None,
            "missing_values": columns.missing,
            "units": columns.units,
            "sensors": {
                name: {"columns": own, "learned": {}} for name, own in columns.sensors.items()
            },
        }
    )


def _describe_part(saved: Any) -> dict[str, Any]:
    """One sensor's part, as `node --export` saves it. A timeline model's also has windows."""
    part = getattr(saved, "part", saved)
    settings = {"sensor": part.sensor, "fingerprint": part.model}
    if part is not saved:
        settings |= {"step": saved.windows.step, "windows": [*map(float, saved.windows.lengths)]}
    return {
        "model": type(saved).__name__,
        "settings": settings,
        "tuned": {},
        "classes": [str(label) for label in part.frame],
        "rows_used": None,
        "sources": {},
        "duplicates": [],
        "missing_values": {part.columns[at]: own for at, own in part.missing_values.items()},
        "units": {part.columns[at]: unit for at, unit in part.units.items()},
        "sensors": {part.sensor: {"columns": part.columns, "learned": {}}},
    }


def _duplicates(model: Any) -> list[list[str]]:
    """The sets of sensors that count as one."""
    groups: dict[int, list[str]] = {}
    if hasattr(model, "fuser_"):
        for sensor, group in zip(model.sensors_, model.fuser_.duplicates.group, strict=True):
            groups.setdefault(group, []).append(sensor)
    return [sensors for sensors in groups.values() if len(sensors) > 1]


def _tuned(model: Any, settings: dict[str, Any]) -> list[str]:
    """The settings left at "auto" whose chosen value the model records."""
    automatic = [name for name, value in settings.items() if _plain(value) == "auto"]
    return [name for name in automatic if hasattr(model, f"{name}_")]


def _plain(setting: object) -> object:
    if isinstance(setting, list | tuple):
        return [_plain(item) for item in setting]
    return setting if isinstance(setting, str | int | float | None) else str(setting)
