"""What a migration is written with. A node is the JSON of one part or estimator."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from evifuse.io.model_files.archive import Arrays

Node = dict[str, Any]
Fields = dict[str, Any]
Rule = Callable[[Fields, Arrays], Any]


def rewrite(data: Any, arrays: Arrays, rules: Mapping[str, Rule]) -> Any:
    """`data`, with each node whose tag has a rule replaced by `rule(fields, arrays)`.

    Inner nodes go first, so a rule finds the nodes among its fields already rewritten. An
    estimator's fields are its settings and, if it is fitted, its learned attributes.
    """
    match data:
        case list():
            return [rewrite(item, arrays, rules) for item in data]
        case {"part": str(tag)} | {"estimator": str(tag)}:
            fields = {key: rewrite(item, arrays, rules) for key, item in fields_of(data).items()}
            if tag in rules:
                return rules[tag](fields, arrays)
            return (part if "part" in data else estimator)(tag, **fields)
        case dict():
            return {form: rewrite(items, arrays, rules) for form, items in data.items()}
    return data


def part(tag: str, /, **fields: Any) -> Node:
    return {"part": tag, "fields": fields}


def estimator(tag: str, /, **fields: Any) -> Node:
    """The fields that end in `_` are learned, and the others are settings."""
    settings = {key: item for key, item in fields.items() if not key.endswith("_")}
    learned = {key: item for key, item in fields.items() if key.endswith("_")}
    return {"estimator": tag, "settings": settings, "learned": learned}


def as_part(tag: str, /, **added: Any) -> Rule:
    """A rule that gives a part this tag, and perhaps more fields."""
    return lambda fields, arrays: part(tag, **fields, **added)


def as_estimator(tag: str, /) -> Rule:
    """A rule that gives an estimator this tag."""
    return lambda fields, arrays: estimator(tag, **fields)


def fields_of(node: Node) -> Fields:
    fields: Fields = node["fields"] if "part" in node else node["settings"] | node["learned"]
    return fields


def get_array(field: Any, arrays: Arrays) -> Any:
    """The array to which a field refers."""
    return arrays[field["array"]]


def put_array(array: Any, arrays: Arrays) -> dict[str, str]:
    """Add an array under a free name, and return the field that refers to it."""
    name = next(f"a{at}" for at in count(len(arrays)) if f"a{at}" not in arrays)
    arrays[name] = array
    return {"array": name}
