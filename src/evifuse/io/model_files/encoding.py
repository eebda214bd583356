"""A model as JSON plus arrays. Decoding builds only the classes in the schema."""

import math
from dataclasses import fields
from datetime import date, datetime
from typing import Any

import numpy as np

from evifuse.belief import Frame
from evifuse.io.model_files import foreign
from evifuse.io.model_files.archive import Arrays
from evifuse.io.model_files.schema import ESTIMATORS, OPTIONAL, PARTS, estimator_tag, part_tag


def encode(value: Any, arrays: Arrays, place: str = "model") -> Any:
    """Return `value` as JSON data, adding its arrays to `arrays`. `place` names it in errors."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays, f"{place}[{at}]") for at, item in enumerate(items)]

    def keyed(items: dict[str, Any], attributes: dict[str, str]) -> dict[str, Any]:
        if unlisted := items.keys() - attributes.values():
            raise ValueError(f"cannot save {place}.{min(unlisted)}: the format has no such field")
        return {
            key: encode(items[name], arrays, f"{place}.{name}")
            for key, name in attributes.items()
            if name in items
        }

    match value:
        case np.generic():
            return encode(value.item(), arrays, place)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list() | range() | set():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict():
            items = [
                [encode(k, arrays, place), encode(v, arrays, f"{place}[{k!r}]")]
                for k, v in value.items()
            ]
            return {"dict": items}
        case datetime():
            return {"datetime": value.isoformat()}
        case date():
            return {"date": value.isoformat()}
        case Frame():
            return {"frame": each(value)}
        case np.random.RandomState() | np.random.Generator():
            return None  # A generator's state matters only to the fit that is already done.
        case np.ndarray() if value.dtype == object:
            return {"objects": each(value)}
        case np.ndarray():
            arrays[name := f"a{len(arrays)}"] = value
            return {"array": name}
        case _ if tag := part_tag(value):
            state = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"part": tag, "fields": keyed(state, PARTS[tag].fields)}
        case _ if tag := estimator_tag(value):
            learned = {name: item for name, item in vars(value).items() if _is_learned(name)}
            return {
                "estimator": tag,
                "settings": keyed(value.get_params(deep=False), ESTIMATORS[tag].settings),
                "learned": keyed(learned, ESTIMATORS[tag].learned),
            }
        case _ if hasattr(value, "get_params"):
            name = f"{foreign.PREFIX}{len(arrays)}"
            arrays[name] = foreign.pack(value, place)
            return {"skops": name}
        case _ if hasattr(value, "tolist"):  # A pandas index of column names, say.
            return each(value.tolist())
    kind = type(value).__name__
    noun = f"the callable {getattr(value, '__name__', kind)!r}" if callable(value) else f"a {kind}"
    raise ValueError(f"cannot save {place}: it is {noun}, and a model file holds only data")


def decode(data: Any, arrays: Arrays) -> Any:
    """The inverse of `encode`. It knows only the current format."""

    def named(tag: str, items: dict[str, Any], attributes: dict[str, str]) -> dict[str, Any]:
        if unknown := items.keys() - attributes.keys():
            raise ValueError(f"its {tag!r} has the unknown field {min(unknown)!r}")
        # A class's default must not stand in, for it may have changed since the file was saved.
        if missing := attributes.keys() - items.keys() - {OPTIONAL}:
            raise ValueError(f"its {tag!r} lacks the field {min(missing)!r}")
        return {attributes[key]: decode(item, arrays) for key, item in items.items()}

    match data:
        case None | bool() | int() | float() | str():
            return data
        case list():
            return [decode(item, arrays) for item in data]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": list(items)}:
            return dict(decode(items, arrays))
        case {"datetime": str(text)}:
            return datetime.fromisoformat(text)
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"frame": list(items)}:
            return Frame(decode(items, arrays))
        case {"objects": list(items)}:
            return np.fromiter(decode(items, arrays), object)
        case {"array": str(name)} | {"skops": str(name)} if name in arrays:
            return arrays[name]
        case {"part": str(tag), "fields": dict(state)} if tag in PARTS:
            return PARTS[tag].cls(**named(tag, state, PARTS[tag].fields))
        case {"estimator": str(tag), "settings": dict(settings), "learned": dict(learned)} if (
            tag in ESTIMATORS
        ):
            kind = ESTIMATORS[tag]
            estimator = kind.cls(**named(tag, settings, kind.settings))
            if learned:  # An estimator among another's settings need not be fitted.
                vars(estimator).update(named(tag, learned, kind.learned))
            return estimator
    raise ValueError(f"it holds the unknown entry {str(data)[:60]}")


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
