"""Tie each cached kernel to all the code that it can reach.

Numba notices a change only in a kernel's own file, though it builds in the functions and constants
of others. It names its files after the function, so the name is given a key of that code.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

_IMPORT = re.compile(r"\n *(?:from (evifuse[\w.]*) import (\([^)]*|.*)|import (evifuse[\w.]*))")


def _read(folder: Traversable, package: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.name.endswith(".py"):
            with suppress(FileNotFoundError):  # An editor's lock file is a link to nowhere.
                yield _module(package, entry.name), entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _read(entry, f"{package}.{entry.name}")


def _module(package: str, file_name: str) -> str:
    return f"{package}.{file_name.partition('.')[0]}".removesuffix(".__init__")


# Read now, or a process that outlives an upgrade would store its old code under the new key.
_CODE = dict(_read(files("evifuse"), "evifuse"))


@cache
def imports_of(module: str) -> frozenset[str]:
    """The package's modules from which this one takes names."""
    found = set()
    for parent, names, whole in _IMPORT.findall("\n" + _CODE.get(module, b"").decode()):
        children = (f"{parent}.{name}" for name in re.findall(r"\w+", names))
        found |= {whole} if whole else {name if name in _CODE else parent for name in children}
    return frozenset(found)


@cache
def _key(module: str) -> str:
    """A digest of the module, and of all that it imports, directly or not."""
    reached, new = set[str](), {module}
    while new:
        reached |= new
        new = {name for each in new for name in imports_of(each)} - reached
    return sha256(b"".join(map(_digest, sorted(reached)))).hexdigest()[:12]


@cache
def _digest(module: str) -> bytes:
    return sha256(_CODE.get(module, b"")).digest()


def add_key(function: Callable[..., Any]) -> None:
    """End the function's qualified name with its module's key."""
    ending = f"_{_key(function.__module__)}"
    function.__qualname__ = function.__qualname__.removesuffix(ending) + ending


@cache
def remove_stale(folder: str, package: str) -> None:
    """Delete the kernels of other code from the folder in which Numba caches `package`."""
    for path in Path(folder).glob("*.nb[ic]"):
        if _key(_module(package, path.name)) not in path.name:
            with suppress(OSError):  # Another process may have been first, or have it open.
                path.unlink()
