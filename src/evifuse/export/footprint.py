"""Estimates of the code and the stack of generated C, on a Cortex-M4 and compiled with -Os."""

import math
import re
from functools import cache

_FRAME = 72  # Saved registers and spilled scalars.
_LIBRARY_STACK = 96
# The library's code behind each of these words, in newlib.
_LIBRARY = {"expf": 650, "logf": 600, "expm1f": 650, "sinf": 3500, "int64_t": 850, "tanhf": 900}
_DOUBLES = 1400


def code_bytes(source: str, precise: bool) -> int:
    """A token of this C compiles to about a byte."""
    text = "".join(_functions(source).values())
    library = sum(size for name, size in _LIBRARY.items() if name in text)
    doubles = _DOUBLES * (precise or "double" in text)
    return len(re.findall(r"\w+|\S", text)) + library + doubles


def stack_bytes(source: str, sizes: dict[str, int], precise: bool) -> int:
    """The local arrays and frames along the deepest chain of calls."""
    functions = _functions(source)
    widths = {"float": 4, "int": 4, "char": 1, "double": 8, "reading": 8 if precise else 4}

    def length(size: str) -> int:
        terms = (term.split("*") for term in size.replace(" ", "").split("+"))
        return sum(math.prod(sizes.get(name) or int(name) for name in term) for term in terms)

    @cache
    def deepest(name: str) -> int:
        body = functions[name]
        own = sum(
            widths[ctype] * math.prod(map(length, re.findall(r"\[(.*?)\]", shape)))
            for ctype, names in re.findall(rf"(?m)^ +({'|'.join(widths)}) (.*);", body)
            for shape in re.findall(r"(?:^|, )\w+((?:\[[A-Z\d_ +*]+\])+)", names)
        )
        called = set(re.findall(r"(\w+)\(", body.partition("{")[2])) & functions.keys()
        return _FRAME + own + max(map(deepest, called), default=_LIBRARY_STACK)

    chain = max(map(deepest, functions))
    # Inlining keeps some arrays of one branch alive during another.
    return chain + min(chain // 4, 1024)


def _functions(source: str) -> dict[str, str]:
    """The text of each function that a public one can reach."""
    source = re.sub(r'(?s)"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'])\'|/\*.*?\*/', "", source)
    found = re.finditer(r"(?m)^\w[\w *]*?(\w+)\([^;{]*\)\n\{\n(?:.*\n)*?\}", source)
    every = {match[1]: match[0] for match in found}
    reached = [name for name, text in every.items() if not text.startswith("static")]
    for name in reached:
        reached += set(re.findall(r"(\w+)\(", every[name])) & every.keys() - set(reached)
    return {name: every[name] for name in reached}
