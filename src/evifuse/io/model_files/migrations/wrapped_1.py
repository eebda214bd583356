"""Our own classes inside another library's estimator, which skops names by their Python paths."""

import json
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np

from evifuse.io.model_files.archive import Arrays
from evifuse.io.model_files.foreign import PREFIX

# Format 1 could hold no others there, because skops cannot store a `Frame`.
_MODULES = {
    "evifuse.evidence.elm": "evifuse.models.elm.machine",
    "evifuse.models.elm": "evifuse.models.elm.elm_classifier",
    "evifuse.models.selection": "evifuse.models.rdsrc.selection",
}


def moved(name: str) -> str:
    """The path in format 2 of the class that had this path in format 1."""
    module, dot, kind = name.rpartition(".")
    return _MODULES.get(module, module) + dot + kind


def move_classes(arrays: Arrays) -> None:
    """Rewrite the paths in each skops archive. They are still checked against `trusted`."""
    for name in [name for name in arrays if name.startswith(PREFIX)]:
        kind, archive = arrays[name].tobytes().split(b"\n", 1)
        rewritten = BytesIO()
        with ZipFile(BytesIO(archive)) as old, ZipFile(rewritten, "w") as new:
            for member in old.namelist():
                data = old.read(member)
                if member == "schema.json":
                    data = json.dumps(json.loads(data, object_hook=_moved_node)).encode()
                new.writestr(member, data)
        arrays[name] = np.frombuffer(kind + b"\n" + rewritten.getvalue(), np.uint8)


def _moved_node(node: dict[str, Any]) -> dict[str, Any]:
    if isinstance(module := node.get("__module__"), str):
        node["__module__"] = _MODULES.get(module, module)
    return node
