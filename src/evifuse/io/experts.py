"""Read experts' masses from JSON or CSV, with sets written as `a|b`, `*` and `{}`."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from evifuse.belief import Frame, Mass
from evifuse.io.tables.read import ReadOptions, read_stream
from evifuse.io.tables.streams import as_text, opened, source_name
from evifuse.io.tables.table import Table, list_names, name_key, placeholder_name

WHOLE_FRAME, EMPTY_SET = "*", "{}"
_SHAPE = '{"frame": ["a", "b"], "experts": {"first": {"a": 0.7, "a|b": 0.3}, ...}}'
_OTHER_NOTATION = re.compile(
    r"[,;{}*\N{UNION}]|\sor\s|^(frame|theta|omega|\N{GREEK SMALL LETTER THETA}"
    r"|\N{GREEK SMALL LETTER OMEGA}|\N{EMPTY SET})$",
    re.IGNORECASE,
)

_DOCUMENT = re.compile(rb'\W*\{\s*"(frame|experts)"')

Opinions = dict[str, dict[str, Any]]


def read_experts(
    path: Path, options: ReadOptions | None = None, tell: Callable[[str], object] = str
) -> dict[str, Mass]:
    """Return each expert's mass by name. The file is one JSON document, or a table in any format.

    Unless the file lists the frame, it is the classes that the sets name, in order of appearance.
    `tell` gets the notes on how the file was read.
    """
    source, options = source_name(path), options or ReadOptions()
    with opened(path, source) as file:
        content = file.read()
        if path.suffix.lower() == ".json" or _DOCUMENT.match(content):
            _, text, notes = as_text(io.BytesIO(content), source, options.encoding)
            classes, opinions = _read_json(text.read(), source)
        else:
            table = read_stream(io.BytesIO(content), source, options)
            notes, classes, opinions = table.notes, None, _opinions(table.without_empty_rows())
    for note in notes:
        tell(note)
    try:
        frame = Frame(_named_classes(opinions) if classes is None else classes)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    experts = {}
    for name, masses in opinions.items():
        try:
            experts[name] = _mass(frame, masses)
        except ValueError as error:
            raise ValueError(f"{source}, expert {name!r}: {error}") from None
    return experts


def set_name(frame: Frame, labels: Sequence[str]) -> str:
    """Write a set as the files do."""
    return WHOLE_FRAME if len(labels) == len(frame) > 1 else "|".join(labels) or EMPTY_SET


def _read_json(text: str, source: str) -> tuple[list[str] | None, Opinions]:
    try:
        document = json.loads(text, object_pairs_hook=_unique, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source} cannot be read as JSON: {error}") from None
    match document:
        case {"experts": dict(opinions), **others} if opinions:
            classes = others.pop("frame", None)
        case _:
            raise ValueError(f"{source} lists no experts; write it as {_SHAPE}")
    if others:
        raise ValueError(
            f"{source}: unknown key {list_names(list(map(str, others)))}; write it as {_SHAPE}"
        )
    if classes is not None and not (
        isinstance(classes, list)
        and all(isinstance(x, str) and _members(x) == [x] for x in classes)
    ):
        raise ValueError(f"{source}: the frame must be a list of quoted class names, without '|'")
    for name, masses in opinions.items():
        if not isinstance(masses, dict):
            raise ValueError(
                f'{source}, expert {name!r}: write the masses as {{"a": 0.7, "*": 0.3}}'
            )
    return classes, opinions


def _opinions(table: Table) -> Opinions:
    source, (first, *sets) = table.source, table.names
    if not (table.has_header and sets and len(table.cells)):
        raise ValueError(
            f"{source} needs a header such as expert,a,b,a|b, then a row for each expert"
        )
    names = table.text(first, "expert's name").to_list()
    if repeated := _repeated(names):
        raise ValueError(f"{source}: the first column names the experts, and repeats {repeated}")
    # Spreadsheets leave trailing columns with neither a name nor a value.
    for at, name in enumerate(sets.copy(), start=2):
        if name == placeholder_name(at):
            if (table.as_typed(name) != "").any():
                raise ValueError(f"{source}: column {at} has masses, but no set in the header")
            sets.remove(name)
    # Table.numbers would name a bad cell's row, but not its expert.
    cells = {key: table.as_typed(key) for key in sets}
    return {
        name: {key: _number(cells[key][row], table.decimal_comma is not False) for key in sets}
        for row, name in enumerate(names)
    }


def _number(cell: str, decimal_comma: bool) -> float | str:
    """An empty cell is no mass; what is not a number stays text, to be refused by name."""
    try:
        return float((cell.replace(",", ".") if decimal_comma else cell) or 0)
    except ValueError:
        return cell


def _named_classes(opinions: Opinions) -> list[str]:
    named = (label for masses in opinions.values() for name in masses for label in _members(name))
    classes = list(dict.fromkeys(label for label in named if label))
    # Read as one new class, such a name would turn agreement into conflict without a word.
    if joined := [label for label in classes if _OTHER_NOTATION.search(label)]:
        raise ValueError(
            f"{list_names(joined)} looks like a set, not a class; join classes with '|', and write "
            f"'{WHOLE_FRAME}' for all of them (a JSON file's \"frame\" may list any name)"
        )
    if repeated := _repeated(map(name_key, classes)):
        raise ValueError(f"the class {repeated} is spelt in more than one way")
    return classes


def _mass(frame: Frame, masses: dict[str, Any]) -> Mass:
    sets: dict[frozenset[str], float] = {}
    for name, value in masses.items():
        members = frozenset(frame if name.strip() == WHOLE_FRAME else _members(name))
        if "" in members:
            raise ValueError(f"the set {name!r} lacks a class's name; the empty set is {EMPTY_SET}")
        if not isinstance(value, float) or not 0 <= value < float("inf"):
            raise ValueError(f"the mass of {name!r} is {value!r:.40}, not a number from 0 to 1")
        if sets.get(members) and value:
            raise ValueError(f"the set {name!r} is given a mass twice")
        sets[members] = sets.get(members) or value
    return Mass.from_dict(frame, sets)


def _members(name: str) -> list[str]:
    if name.strip() in (WHOLE_FRAME, EMPTY_SET):
        return []
    return [label.strip() for label in name.split("|")]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := _repeated(key for key, _ in pairs):
        raise ValueError(f"the key {repeated} appears twice in one object")
    return dict(pairs)


def _repeated(names: Iterable[str]) -> str:
    return list_names([name for name, count in Counter(names).items() if count > 1])
