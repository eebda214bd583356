"""A C file in the making: the templates that it needs, their sizes, and their constant data.

A template declares a struct and the functions that use it. That declaration is the one list of a
part's numbers: each member is filled from the part's attribute of the same name, unless the part's
exporter gives another value.
"""

import re
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from evifuse.export import literals
from evifuse.export.registry import exporter_of
from evifuse.runtime.arrays import Floats

_LOADER = PackageLoader("evifuse.export")
_TEMPLATES = Environment(
    loader=_LOADER,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "string": literals.string,
    "single": literals.single,
    "double": literals.double,
    "constants": literals.constants,
}
# Each type's literal, and its bytes on a 32-bit processor.
_TYPES: dict[str, tuple[Callable[[Any], str], int]] = {
    "float": (literals.single, 4),
    "double": (literals.double, 8),
    "reading": (literals.double, 4),
    "int": (lambda value: str(int(value)), 4),
    "int64_t": (lambda value: f"{int(value)}LL", 8),
    "int32_t": (lambda value: str(int(value)), 4),
    "int16_t": (lambda value: str(np.int16(int(value))), 2),
    "uint8_t": (lambda value: str(np.uint8(int(value))), 1),
}
# Rounding a reading this many spreads from zero moves it by up to 0.00006 of a spread.
_MOST_OFFSET = 1000
MOST_NUMBERS = 2_000_000


class Program:
    """Collects what one model's C needs.

    Parameters
    ----------
    prefix : str
        Starts every public name. All else is static, so that two models can be linked.
    gaps : bool
        With False, a sensor that lacks some of its columns counts as absent, and all that fills
        gaps is left out.

    Attributes
    ----------
    sizes : dict
        The macros that size the templates' arrays.
    choices : dict
        What else the templates vary by, such as the name of a rule.
    precise : bool
        Whether readings must be doubles until their offset has been taken off.
    """

    def __init__(self, prefix: str, *, gaps: bool = True) -> None:
        if not re.fullmatch("[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", prefix):
            raise ValueError(
                f"the prefix {prefix!r} must be letters and digits joined by single underscores, "
                f"and start with a letter, such as {literals.identifier(prefix)!r}"
            )
        self.prefix, self.gaps, self.precise = prefix, gaps, False
        self.sizes: dict[str, int] = {}
        self.choices: dict[str, str] = {}
        self.templates: dict[str, None] = {}
        self._arrays: dict[tuple[str, str], str] = {}
        self._counts = dict.fromkeys(_TYPES, 0)

    def reserve(self, **sizes: int) -> None:
        """Make each of these macros at least so large."""
        for name, size in sizes.items():
            self.sizes[name] = max(self.sizes.get(name, 1), int(size))

    def origin(self, usual: Floats, spread: Floats) -> Floats:
        """What to subtract from each column, so that single precision holds the rest."""
        if (spread < 1e-30).any():
            raise ValueError(
                f"a column varies by {spread.min():g}, which is too little for single precision; "
                "fit on readings in a smaller unit"
            )
        far = abs(usual) > _MOST_OFFSET * spread
        self.precise |= bool(far.any())
        with np.errstate(over="ignore"):
            return np.where(far, usual, usual.astype(np.float32))

    def part(self, part: Any, **context: Any) -> str:
        """What the exporter of this part of a model makes of it: as a rule, an initialiser."""
        return exporter_of(part)(self, part, **context)

    def struct(self, kind: str, part: Any = None, /, **given: Any) -> str:
        """The initialiser of a `struct kind`, whose template is then included.

        A member that is a struct takes a part or an initialiser, and a pointer to structs a list of
        those. Any other pointer takes an array. A pointer to nothing is null.
        """
        template, members = _structs()[kind]
        lines = []
        for ctype, pointer, name in members:
            value = given[name] if name in given else getattr(part, name)
            if pointer:
                text = self.array(ctype, value, name)
                self._counts["int"] += 1
            else:
                text = self._value(ctype, value)
            lines.append(f"/* {name} */ {text},")
        self.templates[template] = None
        return _braced("\n".join(lines))

    def array(self, ctype: str, values: Any, name: str) -> str:
        """The name of a constant array of these values, row by row. Equal arrays are shared."""
        if values is None or not len(flat := np.ravel(np.array(values, object))):
            return "NULL"
        if len(flat) + sum(self._counts.values()) > MOST_NUMBERS:
            raise ValueError(
                f"export takes up to {MOST_NUMBERS:,} numbers, and this model has more; "
                "export each node with --sensor, or fit on fewer columns"
            )
        before = self._counts.copy()
        items = [self._value(ctype, value) for value in flat]
        across = max(96 // (max(map(len, items)) + 2), 1)
        lines = (", ".join(items[at : at + across]) for at in range(0, len(items), across))
        key = ctype, ",\n".join(lines)
        if key in self._arrays:
            self._counts = before
        return self._arrays.setdefault(key, f"{name}_{len(self._arrays)}")

    def pointer(self, kind: str, part: Any) -> str:
        """The address of one constant `struct kind`, from a part or an initialiser."""
        return self.array(f"struct {kind}", [part], kind)

    @property
    def data_bytes(self) -> int:
        widths = {ctype: width for ctype, (_, width) in _TYPES.items()}
        widths["reading"] *= 1 + self.precise
        return sum(widths[ctype] * count for ctype, count in self._counts.items())

    def render(self, template: str, **context: Any) -> str:
        """A template's text, with each `#include "name.c"` replaced by that template, once.

        Templates see `p` and `P`, the prefix in its own case and in capitals, and `program`.
        """
        context |= {"program": self, "p": self.prefix, "P": self.prefix.upper()}
        seen = set()

        def expanded(name: str) -> str:
            if name in seen:
                return ""
            seen.add(name)
            text = _TEMPLATES.get_template(name).render(context)
            return re.sub(r'(?m)^#include "(\w+\.c)"$', lambda found: expanded(found[1]), text)

        return re.sub(r"\n{3,}", "\n\n", expanded(template))

    @property
    def data(self) -> str:
        """The definitions of the arrays, each after those that it points to."""
        return "\n".join(
            f"static const {ctype} {name}[] = {_braced(items)};"
            for (ctype, items), name in self._arrays.items()
        )

    def _value(self, ctype: str, value: Any) -> str:
        if ctype not in _TYPES:
            return value if isinstance(value, str) else self.part(value)
        self._counts[ctype] += 1
        return _TYPES[ctype][0](value)


def _braced(text: str) -> str:
    if len(text) < 50 and "\n" not in text:
        return "{" + text + "}"
    return "{\n" + textwrap.indent(text, "    ") + "\n}"


@cache
def _structs() -> dict[str, tuple[str, list[tuple[str, str, str]]]]:
    """Each struct's template, and the type, star and name of each member."""
    structs = {}
    for template in _LOADER.list_templates():
        text = re.sub(r"(?s)/\*.*?\*/", "", _LOADER.get_source(_TEMPLATES, template)[0])
        for kind, body in re.findall(r"(?ms)^struct (\w+) \{(.*?)^\};", text):
            members = [
                (ctype, star, name)
                for ctype, names in re.findall(r"(?:const )?((?:struct )?\w+) ([^;]+);", body)
                for star, name in re.findall(r"(\*?)(\w+)", names)
            ]
            structs[kind] = template, members
    return structs
